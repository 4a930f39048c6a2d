"""pandas, Polars and Arrow tables in and out, without importing any of them first."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from livetally.columns import ANSWER_COLUMNS, GOLD_COLUMNS, locate_columns
from livetally.errors import InputError, quoted
from livetally.records import as_gold

_ID_FIELDS = ("item", "annotator", "id")


def records(data: Any, required: Sequence[str] = ANSWER_COLUMNS) -> Iterable[object]:
    """The records in a table, in an iterable of records, or in one record."""
    columns = _columns(data)
    if columns is not None:
        located = locate_columns([str(name) for name, _ in columns], required)
        cells = [_restore_ids(field, columns[at][1]) for field, at in located.items()]
        return (dict(zip(located, row, strict=True)) for row in zip(*cells, strict=True))
    if isinstance(data, Mapping):
        return [data]
    if isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable):
        raise InputError(f"expected records or a pandas, Polars or Arrow table, got {quoted(data)}")
    return data


def gold_records(gold: Any) -> Iterable[object]:
    """From a mapping or pandas Series of values by item, or from records or a table of them."""
    is_one_record = isinstance(gold, Mapping) and gold.keys() == {*GOLD_COLUMNS}
    if not is_one_record and isinstance(
        gold, Mapping | getattr(sys.modules.get("pandas"), "Series", Mapping)
    ):
        gold = [{"item": item, "value": value} for item, value in gold.items()]
    return map(as_gold, records(gold, GOLD_COLUMNS))


def like(data: Any, rows: list[dict[str, Any]], names: Sequence[str]) -> Any:
    """The rows in the data's sort of container. A table has `names`, and any probabilities."""
    library = _library(data)
    if library is None:
        return rows
    if rows and rows[0].get("probabilities"):
        names = [*names, "probabilities"]
    columns = {name: [row[name] for row in rows] for name in names}
    build = "table" if library == "pyarrow" else "DataFrame"
    return getattr(sys.modules[library], build)(columns)


def _library(data: object) -> str | None:
    for library, table in (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")):
        if isinstance(data, getattr(sys.modules.get(library), table, ())):
            return library
    return None


def _columns(data: Any) -> list[tuple[object, list[Any]]] | None:
    match _library(data):
        case "pandas":
            return [
                (name, column.astype(object).where(column.notna(), None).tolist())
                for name, column in data.items()
            ]
        case "polars":
            return [(column.name, column.to_list()) for column in data.get_columns()]
        case "pyarrow":
            return list(data.to_pydict().items())
    return None


def _restore_ids(field: str, cells: list[Any]) -> list[Any]:
    """One missing cell turns a pandas column of integer ids into floats."""
    if field not in _ID_FIELDS:
        return cells
    return [
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
        for cell in cells
    ]
