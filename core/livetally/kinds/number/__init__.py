"""The `number` and `vector` kinds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.number.grid import Grid
from livetally.kinds.values import parse_list, parse_number, parse_numbers

MAX_LENGTH = 10_000


class Numeric(Kind[Grid]):
    """Kinds whose values are a row of numbers."""

    continuous = True

    def column(self, values: Sequence[Any], counts: Ints) -> Grid:
        return Grid.of(values, counts)

    def from_row(self, row: list[float]) -> Any:
        return row

    def similarity(self, first: Any, second: Any, unit: float = 1.0) -> float:
        """Eq. 3.31 of Bernaschina (2014), which means 1 / (1 + D)."""
        if np.shape(first) != np.shape(second):
            return 0.0
        apart = float(np.abs(np.subtract(first, second)).max())
        return unit / (unit + apart) if apart else 1.0

    def distance(self, old: Outcome, new: Outcome) -> float:
        return 1 - self.similarity(old.estimate, new.estimate, new.spread)


class Number(Numeric):
    name = "number"

    def parse(self, raw: object) -> float:
        return parse_number(raw)

    def column(self, values: Sequence[float], counts: Ints) -> Grid:
        return Grid(np.array(values, np.float64), counts, np.ones_like(counts))

    def from_row(self, row: list[float]) -> float:
        return row[0]


class Vector(Numeric):
    name = "vector"
    sized = True

    def parse(self, raw: object) -> list[float]:
        numbers = parse_list(raw, "a list of numbers, such as [1.5, 2]", MAX_LENGTH)
        if not numbers:
            raise InputError("a vector needs at least one number")
        return parse_numbers(numbers)

    def size(self, value: list[float]) -> tuple[int, ...]:
        return (len(value),)
