"""Decodes and encodes the run-length format (RLE) of Label Studio's brush masks.

The format is a bit stream, high bit first, that holds an RGBA picture's bytes row by row.
"""

from collections.abc import Sequence

import numpy as np

from livetally.arrays import Bools
from livetally.errors import InputError
from livetally.kinds.mask import parse_size

_CHANNELS = 4
_WIDTHS = (3, 4, 8, 16)  # of the lengths, as Label Studio writes them


class _Bits:
    def __init__(self, data: Sequence[int]) -> None:
        try:
            self._text = "".join(map("{:08b}".format, bytes(data)))
        except (TypeError, ValueError):
            raise InputError("the brush RLE must be a list of bytes, from 0 to 255") from None
        self._at = 0

    def take(self, width: int) -> int:
        self._at += width
        if self._at > len(self._text):
            raise InputError("the brush RLE is cut short")
        return int(self._text[self._at - width : self._at], 2)


def decode(data: Sequence[int], size: Sequence[int]) -> Bools:
    """Decode a brush RLE to a boolean picture of the given (height, width).

    A brush has soft edges, so a pixel counts as painted if it has over half the peak opacity.

    The stream is a header followed by blocks. Each block has a repeat flag, two bits that select
    the width of its length field, and its length less one. Then comes one word to repeat if the
    flag is set, and otherwise that many words.
    """
    height, width = parse_size(size)
    bits = _Bits(data)
    total, word = bits.take(32), bits.take(5) + 1
    if total != height * width * _CHANNELS:
        raise InputError(
            f"the brush RLE has {total:,} values, but {height}×{width} has "
            f"{height * width * _CHANNELS:,}"
        )
    widths = [bits.take(4) + 1 for _ in range(4)]
    words, lengths, done = [], [], 0
    while done < total:
        repeats, length = bits.take(1), bits.take(widths[bits.take(2)]) + 1
        words += [bits.take(word) for _ in range(1 if repeats else length)]
        lengths += [length] if repeats else [1] * length
        done += length
    if done > total:
        raise InputError("the brush RLE runs past the end of the picture")
    pixels = np.diff(np.cumsum(lengths) // _CHANNELS, prepend=0)  # whose alpha each run holds
    alphas = np.array(words)
    painted: Bools = (alphas > alphas[pixels > 0].max() / 2).repeat(pixels)
    return painted.reshape(height, width)


def encode(painted: Bools) -> list[int]:
    """Encode a boolean picture as the bytes of Label Studio's brush RLE."""
    flat = painted.ravel()
    starts = np.flatnonzero(np.diff(flat, prepend=~flat[0]))
    lengths = np.diff(starts, append=flat.size) * _CHANNELS
    bits = [f"{flat.size * _CHANNELS:032b}{7:05b}", *(f"{width - 1:04b}" for width in _WIDTHS)]
    for is_painted, length in zip(flat[starts].tolist(), lengths.tolist(), strict=True):
        for start in range(0, length, 2 ** _WIDTHS[-1]):
            count = min(length - start, 2 ** _WIDTHS[-1]) - 1
            which = next(at for at, width in enumerate(_WIDTHS) if count < 2**width)
            bits.append(f"1{which:02b}{count:0{_WIDTHS[which]}b}{255 * is_painted:08b}")
    text = "".join(bits)
    return [int(text[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(text), 8)]
