"""Label Studio's brush RLE: a bit stream, high bit first, of an RGBA picture's bytes by row."""

from collections.abc import Sequence

import numpy as np

from livetally.arrays import Bools
from livetally.errors import InputError
from livetally.kinds.mask import parse_size

_CHANNELS = 4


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
    """Decode the painted pixels: those over half the peak opacity, since edges are soft.

    After a header come blocks: a flag, which of four widths the length has, the length less one,
    and then one word to repeat or, without the flag, that many words.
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
