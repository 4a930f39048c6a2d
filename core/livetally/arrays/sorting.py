"""Sorts rows by several columns, and numbers the distinct ones."""

import numpy as np

from livetally.arrays import Bools, Floats, Ints, offsets_of

_MANY_ROWS = 500  # with fewer, the calls that pack the rows cost more than they save


def order_by(*columns: Ints) -> Ints:
    """Return the stable order of the rows, by the first column and then by each later one.

    NumPy sorts integers several times faster than it finds their order. So if a row and its index
    fit in one integer, those integers are sorted instead.

    >>> order_by(np.array([1, 0, 1]), np.array([7, 9, 5])).tolist()
    [1, 2, 0]
    """
    if (size := len(columns[0])) >= _MANY_ROWS:
        # A negative number has its top bit set, and so does not fit.
        widths = [int(column.view(np.uintp).max()).bit_length() for column in columns]
        if sum(widths) + size.bit_length() < 64:
            keys, shift = np.arange(size), size.bit_length()
            for column, width in zip(columns[::-1], widths[::-1], strict=True):
                keys |= column << shift
                shift += width
            keys.sort()
            keys &= (1 << size.bit_length()) - 1
            return keys
    return np.lexsort(columns[::-1])


def order_within(groups: Ints, values: Floats) -> Ints:
    """Return the order of the rows by group and then by value. Equal values come in any order."""
    by_value = values.argsort()
    return by_value[order_by(groups[by_value])]


def median_by(groups: Ints, values: Floats, size: int) -> Floats:
    """Return the median of each of `size` groups. No group may be empty."""
    ordered = values[order_within(groups, values)]
    ends = offsets_of(np.bincount(groups, None, size))
    middle = ends[:-1] + ends[1:] - 1
    return (ordered[middle // 2] + ordered[(middle + 1) // 2]) / 2


def numbered(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows of these columns, in sorted order.

    Returns each row's number, and the index of the first row that has each number.
    """
    order = order_by(*columns)
    is_new = differs_from_previous(*(column[order] for column in columns))
    numbers = np.empty(len(order), np.intp)
    numbers[order] = is_new.cumsum() - 1
    return numbers, order.compress(is_new)


def differs_from_previous(*columns: Ints) -> Bools:
    """Mark the first row of these columns, and each row that differs from the one before."""
    is_new = np.zeros(len(columns[0]), bool)
    is_new[:1] = True
    for column in columns:
        is_new[1:] |= column[1:] != column[:-1]
    return is_new
