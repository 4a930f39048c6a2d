"""Finds the boxes that could overlap others enough, without comparing every pair."""

import numpy as np
from numpy.typing import NDArray

from livetally.arrays import Floats, Ints, owners, positions, spans

_Keys = NDArray[np.uint64]

_MARGIN = 1.01  # for rounding
_FINEST = 2.0**-40  # of a box's distance from the origin, so that cells have exact numbers
_ODD = np.uint64(0x9E3779B97F4A7C15)


class BoxIndex:
    """A spatial hash of boxes, with a grid for each size on each axis.

    Two boxes with an IoU of t have widths within a factor t of each other, and centres that are
    near compared with either width; and the same goes for their heights. So on each axis, a box's
    length is rounded up to a power of 4. That selects a grid with cells of that size, and the box
    is filed in the cell that holds its centre. A search visits a few cells of a few grids, however
    thin the boxes are and however their sizes differ.
    """

    def __init__(self, boxes: Floats) -> None:
        keys = []
        for centres, lengths in _axes(boxes):
            levels = _level(lengths)
            keys.append(_hash(levels, _cell(centres, levels)))
        both = _hash(*keys)
        self._order = both.argsort()
        self._keys, self._starts, self._counts = np.unique(
            both[self._order], return_index=True, return_counts=True
        )

    def pairs(self, boxes: Floats, least_iou: float) -> tuple[Ints, Ints]:
        """Return candidate pairs, as indices into `boxes` and into the indexed boxes.

        They include every pair with an IoU of `least_iou` or more, and maybe others.
        """
        (rows, across), (owner, down) = (_cells_near(*axis, least_iou) for axis in _axes(boxes))
        counts = np.bincount(owner, minlength=len(boxes))
        first, counts = (counts.cumsum() - counts)[rows], counts[rows]
        keys, rows = _hash(across.repeat(counts), down[spans(first, counts)]), rows.repeat(counts)
        at = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        is_filled = self._keys[at] == keys
        at, rows = at[is_filled], rows[is_filled]
        return rows.repeat(self._counts[at]), self._order[spans(self._starts[at], self._counts[at])]


def _axes(boxes: Floats) -> list[tuple[Floats, Floats]]:
    """Return the boxes' (centres, lengths) on the x axis, then the y axis. No length is 0."""
    centres, lengths = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    lengths = np.maximum(lengths, _FINEST * np.abs(centres) + 1e-300)
    return [*zip(centres.T, lengths.T, strict=True)]


def _cells_near(centres: Floats, lengths: Floats, least_iou: float) -> tuple[Ints, _Keys]:
    """Find the cells of the spatial index, on one axis, in which to look for each box's matches.

    A match is a box with an IoU of `least_iou` or more. Returns two parallel arrays: the index of a
    box, and the hash of a cell to search for that box.
    """
    shortest, longest = lengths * least_iou / _MARGIN, lengths / least_iou * _MARGIN
    rows, levels = _ranges(_level(shortest), _level(longest))
    # At that IoU, two centres are at most this many of the shorter box's lengths apart.
    lengths_apart = max((1 / least_iou - 1) / 2, 1 - least_iou) * _MARGIN + 1 - 1 / _MARGIN
    reach = lengths_apart * np.minimum(lengths[rows], np.ldexp(1.0, 2 * levels))
    at, cells = _ranges(_cell(centres[rows] - reach, levels), _cell(centres[rows] + reach, levels))
    return rows[at], _hash(levels[at], cells)


def _level(lengths: Floats) -> Ints:
    """Return the exponent of the least power of 4 that is above each length."""
    levels: Ints = (np.frexp(lengths)[1].astype(np.intp) + 1) // 2
    return levels


def _cell(centres: Floats, levels: Ints) -> Ints:
    cells: Ints = np.floor(np.ldexp(centres, -2 * levels)).astype(np.intp)
    return cells


def _ranges(firsts: Ints, lasts: Ints) -> tuple[Ints, Ints]:
    """List every integer in the inclusive ranges from `firsts[i]` to `lasts[i]`.

    Returns two parallel arrays: the index i of each integer's range, and the integer itself.
    """
    counts = lasts - firsts + 1
    return owners(counts), firsts.repeat(counts) + positions(counts)


def _hash(first: Ints | _Keys, second: Ints | _Keys) -> _Keys:
    """Hash two arrays of integers into one. A collision only costs one needless IoU."""
    mixed = first.astype(np.uint64) * _ODD
    mixed = (mixed ^ mixed >> np.uint64(29)) * _ODD + second.astype(np.uint64)
    keys: _Keys = (mixed ^ mixed >> np.uint64(32)) * _ODD
    return keys
