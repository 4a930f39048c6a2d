"""The weighted median position of each option in an item's rankings.

A median needs every answer's position for every option, so the work is done in slices to bound its
memory.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions, spans, sum_by
from livetally.arrays.sorting import order_within
from livetally.kinds.number.grid import Grid
from livetally.kinds.ranking.ranks import Ranks

_CELLS_AT_ONCE = 2**18


def medians(ranks: Ranks, weights: Floats) -> Floats:
    """Return each option's weighted median position in its item's rankings."""
    found = (grid.medians(weights[rows]) for grid, rows, _ in _slices_of_columns(ranks))
    return np.concatenate([np.zeros(0), *found])


def spearman_with_others(ranks: Ranks, weights: Floats) -> Floats:
    """Return each answer's Spearman correlation with the others' weighted median ranking."""
    widths, offsets = ranks.row_widths, offsets_of(ranks.row_widths)
    first_cells = offsets[:-1] - ranks.column_offsets[ranks.item]  # plus a column, gives a cell
    cells = np.empty(offsets[-1], np.float32)  # which holds quarters exactly
    for grid, rows, columns in _slices_of_columns(ranks):
        cells[first_cells[rows] + columns] = grid.medians_of_others(weights[rows])
    variations = np.empty(len(widths))
    for start, end in _slices(widths):
        own, lengths = cells[offsets[start] : offsets[end]], widths[start:end]
        own[:] = _ranked(own, lengths)
        distances = own - (lengths.repeat(lengths) - 1) / 2
        variations[start:end] = sum_by(owners(lengths), distances**2, len(lengths))
    of_entries = cells[first_cells[ranks.row] + ranks.column].astype(np.float64)
    return ranks.correlations(of_entries, variations)


def _slices_of_columns(ranks: Ranks) -> Iterator[tuple[Grid, Ints, Ints]]:
    """Yield every answer's position for every option, a slice of the options at a time.

    Each yield is a `Grid` of the positions, grouped by option, and then two arrays that give the
    answer and the option of each position.
    """
    heights, tops = ranks.counts[ranks.column_item], offsets_of(ranks.counts)[ranks.column_item]
    offsets, order = offsets_of(heights), ranks.column.argsort(kind="stable")
    bounds = offsets_of(np.bincount(ranks.column, minlength=len(heights)))
    for start, end in _slices(heights):
        rows, named = spans(tops[start:end], heights[start:end]), order[bounds[start] : bounds[end]]
        places, columns = ranks.last[rows], ranks.column[named]
        cells = offsets[columns] - offsets[start] + ranks.row[named] - tops[columns]
        places[cells] -= ranks.ahead[named]
        grid = Grid(places, heights[start:end], np.ones(end - start, np.intp))
        yield grid, rows, start + owners(heights[start:end])


def _slices(lengths: Ints) -> Iterator[tuple[int, int]]:
    """Yield index ranges that cut `lengths` into slices summing to about `_CELLS_AT_ONCE`."""
    starts = np.unique(offsets_of(lengths)[:-1] // _CELLS_AT_ONCE, return_index=True)[1]
    return pairwise([*starts.tolist(), len(lengths)])


def _ranked(scores: np.ndarray, lengths: Ints) -> Floats:
    """Rank the scores within consecutive groups of these lengths. Ties share their mean rank."""
    place, order = positions(lengths), order_within(owners(lengths), scores)
    tied = ((np.diff(scores[order], prepend=-1.0) != 0) | (place == 0)).cumsum() - 1
    ranks = np.empty(len(scores))
    ranks[order] = (np.bincount(tied, place) / np.bincount(tied))[tied]
    return ranks
