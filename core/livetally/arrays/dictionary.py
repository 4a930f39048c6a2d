"""Dictionary encoding, for long columns with few distinct values."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from livetally.arrays import Bools, Ints


class DictionaryColumn(Sequence[Any]):
    """A dictionary-encoded column, so that work on a value is done once and not once a row."""

    def __init__(self, distinct: Sequence[Any], codes: Ints) -> None:
        self.distinct, self.codes = distinct, codes

    @classmethod
    def constant(cls, value: object, length: int) -> "DictionaryColumn":
        return cls([value], np.broadcast_to(np.intp(0), length))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return DictionaryColumn(self.distinct, self.codes[place])
        return self.distinct[self.codes[place]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.distinct.__getitem__, self.codes.tolist())

    def map(self, function: Callable[[Any], Any]) -> "DictionaryColumn":
        return DictionaryColumn([*map(function, self.distinct)], self.codes)

    def test(self, predicate: Callable[[Any], object]) -> Bools:
        """Return, for each row, whether its value passes."""
        passes = np.fromiter(map(predicate, self.distinct), bool, len(self.distinct))
        if passes.all() or not passes.any():
            return np.full(len(self), passes.any())
        return passes[self.codes]

    def take(self, rows: Ints) -> "DictionaryColumn":
        return DictionaryColumn(self.distinct, self.codes[rows])

    def combine(
        self, other: "DictionaryColumn", function: Callable[[Any, Any], Any]
    ) -> "DictionaryColumn":
        """Map the rows of two columns, calling the function once for each distinct pair."""
        width = max(len(other.distinct), 1)
        pairs, codes = np.unique(self.codes * width + other.codes, return_inverse=True)
        ours, theirs = np.divmod(pairs, width)
        distinct = map(function, take(self.distinct, ours), take(other.distinct, theirs))
        return DictionaryColumn([*distinct], codes)

    def compact(self) -> "DictionaryColumn":
        """Return the same column, without the values that no row has."""
        is_used = np.zeros(len(self.distinct), bool)
        is_used[self.codes] = True
        if is_used.all():
            return self
        distinct = take(self.distinct, np.flatnonzero(is_used))
        return DictionaryColumn(distinct, (is_used.cumsum() - 1)[self.codes])


def take(values: Sequence[Any], places: Ints) -> Sequence[Any]:
    """Return the values at these indices, keeping any dictionary encoding."""
    if isinstance(values, DictionaryColumn):
        return values.take(places)
    return [*map(values.__getitem__, places.tolist())]


def put(values: list[Any], places: Ints, new: Sequence[Any]) -> None:
    """Replace the values at these places, which must be in order."""
    if len(places) == len(values):
        values[:] = new
        return
    for place, value in zip(places.tolist(), new, strict=True):
        values[place] = value


def concatenated(columns: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """Join columns, which stay encoded if they share their dictionary."""
    coded = [column for column in columns if isinstance(column, DictionaryColumn)]
    if len(coded) == len(columns) and len({id(column.distinct) for column in coded}) == 1:
        return DictionaryColumn(
            coded[0].distinct, np.concatenate([column.codes for column in coded])
        )
    return list(chain.from_iterable(columns))
