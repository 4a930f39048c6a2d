"""Reading and writing of pandas, Polars and Arrow tables."""

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import Any

from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError, SettingsError, quoted
from livetally.io.batches import Column, RowBatch
from livetally.io.cells.confidences import are_percentages
from livetally.io.cells.dates import DateParser
from livetally.io.column_names import GOLD_COLUMNS, NAMED_BY_OPTIONS, locate_columns
from livetally.io.formats.base import Contents, unique_names
from livetally.io.item_columns import Described
from livetally.io.layouts.column_checks import checked
from livetally.io.layouts.tables import LongTable, TableLayout
from livetally.io.layouts.wide_tables import WideTable
from livetally.io.options import Notes, ReadOptions
from livetally.io.record_batch import RecordBatch, as_id
from livetally.records import as_known
from livetally.records.fields import is_missing

_SAMPLE = 200
_UNSAID = ("read as", "--style", "no column names")  # notices that are not worth a warning
_AS_ARGUMENTS = {
    r"--(item|annotator|value|time|left|right|context)-column": r'columns={"\1": …}',
    r"--style": 'columns={"style": …}',
    r"--wide if each annotator has a column.*": "wide=True if each annotator has a column",
    r", or give a file for each.*|; --keep-column keeps one|; if the first row is data.*": "",
    r"if each row is an annotator, say --raters-in-rows; if not, ": "",
}


def records(
    data: Any,
    columns: Mapping[str, Any] | None = None,
    *,
    wide: bool = False,
    gold: bool = False,
    kind: str = "",
) -> Iterable[object]:
    """Return the records in a table, in an iterable of records, or in one record."""
    if is_table(data):
        found = batches(data, columns, wide=wide, gold=gold, kind=kind)
        return (record for batch in found for _, record in batch.records())
    if wide or columns:
        raise SettingsError("columns and wide are for a pandas, Polars or Arrow table")
    if isinstance(data, Mapping):
        return [data]
    if isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable):
        raise InputError(f"expected records or a pandas, Polars or Arrow table, got {quoted(data)}")
    return data


def gold_records(gold: Any, kind: str = "", role: str = "gold") -> Iterable[object]:
    """Return gold or audit records from a mapping or pandas Series by item, records or a table."""
    is_one_record = isinstance(gold, Mapping) and gold.keys() == {*GOLD_COLUMNS}
    if not is_one_record and isinstance(
        gold, Mapping | getattr(sys.modules.get("pandas"), "Series", Mapping)
    ):
        gold = [{"item": item, "value": value} for item, value in gold.items()]
    return (as_known(it, role) for it in records(gold, gold=True, kind=kind))


def column_by_item(
    data: Any, column: str, columns: Mapping[str, Any] | None, kind: str
) -> Described:
    """Yield the item of each of a long table's rows, with its cell in one more column."""
    table = _Table(data)
    item = locate_columns(table.header, _options(columns or {}), gold=False, kind=kind)["item"]
    if column not in table.header:
        return ()
    batch = table.batch({item, column})
    cells = zip(batch.encoded(item, is_id=True), batch.encoded(column), strict=True)
    return ((str(as_id(id)).strip(), {column: it}) for id, it in cells if not is_missing(it))


def batches(
    data: Any,
    columns: Mapping[str, Any] | None = None,
    *,
    wide: bool = False,
    gold: bool = False,
    kind: str = "",
) -> list[RecordBatch]:
    """Return a table's records as columns."""
    options, notes, table = _options(columns or {}), Notes(), _Table(data, with_index=wide)
    contents = Contents(table.header, table.rows(), "row", lambda names: iter([table.batch(names)]))
    layout: TableLayout
    names = None
    with _flags_as_arguments():
        if wide:
            sample = [row for _, row in islice(table.rows(), _SAMPLE)]
            layout = WideTable(table.header, sample, options, notes)
        else:
            if not gold:
                located = locate_columns(table.header, options, gold=False, kind=kind)
                options, names = checked(
                    table.header, located, kind, options, contents.columns, notes
                )
            layout = LongTable(table.header, options, Notes(), gold=gold, kind=kind)
    for line in (it for it in notes.lines() if not it.startswith(_UNSAID) and "--gold" not in it):
        warnings.warn(_as_arguments(line), stacklevel=2)
    unparsed = [*layout.batches(contents)]
    cells = (
        it for batch in unparsed for name in ("time", "date") for it in batch.encoded(name).distinct
    )
    dates = DateParser(None, lambda: map(str, cells))

    def parse_time(cell: object) -> int:
        try:
            return dates.microseconds(cell)
        except InputError as error:
            advice = "; convert the column, or drop it"
            raise InputError(re.sub(r"; (--|say which).*", advice, str(error))) from None

    in_percent = cache(partial(are_percentages, unparsed))
    return [
        RecordBatch.parse(batch, None, parse_time, in_percent).with_names(names, 0)
        for batch in unparsed
    ]


def table_as_dicts(data: Any) -> Any:
    """Return a table as a dict for each row, with all its columns. Anything else stays as it is."""
    return [row for _, row in _Table(data).rows()] if is_table(data) else data


def is_table(data: object) -> bool:
    if isinstance(data, list | dict | None):
        return False
    from narwhals import dependencies

    is_eager = dependencies.is_into_dataframe(data) or _is_record_batch(data)
    return is_eager or dependencies.is_polars_lazyframe(data)


def like(data: Any, rows: list[dict[str, Any]], names: Sequence[str]) -> Any:
    """Return the rows in the type of container that `data` is. A table has only these columns."""
    if not is_table(data):
        return rows
    return table_like(data, {name: [row.get(name) for row in rows] for name in names})


def table_like(data: Any, columns: Mapping[str, Any]) -> Any:
    """Build a table of the same type as `data`."""
    import narwhals as nw

    columns = {
        name: list(it) if isinstance(it, DictionaryColumn) else it for name, it in columns.items()
    }
    if _is_record_batch(data):
        return type(data).from_pydict(columns)
    table = nw.from_dict(columns, backend=nw.get_native_namespace(data))
    return (table.lazy() if nw.dependencies.is_polars_lazyframe(data) else table).to_native()


class _Table:
    """A table's columns. Each is converted only if it is needed."""

    def __init__(self, data: Any, *, with_index: bool = False) -> None:
        import narwhals as nw
        import pyarrow as pa

        # Narwhals has no index, and refuses names that repeat, so it is given the columns singly.
        if nw.dependencies.is_pandas_like_dataframe(data):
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
        self._series = dict(zip(self.header, series, strict=True))
        self._length = len(pairs[0][1]) if pairs else 0

    def batch(self, names: Iterable[str]) -> RowBatch:
        return RowBatch({name: self._column(name) for name in names}, range(self._length))

    def rows(self) -> Iterator[tuple[int, Any]]:
        yield from self.batch(self.header).rows()

    def _column(self, name: str) -> Column:
        import narwhals as nw
        import pyarrow as pa

        series = self._series[name]
        if series.dtype != nw.Object:  # Arrow would give every dict the keys of all the others
            with suppress(pa.ArrowException, UnicodeError, OverflowError, TypeError):
                return series.to_arrow()
        cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return [None if is_null else cell for cell, is_null in cells]


def _is_record_batch(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("pyarrow"), "RecordBatch", ()))


def _options(columns: Mapping[str, Any]) -> ReadOptions:
    known = (*NAMED_BY_OPTIONS, "context", "style")
    if unknown := [field for field in columns if field not in known]:
        raise SettingsError(f"columns can name {', '.join(known)}; not {quoted(unknown)}")
    named: dict[str, Any] = {}
    for field, given in columns.items():
        several = (*map(str, given),) if isinstance(given, list | tuple) else (str(given),)
        named[f"{field}_column" if field != "style" else field] = (
            str(given) if field in NAMED_BY_OPTIONS else several
        )
    return ReadOptions(**named)


@contextmanager
def _flags_as_arguments() -> Iterator[None]:
    """Rewrite command-line flags in an error's message as Python arguments."""
    try:
        yield
    except InputError as error:
        raise InputError(_as_arguments(str(error))) from None


def _as_arguments(text: str) -> str:
    for flag, argument in _AS_ARGUMENTS.items():
        text = re.sub(flag, argument, text)
    return text
