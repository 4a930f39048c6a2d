"""Lets a pandas, Polars or Arrow table, or a list of records, be read as a file would be."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from livetally.io.batches import Column, RowBatch
from livetally.io.formats.base import Contents, unique_names
from livetally.io.options import Notes
from livetally.records import OPTIONS
from livetally.records.comparisons import SIDES
from livetally.records.parsing import FIELDS

_ROWS_AT_FIRST, _ROWS_AT_ONCE = 256, 50_000


class RecordList:
    def __init__(self, records: Sequence[object]) -> None:
        self.records = records
        keys = set[object]().union(*(it for it in records if isinstance(it, Mapping)))
        self.has_only_own_fields = keys <= {*FIELDS, *SIDES, OPTIONS, "context", "style"}

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        rows = (
            it if type(it) is dict or not isinstance(it, Mapping) else {**it} for it in self.records
        )
        yield Contents(None, enumerate(rows), "record")


class Frame:
    """A pandas, Polars or Arrow table as a source of rows. Columns are converted only on demand."""

    def __init__(self, data: Any, *, with_index: bool = False) -> None:
        """Wrap a table. A pandas index becomes a column if it is named or is not whole numbers.

        With `with_index`, the index always becomes a column.
        """
        import narwhals as nw
        import pyarrow as pa

        # Narwhals has no index, and refuses names that repeat, so it is given the columns singly.
        if nw.dependencies.is_pandas_like_dataframe(data):
            with_index |= data.index.nlevels == 1 and data.index.dtype.kind not in "iu"
            levels = [
                (name or "", data.index.get_level_values(level).to_series())
                for level, name in enumerate(data.index.names)
                if (with_index or name) and name not in data.columns
            ]
            pairs = [*levels, *data.items()]
        elif isinstance(data, pa.Table | pa.RecordBatch):
            pairs = [*zip(data.column_names, pa.table(data).columns, strict=True)]
        else:
            pairs = [(it.name, it) for it in nw.from_native(data).lazy().collect().iter_columns()]
        self.header = unique_names(name for name, _ in pairs)
        series = (nw.from_native(column, series_only=True) for _, column in pairs)
        self.series = dict(zip(self.header, series, strict=True))
        self.length = len(pairs[0][1]) if pairs else 0

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        yield Contents(self.header, self.rows(), "record", self._batches)

    def rows(self) -> Iterator[tuple[int, Any]]:
        starts = [0, *range(_ROWS_AT_FIRST, self.length, _ROWS_AT_ONCE)]
        for start, end in zip(starts, [*starts[1:], self.length], strict=True):
            columns = {name: _column(it[start:end]) for name, it in self.series.items()}
            yield from RowBatch(columns, range(start, end)).rows()

    def _batches(self, names: Collection[str]) -> Iterator[RowBatch]:
        columns = {name: _column(it) for name, it in self.series.items() if name in names}
        yield RowBatch(columns, range(self.length))


def _column(series: Any) -> Column:
    import narwhals as nw
    import pyarrow as pa

    if series.dtype != nw.Object:  # Arrow would give every dict the keys of all the others
        with suppress(pa.ArrowException, UnicodeError, OverflowError, TypeError):
            return series.to_arrow()
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return [None if is_null else cell for cell, is_null in cells]


def is_table(data: object) -> bool:
    if isinstance(data, list | dict | str | None):
        return False
    from narwhals import dependencies

    is_eager = dependencies.is_into_dataframe(data) or is_record_batch(data)
    return is_eager or dependencies.is_polars_lazyframe(data)


def is_record_batch(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("pyarrow"), "RecordBatch", ()))
