"""Rows of numbers, and their weighted means and medians."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal, Self

import numpy as np
from propcache.api import cached_property

from livetally.arrays import (
    Floats,
    Ints,
    integer_weights,
    offsets_of,
    owners,
    positions,
    ratio,
    sum_by,
)
from livetally.arrays.sorting import order_within


class Grid:
    """Each item's numeric answers as a table, with a row per answer and a column per coordinate.

    Items may differ in width. `entries` holds every row, end to end. Methods take a weight for each
    row. Columns are numbered through all the items.
    """

    def __init__(self, entries: Floats, counts: Ints, widths: Ints) -> None:
        self.entries, self.counts, self.widths = entries, counts, widths
        self.item = owners(counts)  # per row
        self.row_widths = widths[self.item]
        self.row, self.place = owners(self.row_widths), positions(self.row_widths)  # per entry
        self._column_offsets = offsets_of(widths)
        self.column = self._column_offsets[self.item[self.row]] + self.place  # per entry
        self._column_count = int(self._column_offsets[-1])
        self._row_starts = offsets_of(self.row_widths)[:-1]

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]], counts: Ints) -> Self:
        widths = [len(rows[first]) for first in offsets_of(counts)[:-1].tolist()]
        entries = np.fromiter(chain.from_iterable(rows), np.float64)
        return cls(entries, counts, np.array(widths, np.intp))

    def means(self, weights: Floats) -> Floats:
        """Return the weighted mean of the answers, for each coordinate of each item."""
        sums, totals = self._sums(weights[self.row])
        return self._anchors + sums / totals

    def means_of_others(self, weights: Floats) -> Floats:
        """For each coordinate of each answer, return the item's other answers' weighted mean."""
        own, anchors = weights[self.row], self._anchors[self.column]
        sums, totals = (of_column[self.column] for of_column in self._sums(own))
        return anchors + ratio(sums - own * (self.entries - anchors), totals - own, 0.0)

    def medians(self, weights: Floats) -> Floats:
        """Return the weighted median of the answers, for each coordinate of each item.

        If the weight splits exactly in half between two values, their midpoint is taken.
        """
        running, starts, ends = self._running_weights(weights)
        half = (running[starts] + running[ends]) // 2
        sides: tuple[Literal["left", "right"], ...] = ("left", "right")
        low, high = (self._sorted[running.searchsorted(half, side) - 1] for side in sides)
        return (low + high) / 2

    def medians_of_others(self, weights: Floats) -> Floats:
        """For each coordinate of each answer, return the item's other answers' weighted median."""
        running, starts, ends = self._running_weights(weights)
        heights, before, own = ends - starts, running[:-1], running[1:] - running[:-1]
        half = ((running[starts] + running[ends]).repeat(heights) - own) // 2
        # From the entry itself on, the running weights include its own.
        low = running.searchsorted(half + own * (half > before), "left") - 1
        high = running.searchsorted(half + own * (half >= before), "right") - 1
        first, last = starts.repeat(heights), (ends - 1).repeat(heights)
        middles = (self._sorted[np.minimum(np.maximum(it, first), last)] for it in (low, high))
        medians = np.empty_like(self.entries)
        medians[self._order] = np.add(*middles) / 2
        return medians

    def distances(self, references: Floats) -> Floats:
        """Return each answer's Chebyshev distance from its own reference point.

        `references` has a number for every coordinate of every answer, end to end, like `entries`.
        """
        return np.maximum.reduceat(np.abs(self.entries - references), self._row_starts)

    def rows_in_turn(self, most: int) -> Iterator[Floats]:
        """Yield each item's answers in turn, so that all its answers can be compared with each.

        Each yield is a flat array of all the answers' coordinates, like `entries`, in which one
        answer of each item is copied over all that item's answers. An item with over `most` answers
        gives that many, evenly spaced. One with fewer repeats them.
        """
        turns = min(int(self.counts.max(initial=0)), most)
        firsts = offsets_of(self.counts)[:-1]
        for turn in range(turns):
            starts = self._row_starts[firsts + turn * self.counts // turns]
            yield self.entries[starts[self.item[self.row]] + self.place]

    def by_item(self, of_columns: Floats) -> list[list[float]]:
        """Split a flat array into a list for each item, with a number for each coordinate."""
        flat = of_columns.tolist()
        return [flat[start:end] for start, end in pairwise(self._column_offsets.tolist())]

    @cached_property
    def _order(self) -> Ints:
        return order_within(self.column, self.entries)

    @cached_property
    def _sorted(self) -> Floats:
        return self.entries[self._order]

    @cached_property
    def _sorted_offsets(self) -> Ints:
        return offsets_of(self.counts.repeat(self.widths))

    @cached_property
    def _anchors(self) -> Floats:
        """The middle value among the answers, for each coordinate of each item.

        Means are computed as offsets from these, so that the mean of equal answers is exact.
        """
        offsets = self._sorted_offsets
        return self._sorted[(offsets[:-1] + offsets[1:] - 1) // 2]

    def _sums(self, weights: Floats) -> tuple[Floats, Floats]:
        moments = weights * (self.entries - self._anchors[self.column])
        size = self._column_count
        return sum_by(self.column, moments, size), sum_by(self.column, weights, size)

    def _running_weights(self, weights: Floats) -> tuple[Ints, Ints, Ints]:
        """Return the cumulative weights from which weighted medians are found.

        They run through each item's coordinates in turn, with the answers sorted by value. The
        other two arrays say where each coordinate's stretch starts and ends. The weights are
        doubled integers, so that halving them is exact.
        """
        whole = integer_weights(weights, self.counts).astype(np.intp)
        running = offsets_of(2 * whole[self.row[self._order]])
        return running, self._sorted_offsets[:-1], self._sorted_offsets[1:]
