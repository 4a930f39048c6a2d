"""Adapts the Python API's inputs, such as data frames, and builds results of the same type."""

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Self

from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError, SettingsError, quoted
from livetally.io.formats.folder import File
from livetally.io.formats.tables_in_memory import Frame, RecordList, is_record_batch, is_table
from livetally.io.options import ReadOptions
from livetally.io.readers.feature_tables import FEATURES
from livetally.io.readers.files import Files
from livetally.io.readers.source import Source
from livetally.io.record_batch import as_id
from livetally.settings import Settings

_FLAG = re.compile(r"--([a-z][a-z-]+)((?: '[^']*'| \"\"| all\b)?(?: --\1 '[^']*')*)")
_DEFAULTS = {it.name: it.default for it in fields(ReadOptions)}
_OTHER_FLAGS = ("kind", "gold", "audit", "features", "ban", "classes")


def open_data(data: Any, options: ReadOptions, role: str = "") -> Files:
    """Open a path, several paths, a table, records or one record, as `Files`.

    Gold, audits, truth and features, for which `role` is set, may also be a mapping or a pandas
    Series that is indexed by item.
    """
    by_item = Mapping | getattr(sys.modules.get("pandas"), "Series", Mapping)
    field = FEATURES if role == FEATURES else "value"
    if role and isinstance(data, by_item) and {*data.keys()} != {"item", field}:
        data = [{"item": as_id(item), field: value} for item, value in data.items()]
    elif isinstance(data, by_item) and not isinstance(data, Mapping):
        data = data.to_frame("value").reset_index()
    if is_table(data):
        frame = Frame(data, with_index=options.wide or role == FEATURES)
        return Files(frame, options, role=role, in_memory=True)
    listed = [data] if isinstance(data, str | os.PathLike) else [*_as_records(data)]
    if listed and all(isinstance(it, str | os.PathLike) for it in listed):
        paths = [File(str(it), Path(it).expanduser().absolute()) for it in dict.fromkeys(listed)]
        if absent := [it.name for it in paths if not it.path.exists()]:
            raise InputError(f"there is no file or folder {quoted(absent[0])}")
        return Files(paths, options, role=role, in_memory=True)
    return Files(RecordList(listed), options, role=role, in_memory=True)


def records(data: Any, settings: Settings | None = None) -> Iterable[object]:
    """Return the records in a table, in an iterable of records, or in one record."""
    if not is_table(data):
        return _as_records(data)
    source = Source(Frame(data), ReadOptions(), in_memory=True)
    with flags_as_arguments():
        batches = [*source.batches(settings or Settings(""))]
    for text in source.notes.warnings():
        warnings.warn(as_arguments(text), stacklevel=3)
    return (record for batch in batches for _, record in batch.records())


def _as_records(data: Any) -> Iterable[Any]:
    if isinstance(data, Mapping):
        return [data]
    if isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable):
        raise InputError(f"expected records or a pandas, Polars or Arrow table, got {quoted(data)}")
    return data


def table_as_dicts(data: Any) -> Any:
    """Return a table as a dict for each row, with all its columns. Anything else stays as it is."""
    return [row for _, row in Frame(data).rows()] if is_table(data) else data


class TableType(NamedTuple):
    """The type of table that a caller gave, so that results can be returned in the same type.

    An empty `library` stands for a list of dicts.
    """

    library: str = ""
    is_lazy: bool = False
    is_record_batch: bool = False

    @classmethod
    def of(cls, data: Any) -> Self:
        if not is_table(data):
            return cls()
        if is_record_batch(data):
            return cls("pyarrow", is_record_batch=True)
        import narwhals as nw

        return cls(
            nw.get_native_namespace(data).__name__, nw.dependencies.is_polars_lazyframe(data)
        )

    def of_rows(self, rows: list[dict[str, Any]], names: Sequence[str]) -> Any:
        """Build a table of this type with the columns `names`, or for a list, return the rows."""
        if not self.library:
            return rows
        return self.of_columns({name: [row.get(name) for row in rows] for name in names})

    def of_columns(self, columns: Mapping[str, Any], types: Mapping[str, Any] = {}) -> Any:
        """Build a table. `types` has the Narwhals types that some columns must have."""
        import narwhals as nw

        columns = {
            name: list(it) if isinstance(it, DictionaryColumn) else it
            for name, it in columns.items()
        }
        table = nw.from_dict(columns, backend=import_module(self.library))
        if casts := [nw.col(name).cast(it) for name, it in types.items() if name in columns]:
            table = table.with_columns(casts)
        if self.is_record_batch:
            import pyarrow as pa

            whole = table.to_native()
            return pa.record_batch([it.combine_chunks() for it in whole.columns], whole.schema)
        return (table.lazy() if self.is_lazy else table).to_native()


@contextmanager
def flags_as_arguments() -> Iterator[None]:
    """Reword errors raised in the block, so that `--item-column` reads as `item_column=`."""
    try:
        yield
    except (InputError, SettingsError) as error:
        error.args = (as_arguments(str(error)),)
        raise


def as_arguments(text: str) -> str:
    """Rewrite the command's flags in a message as Python's arguments.

    >>> as_arguments("say --item-column 'a' --item-column 'b', or --wide, or --question all")
    "say item_column=['a', 'b'], or wide=True, or question='all'"
    """

    def argument(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name not in (*_DEFAULTS, *_OTHER_FLAGS):
            return flag[0]
        if _DEFAULTS.get(name) is False:
            return f"{name}=True{flag[2]}"
        values = re.findall(r"'[^']*'|\"\"", flag[2].replace(" all", " 'all'", flag[2] == " all"))
        return f"{name}=" + (f"[{', '.join(values)}]" if values[1:] else "".join(values))

    return _FLAG.sub(argument, text)
