"""COCO's run-length encoding. Counts alternate between 0s and 1s, down each column in turn.

The reference decoder trusts its input, so it cannot be given what users send.
"""

import numpy as np

from livetally.arrays import Ints, owners, places
from livetally.errors import InputError

_FIRST_CHARACTER = 48
_MORE, _SIGN, _BITS = 0x20, 0x10, 5
_MOST_GROUPS = 7


def decode(text: str) -> Ints:
    """A count takes five bits a character, low bits first. From the fourth on, it is stored as
    its difference from the count two places back.

    >>> decode("52203").tolist()
    [5, 2, 2, 2, 5]
    """
    groups = np.frombuffer(text.encode("ascii", "backslashreplace"), np.uint8).astype(np.intp)
    groups -= _FIRST_CHARACTER
    if not text.isascii() or ((groups < 0) | (groups >= 2 * _MORE)).any():
        raise InputError("the counts hold a character that COCO's RLE does not use")
    last = np.flatnonzero(groups < _MORE)
    lengths = np.diff(last, prepend=-1)
    if lengths.sum() < len(groups) or lengths.max(initial=0) > _MOST_GROUPS:
        raise InputError("the counts are cut short or are not COCO's RLE")
    counts = np.add.reduceat((groups % _MORE) << _BITS * places(lengths), last - lengths + 1)
    counts -= (groups[last] >= _SIGN) * (1 << _BITS * lengths)
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts


def encode(counts: Ints) -> str:
    stored = counts.copy()
    stored[3:] -= counts[1:-2]
    magnitudes = np.where(stored < 0, ~stored, stored)
    lengths = 1 + (magnitudes[:, None] >= _SIGN << _BITS * np.arange(_MOST_GROUPS)).sum(axis=1)
    count, place = owners(lengths), places(lengths)
    groups = (stored[count] >> _BITS * place) % _MORE + _MORE * (place < lengths[count] - 1)
    return (groups + _FIRST_CHARACTER).astype(np.uint8).tobytes().decode()


def toggles_of(counts: Ints) -> Ints:
    """Where each run of 1s starts and ends."""
    return counts.cumsum()[: len(counts) // 2 * 2]


def counts_of(toggles: Ints, pixels: int) -> Ints:
    """The shortest counts for these toggles: no empty run, unless it is the first."""
    spots, repeats = np.unique(toggles, return_counts=True)
    return np.diff(spots[(repeats % 2 == 1) & (spots < pixels)], prepend=0, append=pixels)
