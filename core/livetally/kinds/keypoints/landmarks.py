"""Annotators' points, grouped by the landmark that they mark."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from livetally.arrays import Floats, Ints, offsets_of, owners, positions
from livetally.kinds.number import closeness
from livetally.kinds.number.grid import Grid
from livetally.kinds.sets import sizes_of

Points: TypeAlias = list[list[float] | None]


class Landmarks:
    """The keypoint answers on a batch of items, as arrays grouped by landmark.

    A *mark* is one point, or null, in one answer. Landmarks are numbered through all the items.
    `grid` treats each landmark that anyone placed as an item, with a row for each of its points.
    """

    def __init__(self, answers: Sequence[Points], counts: Ints) -> None:
        self.counts, self.item, self.sizes = counts, owners(counts), sizes_of(answers)
        self.per_item = self.sizes[offsets_of(counts)[:-1]]  # how many landmarks
        self.marks, self.answer = as_array(chain.from_iterable(answers)), owners(self.sizes)
        self.landmark = offsets_of(self.per_item)[self.item[self.answer]] + positions(self.sizes)
        placed = np.flatnonzero(~np.isnan(self.marks[:, 0]))
        # the mark in each grid row
        self.rows = placed[self.landmark[placed].argsort(kind="stable")]
        self.placed, points = np.unique(self.landmark[self.rows], return_counts=True)
        self.grid = Grid(self.marks[self.rows].ravel(), points, np.full(len(points), 2))


def as_array(points: Iterable[list[float] | None]) -> Floats:
    """Return the points as an array with an [x, y] row each. A null point is a row of NaN."""
    null = (np.nan, np.nan)
    return np.fromiter(chain.from_iterable([it or null for it in points]), float).reshape(-1, 2)


def as_complex(points: Floats) -> NDArray[np.complex128]:
    """View each [x, y] row as one complex number, on which NumPy's geometry is fastest."""
    return points.ravel().view(np.complex128)


def lengths(arrows: Floats) -> Floats:
    """Return the Euclidean length of each [x, y] row."""
    return np.abs(as_complex(arrows))


def point_similarities(first: Floats, second: Floats, unit: float) -> Floats:
    """Return the similarity, from 0 to 1, of the points in each row of two arrays.

    Two nulls score 1, a null and a point score 0, and two points score unit / (unit + distance).
    """
    is_null, is_other_null = np.isnan(first[:, 0]), np.isnan(second[:, 0])
    near = closeness(lengths(first - second), unit)
    return np.where(is_null | is_other_null, is_null & is_other_null, near)
