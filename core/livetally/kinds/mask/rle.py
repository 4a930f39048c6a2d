"""Encodes and decodes masks in COCO's run-length encoding (RLE).

The counts are the lengths of alternate runs of 0s and 1s, down each column in turn. COCO's own
decoder trusts its input, so it cannot be given what users send.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from livetally.arrays import Ints, offsets_of, positions
from livetally.errors import InputError

_FIRST_CHARACTER = 48
_MORE, _SIGN, _BITS = 0x20, 0x10, 5
_LIMITS = _SIGN << _BITS * np.arange(7)  # the least magnitudes that need 2, 3, … characters
_WELL_FORMED, _FOREIGN = re.compile(r"(?:[P-o]{0,6}+[0-O]++)*+"), re.compile(r"[^0-o]")
_PADDED = re.compile(r"[P-o](?:(?<=[P-_])0|(?<=[`-o])O)")  # a last group that repeats the sign
_CUT_SHORT = "are cut short or are not COCO's RLE"


def decode(text: str) -> Ints:
    """Decode compressed counts, or raise InputError.

    A count takes five bits a character, low bits first. From the fourth on, it is stored as its
    difference from the count two places back.

    >>> decode("52203").tolist()
    [5, 2, 2, 2, 5]
    """
    if not _WELL_FORMED.fullmatch(text):
        is_foreign = _FOREIGN.search(text)
        cause = "hold a character that COCO's RLE does not use" if is_foreign else _CUT_SHORT
        raise InputError(f"the counts {cause}")
    counts, _ = _read_numbers(text)
    return _undo_differences(counts)


def is_shortest(text: str, counts: Ints) -> bool:
    """Return whether the text is canonical: what `encode` would give for these counts."""
    return bool(counts[1:].all()) and not _PADDED.search(text)


def toggles_of_all(texts: Sequence[str]) -> list[Ints]:
    """Decode many valid RLE strings at once, each to the pixels where its runs start and end."""
    stored, last = _read_numbers("".join(texts))
    ends = last.searchsorted(offsets_of(np.array([*map(len, texts)], np.intp))).tolist()
    return [toggles_of(_undo_differences(stored[start:end])) for start, end in pairwise(ends)]


def _undo_differences(stored: Ints) -> Ints:
    for every_other in (stored[1::2], stored[2::2]):
        np.add.accumulate(every_other, out=every_other)
    return stored


def _read_numbers(text: str) -> tuple[Ints, Ints]:
    """Return the raw numbers in an RLE string, and the index of each one's last character."""
    groups = np.frombuffer(text.encode(), np.int8) - _FIRST_CHARACTER
    last = (groups < _MORE).nonzero()[0]
    numbers = ((groups[last] ^ _SIGN) - _SIGN).astype(np.intp)
    longer = (groups[last - 1] >= _MORE).nonzero()[0]  # a number at index 0 checks index -1
    at = last[longer] - 1
    while len(longer):
        numbers[longer] = numbers[longer] << _BITS | groups[at] - _MORE
        at -= 1
        goes_on = groups[at] >= _MORE
        longer, at = longer[goes_on], at[goes_on]
    return numbers, last


def encode(counts: Ints) -> str:
    return encode_all(counts, np.array([len(counts)]))[0]


def encode_all(counts: Ints, per_mask: Ints) -> list[str]:
    """Compress the counts of many masks, which are given end to end, in one pass."""
    stored = counts.copy()
    stored[2:] -= counts[:-2] * (positions(per_mask)[2:] > 2)
    lengths = 1 + _LIMITS.searchsorted(np.maximum(stored, ~stored), "right")
    groups = (stored.repeat(lengths) >> _BITS * positions(lengths)) & (_MORE - 1) | _MORE
    starts = offsets_of(lengths)
    groups[starts[1:] - 1] -= _MORE
    text = (groups + _FIRST_CHARACTER).astype(np.uint8).tobytes().decode()
    return [text[start:end] for start, end in pairwise(starts[offsets_of(per_mask)].tolist())]


def toggles_of(counts: Ints) -> Ints:
    """Convert RLE counts to toggles: the pixels at which each run of 1s starts and ends."""
    return counts.cumsum()[: len(counts) // 2 * 2]


def counts_of(toggles: Ints, pixels: int) -> Ints:
    """Convert the pixels at which runs start and end to RLE counts, with no needless empty run."""
    spots, repeats = np.unique(toggles, return_counts=True)
    return np.diff(spots[(repeats % 2 == 1) & (spots < pixels)], prepend=0, append=pixels)
