"""Exact medians of values that are split among data shards, as on a cluster."""

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners
from livetally.arrays.sorting import order_within
from livetally.mapreduce import MapReduce, Reduction, total

_SIGN = np.uint64(1 << 63)


def middles(groups: Ints, values: Floats) -> MapReduce[Floats]:
    """Return each group's lower and upper median, as two rows, over values split among shards.

    No group may be empty. The values themselves never travel between shards: each bit of the result
    is found in turn, by counting the values below a trial value.
    """
    parts, size = yield Reduction(_count_and_maximum, int(groups.max(initial=-1)) + 1)
    own = np.bincount(groups, minlength=size)
    counts = yield total(own)
    ranks, starts = np.array([(counts - 1) // 2, counts // 2]), offsets_of(own)[:-1]
    in_order = values[order_within(groups, values)]
    if parts == 1:
        return in_order[starts + ranks]
    ordered = owners(own) + 1j * in_order  # complex numbers compare by their real part first
    del in_order
    found = np.zeros(ranks.shape, np.uint64)
    for bit in reversed(range(64)):
        trial = found | np.uint64(1 << bit)
        below = yield total(ordered.searchsorted(np.arange(size) + 1j * _floats(trial)) - starts)
        found = np.where(below <= ranks, trial, found)
    return _floats(found)


def _floats(keys: np.typing.NDArray[np.uint64]) -> Floats:
    """Convert unsigned integers to doubles, by a mapping of bits that preserves their order."""
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


def _count_and_maximum(values: list[int]) -> list[tuple[int, int]]:
    return [(len(values), max(values))] * len(values)
