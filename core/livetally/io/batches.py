"""Batches of a table's rows, stored column by column so that they can be parsed in bulk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, groupby, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import DictionaryColumn, encoded, take
from livetally.errors import InputError
from livetally.records.parsing import not_a_record

Place: TypeAlias = int | str
"""A row's line or number, or a task's id."""

Column: TypeAlias = Any
"""A list, a `DictionaryColumn` or an Arrow array."""

_WORTH_ARROW = 20_000  # rows; fewer take less time to parse than Arrow does to import


class RowNames(NamedTuple):
    """An instruction to give each row a unique value in `field`: `prefix` and the row's number."""

    field: str
    prefix: str


class RowBatch(NamedTuple):
    """Some rows of a table, stored as columns.

    `places` says where each row is in its file, for messages. `faults` has the error of each
    unreadable row, by the row's index in the batch.
    """

    columns: Mapping[str, Column]
    places: Sequence[Place]
    faults: Mapping[int, InputError] = {}  # by row; those rows' cells mean nothing

    @classmethod
    def of(cls, numbered: Sequence[tuple[Place, object]]) -> "RowBatch":
        """Build a batch from (place, row) pairs. A row that is not a dict is marked unreadable."""
        rows: list[Any] = [row for _, row in numbered]
        faults = {at: not_a_record(row) for at, row in enumerate(rows) if type(row) is not dict}
        for at in faults:
            rows[at] = {}
        names = dict.fromkeys(chain.from_iterable(rows))
        columns = {name: [*map(dict.get, rows, repeat(name))] for name in names}
        return cls(columns, [place for place, _ in numbered], faults)

    def renamed(self, names: Mapping[str, str]) -> "RowBatch":
        """Select and rename columns. `names` maps each new name to an old name."""
        found = {new: self.columns[old] for new, old in names.items() if old in self.columns}
        return self._replace(columns=found)

    def take(self, rows: Ints) -> "RowBatch":
        columns = {
            name: take(it, rows) if isinstance(it, Sequence) else it.take(arrow_integers(rows))
            for name, it in self.columns.items()
        }
        old = enumerate(rows.tolist() if self.faults else ())
        faults = {new: self.faults[at] for new, at in old if at in self.faults}
        return RowBatch(columns, take(self.places, rows), faults)

    def slices(self, size: int = 4096) -> Iterator["RowBatch"]:
        for start in range(0, len(self.places), size):
            yield self.take(np.arange(start, min(start + size, len(self.places))))

    def encoded(self, name: str, *, is_id: bool = False) -> DictionaryColumn:
        """Return a column as its distinct cells and a code for each row.

        A column that the batch lacks is None in every row.
        """
        if name not in self.columns:
            return DictionaryColumn.constant(None, len(self.places))
        return dictionary_encode(self.columns[name], is_id=is_id)

    def rows(self) -> Iterator[tuple[Any, Any]]:
        """Yield each row's place in the file, with the row as a dict, or else its InputError."""
        columns = [
            it if isinstance(it, Sequence) else it.to_pylist() for it in self.columns.values()
        ]
        cells = zip(*columns, strict=True) if columns else repeat((), len(self.places))
        rows: Iterator[Any] = map(dict, map(zip, repeat([*self.columns]), cells))
        if self.faults:
            rows = (self.faults.get(at, row) for at, row in enumerate(rows))
        return zip(self.places, rows, strict=True)


def dictionary_encode(column: Column, *, is_id: bool = False) -> DictionaryColumn:
    """Encode a list or an Arrow array as its distinct cells and a code for each row."""
    return encoded(column) if isinstance(column, Sequence) else _encode_arrow(column, is_id)


def _encode_arrow(column: Any, is_id: bool) -> DictionaryColumn:
    """Dictionary-encode an Arrow array, using Arrow's compiled code where possible.

    With `is_id`, the distinct cells are returned as sorted text, which saves sorting them later.
    """
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_arrow_text(column):
        column = column.cast(pa.large_string())
    try:
        distinct, codes = _distinct_and_codes(column)
    except pa.ArrowNotImplementedError:  # lists and structs
        return dictionary_encode(column.to_pylist())
    if is_id and (pa.types.is_integer(distinct.type) or is_arrow_text(distinct)):
        distinct = distinct.cast(pa.large_string())
        order = compute.sort_indices(distinct)
        ranks = np.empty(len(order), np.intp)
        ranks[as_numpy(order)] = np.arange(len(order))
        distinct, codes = distinct.take(order), ranks[codes]
    return DictionaryColumn(distinct.to_pylist(), codes)


def _distinct_and_codes(column: Any) -> tuple[Any, Ints]:
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
        numbers = as_numpy(column)
        if numbers.min() >= 0 and numbers.max() < len(numbers):  # a table is quicker than a hash
            is_used = np.zeros(len(numbers), bool)
            is_used[numbers] = True
            return arrow_integers(np.flatnonzero(is_used)), (is_used.cumsum() - 1)[numbers]
    found = compute.dictionary_encode(column, null_encoding="encode")
    if isinstance(found, pa.ChunkedArray):
        found = found.combine_chunks()
    return found.dictionary, as_numpy(found.indices).astype(np.intp)


def as_arrow(column: Column) -> Column:
    """Convert a long list to an Arrow array, if it is all text or all one type of number.

    Any other column is returned unchanged.
    """
    if not isinstance(column, list) or len(column) < _WORTH_ARROW:
        return column
    import pyarrow as pa

    if {*map(type, column)} - {type(None)} in ({str}, {int}, {float}):
        with suppress(UnicodeError, OverflowError):
            return pa.array(column)
    return column


def as_numpy(numbers: Any) -> Any:
    """View an Arrow array of numbers, which must have no nulls, as a NumPy array.

    Arrow's own `to_numpy` is avoided because it imports pandas, which is slow.
    """
    return np.from_dlpack(numbers.combine_chunks() if hasattr(numbers, "chunks") else numbers)


def arrow_integers(numbers: Ints) -> Any:
    """Wrap NumPy integers as an Arrow array.

    `pyarrow.array` is avoided because it imports pandas, which is slow.
    """
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(numbers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, buffer])


def joined_batches(batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
    """Concatenate consecutive batches whose columns have the same names and Arrow types.

    A cell that occurs in several of the batches is then encoded and parsed only once.
    """

    def types_of(batch: RowBatch) -> object:
        is_arrow = batch.columns and not any(
            isinstance(it, Sequence) for it in batch.columns.values()
        )
        return [(name, it.type) for name, it in batch.columns.items()] if is_arrow else object()

    converted = (
        it._replace(columns={k: as_arrow(v) for k, v in it.columns.items()}) for it in batches
    )
    for _, group in groupby(converted, types_of):
        first, *others = run = [*group]
        yield _concatenated(run) if others else first


def _concatenated(batches: Sequence[RowBatch]) -> RowBatch:
    import pyarrow as pa

    starts = accumulate((len(it.places) for it in batches), initial=0)
    faults = {
        start + at: fault
        for start, it in zip(starts, batches, strict=False)
        for at, fault in it.faults.items()
    }
    tables = pa.concat_tables(pa.table([*it.columns.values()], [*it.columns]) for it in batches)
    places = [*chain.from_iterable(it.places for it in batches)]
    return RowBatch(dict(zip(tables.column_names, tables.columns, strict=True)), places, faults)


def is_arrow_text(column: Any) -> bool:
    return str(column.type) in ("string", "large_string", "string_view")
