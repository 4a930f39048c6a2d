"""Dictionary encoding, for long columns with few distinct values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import chain
from typing import Any

import numpy as np

from livetally.arrays import Bools, Ints, renumbered

# Values that are equal in Python but are different answers, such as 1 and True, stay apart.
_COMPARABLE = ({str, int, type(None)}, {str, bool, type(None)})


class DictionaryColumn(Sequence[Any]):
    """A dictionary-encoded column, so that work on a value is done once and not once a row."""

    def __init__(self, distinct: Sequence[Any], codes: Ints) -> None:
        self.distinct, self.codes = distinct, codes

    @classmethod
    def constant(cls, value: object, length: int) -> "DictionaryColumn":
        return cls([value], np.broadcast_to(np.intp(0), length))

    def __reduce__(self) -> tuple[Callable[..., "DictionaryColumn"], tuple[Any, ...]]:
        if len(self.distinct) == 1:  # pickle would spell out a code for every row
            return self.constant, (self.distinct[0], len(self))
        return DictionaryColumn, (self.distinct, self.codes)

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
        """Return, for each row, whether `predicate` is true of its value."""
        passes = np.fromiter(map(predicate, self.distinct), bool, len(self.distinct))
        if passes.all() or not passes.any():
            return np.full(len(self), passes.any())
        return passes[self.codes]

    def take(self, rows: Ints) -> "DictionaryColumn":
        return DictionaryColumn(self.distinct, self.codes[rows])

    def combine(
        self, other: "DictionaryColumn", function: Callable[[Any, Any], Any]
    ) -> "DictionaryColumn":
        """Return the column of `function(a, b)` over two columns, called once per distinct pair."""
        width = max(len(other.distinct), 1)
        codes, pairs = renumbered(self.codes * width + other.codes)
        used = DictionaryColumn(range(len(pairs)), codes).compact()
        ours, theirs = np.divmod(pairs[np.array(used.distinct, np.intp)], width)
        distinct = map(function, take(self.distinct, ours), take(other.distinct, theirs))
        return DictionaryColumn([*distinct], used.codes)

    def compact(self) -> "DictionaryColumn":
        """Return the same column, without the values that no row has."""
        is_used = np.zeros(len(self.distinct), bool)
        is_used[self.codes] = True
        if is_used.all():
            return self
        distinct = take(self.distinct, np.flatnonzero(is_used))
        return DictionaryColumn(distinct, (is_used.cumsum() - 1)[self.codes])


class SortedTexts(Sequence[str]):
    """A base for sequences of distinct texts that are costly to build, and taken as sorted.

    Code that would sort ids checks for this type, and skips the sort.
    """


class NumberedTexts(Sequence[str]):
    """A lazy sequence of distinct texts, each made from a row of numbers.

    >>> NumberedTexts(np.array([[7, 1], [7, 2]]), "row ")[1]
    'row 7-2'
    """

    def __init__(self, rows: Any, prefix: str = "") -> None:
        self._rows, self._prefix = rows, prefix

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: Any) -> Any:
        return self._prefix + "-".join(map(str, self._rows[at].tolist()))


def encoded(column: Sequence[Any]) -> DictionaryColumn:
    """Dictionary-encode a column, unless it already is.

    Equal cells share an entry only if the column holds nothing but texts, None, and either integers
    or booleans. Otherwise every cell gets its own entry.
    """
    if isinstance(column, DictionaryColumn):
        return column
    types = {*map(type, column)}
    if not any(types <= comparable for comparable in _COMPARABLE):
        return DictionaryColumn(column, np.arange(len(column)))
    distinct = [*dict.fromkeys(column)]
    codes = dict(zip(distinct, range(len(distinct)), strict=True))
    return DictionaryColumn(distinct, numbers_for(column, codes.__getitem__))


def distinct_in(column: Sequence[Any]) -> Sequence[Any]:
    """Return all of a column's values cheaply: its dictionary if encoded, or else the column."""
    return column.distinct if type(column) is DictionaryColumn else column


def has_values(column: Sequence[Any]) -> bool:
    """Return whether any row may have something other than None."""
    cells = distinct_in(column)
    return cells.count(None) < len(cells)


def numbers_for(column: Sequence[Any], *steps: Callable[[Any], Any]) -> Ints:
    """Pass each row through the functions `steps` in turn, to get an array of integers.

    For a dictionary-encoded column, they are called once for each distinct value.
    """
    cells = distinct_in(column)
    results: Iterable[Any] = cells
    for step in steps:
        results = map(step, results)
    numbers = np.fromiter(results, np.intp, len(cells))
    return numbers[column.codes] if type(column) is DictionaryColumn else numbers


def take(values: Sequence[Any], places: Ints) -> Sequence[Any]:
    """Return the values at these indices, keeping any dictionary encoding."""
    if type(values) is DictionaryColumn:  # `isinstance` is slow for an abstract base class
        return values.take(places)
    return [*map(values.__getitem__, places.tolist())]


def split(joined: bytes, lengths: Iterable[int]) -> Iterator[bytes]:
    """Cut bytes into pieces of these lengths."""
    return map(BytesIO(joined).read, lengths)


def put(values: list[Any], places: Ints, new: Sequence[Any]) -> None:
    """Set `values[places[i]] = new[i]`, in place. The indices must be sorted."""
    if len(places) == len(values):
        values[:] = new
        return
    for place, value in zip(places.tolist(), new, strict=True):
        values[place] = value


def concatenated(columns: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """Join columns. The result is encoded if any of them is, and may then list a value twice."""
    if len(columns) == 1:
        return columns[0]
    if not any(isinstance(column, DictionaryColumn) for column in columns):
        return list(chain.from_iterable(columns))
    if all(cell is None for column in columns for cell in distinct_in(column)):
        return DictionaryColumn.constant(None, sum(map(len, columns)))
    coded = [*map(encoded, columns)]
    if all(column.distinct is coded[0].distinct for column in coded):
        return DictionaryColumn(coded[0].distinct, np.concatenate([it.codes for it in coded]))
    distinct, codes = list[Any](), []
    for column in coded:
        codes.append(column.codes + len(distinct))
        distinct += column.distinct
    return DictionaryColumn(distinct, np.concatenate(codes))
