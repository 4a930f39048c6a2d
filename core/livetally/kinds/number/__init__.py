"""The `number` kind, and the base class that `vector` and `box` share with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints, ratio
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.number.grid import Grid
from livetally.kinds.values import parse_number


def closeness(distances: Floats, unit: float) -> Floats:
    """Map distances to similarities, unit / (unit + distance)."""
    return ratio(np.full_like(distances, unit), unit + distances, 1.0)


class Numeric(Kind[Grid]):
    """Kinds whose values are a row of numbers."""

    continuous = True

    def column(self, values: Sequence[Any], counts: Ints) -> Grid:
        return Grid.of(values, counts)

    def from_row(self, row: list[float]) -> Any:
        return row

    def similarity(self, first: Any, second: Any, unit: float = 1.0) -> float:
        """Return unit / (unit + D), where D is the largest difference on any coordinate.

        This is eq. 3.31 of Bernaschina (2014).
        """
        if np.shape(first) != np.shape(second):
            return 0.0
        apart = float(np.abs(np.subtract(first, second)).max())
        return unit / (unit + apart) if apart else 1.0

    def similarities(self, values: Grid, references: Floats, unit: float) -> Floats:
        """Return each answer's similarity, from 0 to 1, to its own reference point.

        `references` has a number for every coordinate of every answer, like `values.entries`.
        """
        return closeness(values.distances(references), unit)

    def distance(self, old: Outcome, new: Outcome) -> float:
        return 1 - self.similarity(old.estimate, new.estimate, new.spread)


class Number(Numeric):
    name = "number"
    sort_order = 40
    takes_features = True

    def parse(self, raw: object) -> float:
        return parse_number(raw)

    def column(self, values: Sequence[float], counts: Ints) -> Grid:
        return Grid(np.array(values, np.float64), counts, np.ones_like(counts))

    def from_row(self, row: list[float]) -> float:
        return row[0]

    def similarity(self, first: float, second: float, unit: float = 1.0) -> float:
        # paying players needs many of these, and NumPy is ten times slower
        apart = abs(first - second)
        return unit / (unit + apart) if apart else 1.0


KIND = Number
