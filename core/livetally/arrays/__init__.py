"""Array types and the few array operations that every method needs."""

from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]

STEPS_PER_UNIT = 2.0**24
_LARGEST_INTEGER_WEIGHT = 2.0**32
_CELLS_AT_ONCE = 2**22
_SPARSEST_TABLE = 8  # places for each key
_FEW_CELLS = 100
_MANY_ROWS, _SHORT_ROW = 1000, 16


def fixed_point(values: Floats, step: float = 1 / STEPS_PER_UNIT) -> Floats:
    """Round values to multiples of `step`, which must be 2**-24 or a greater power of two.

    Doubles add such numbers without error up to 2**29, so sums of them commute and never drift.
    """
    steps = values * (1 / step)
    np.rint(steps, out=steps)  # in place, since new pages of memory cost more than the arithmetic
    steps *= step
    return steps


def sum_by(groups: Ints, values: Floats | Ints | Bools, size: int) -> Floats:
    """Add up the values, or the rows of values, that belong to each of `size` groups."""
    if values.ndim == 1:  # with no values, `bincount` gives integers
        return np.bincount(groups, values, size).astype(np.float64, copy=False)
    if values.size < _FEW_CELLS:  # then one slow call costs less than five quick ones
        np.add.at(sums := np.zeros((size, values.shape[1])), groups, values)
        return sums
    width = values.shape[1]
    cells = (groups * width)[:, None] + np.arange(width)
    return sum_by(cells.ravel(), values.ravel(), size * width).reshape(size, width)


def sum_rows_by(groups: Ints, table: Floats, rows: Ints, size: int) -> Floats:
    """Compute `sum_by(groups, table[rows], size)` without holding all of `table[rows]`."""
    step = max(_CELLS_AT_ONCE // max(len(rows), 1), 1)
    parts = (table[rows, start : start + step] for start in range(0, table.shape[1], step))
    return np.hstack([sum_by(groups, part, size) for part in parts])


def renumbered(keys: Ints) -> tuple[Ints, Ints]:
    """Replace keys by small integers in the same order. Also returns the key of each integer.

    Keys that are dense enough already stay as they are, so some integers may be unused.
    """
    if (most := int(keys.max(initial=-1))) < keys.size:
        return keys, np.arange(most + 1)
    if most < _SPARSEST_TABLE * keys.size:  # several times quicker than sorting
        is_used = np.zeros(most + 1, bool)
        is_used[keys] = True
        return (is_used.cumsum(dtype=np.uint32)[keys] - 1).astype(np.intp), np.flatnonzero(is_used)
    distinct, numbers = np.unique(keys.ravel(), return_inverse=True)
    return numbers.reshape(keys.shape), distinct


def ratio(top: Floats, bottom: Floats, otherwise: float | Floats) -> Floats:
    """Divide top by bottom where bottom is positive, and give `otherwise` elsewhere."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1.0), otherwise)


def row_sums(table: Floats) -> Floats:
    """Sum along the last axis."""
    if len(table) < _MANY_ROWS:
        return np.add.reduce(table, -1)
    return np.einsum("...j->...", table)  # slower to start, but much quicker on short rows


def column_sums(table: Floats) -> Floats:
    """Sum along the second-to-last axis."""
    if len(table) < _MANY_ROWS:
        return np.add.reduce(table, -2)
    return np.einsum("...ij->...j", table)


def row_maxima(table: Floats) -> Floats:
    if len(table) < _MANY_ROWS or table.shape[1] > _SHORT_ROW:
        return np.maximum.reduce(table, 1)
    return reduce(np.maximum, table.T)


def softmax(logits: Floats) -> Floats:
    odds = logits - row_maxima(logits)[:, None]
    np.exp(odds, out=odds)
    odds /= row_sums(odds)[:, None]
    return odds


def sigmoid(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2  # unlike exp, it cannot overflow


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Return the running sum of `lengths` from 0: where each span starts, then the last's end."""
    offsets = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def owners(lengths: Ints) -> Ints:
    """For consecutive groups of these lengths, return each element's group number.

    >>> owners(np.array([2, 0, 1])).tolist(), positions(np.array([2, 0, 1])).tolist()
    ([0, 0, 2], [0, 1, 0])
    """
    return np.arange(len(lengths)).repeat(lengths)


def positions(lengths: Ints) -> Ints:
    """For consecutive groups of these lengths, return each element's index within its group."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate the ranges that have these starts and lengths.

    >>> spans(np.array([7, 2]), np.array([2, 1])).tolist()
    [7, 8, 2]
    """
    return starts.repeat(lengths) + positions(lengths)


def integer_weights(weights: Floats, counts: Ints) -> Floats:
    """Scale each item's weights to integers in the same proportions, so that ties are exact."""
    heaviest = np.maximum.reduceat(weights, offsets_of(counts)[:-1]).repeat(counts)
    return np.maximum(np.rint(weights / heaviest * _LARGEST_INTEGER_WEIGHT), 1)
