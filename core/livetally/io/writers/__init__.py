"""Writers of rows as a stream of bytes, in each output format."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from livetally.io.writers import coco, delimited, label_studio, parquet
from livetally.kinds import KINDS, find_kind
from livetally.records.comparisons import SIDES

T = TypeVar("T")
Format: TypeAlias = Literal["csv", "jsonl", "parquet", "coco", "label-studio"]

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
    "coco": "application/json",
    "label-studio": "application/json",
}
BACKUP_COLUMNS = (
    "item",
    "annotator",
    "value",
    "time",
    "id",
    "familiarity",
    "is_gold",
    "metadata",
    "is_audit",
    "features",
    "seconds",
    "suggested",
)
TIMESHEET_COLUMNS = (
    *("annotator", "answers", "timed", "seconds", "checked", "accuracy"),
    *("gold_n", "gold_accuracy", "flag", "banned"),
)

_ROWS_AT_ONCE = 1000


class Rows(NamedTuple):
    """A table that is to be written."""

    rows: Iterable[Mapping[str, Any]]
    columns: Sequence[str]
    kind: str = ""


def joined(tables: Mapping[str | None, Rows]) -> Rows:
    """Concatenate the tables of several questions, and add a `question` column.

    A file with a single question has its table under the key None, and gets no such column.
    """
    if None in tables:
        return tables[None]
    names = dict.fromkeys(chain(["question"], *(table.columns for table in tables.values())))
    rows = ({"question": name, **row} for name, table in tables.items() for row in table.rows)
    kind, *others = kinds = {table.kind for table in tables.values()}
    return Rows(rows, columns_for([*names], *kinds), "" if others else kind)


def format_for_name(name: str) -> Format:
    """Return the format that a file's name suggests."""
    suffixes: dict[str, Format] = {"jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet"}
    return suffixes.get(name.rpartition(".")[2].lower(), "csv")


def columns_for(columns: Sequence[str], *kinds: str) -> list[str]:
    """Return an output table's columns, with the extra columns that these kinds need.

    For example, `pairwise` answers have `left` and `right` in place of `item`.
    """
    built_in = [find_kind(name) for name in kinds if name in KINDS]
    names = [*columns]
    if "estimate" in names:
        names += (name for kind in built_in for name in kind.detail_columns)
    elif {"item", "annotator"} <= {*names} and any(kind.compares for kind in built_in):
        has_items = "is_gold" in names or not all(kind.compares for kind in built_in)
        at = names.index("item")
        names[at + has_items : at + 1] = SIDES
        names += ("context", "style")
    elif "quality" in names:
        names += (name for kind in built_in for name in kind.traits)
    return [*dict.fromkeys(names)]


def encode(
    rows: Iterable[Mapping[str, Any]],
    columns: Sequence[str],
    output_format: Format,
    kind: str = "",
    on_escape: Callable[[str], object] = len,
) -> Iterator[bytes]:
    """Encode rows as chunks of bytes. Raises SettingsError at once if the format is unsuitable.

    CSV and Parquet get the named columns, and JSON Lines gets every field. `on_escape` is called
    with each text that CSV has to escape, so that no spreadsheet runs it as a formula.
    """
    return encode_chunks(in_chunks(rows), columns, output_format, kind, on_escape)


def in_chunks(rows: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])


def encode_chunks(
    chunks: Iterable[Sequence[Mapping[str, Any]]],
    columns: Sequence[str],
    output_format: Format,
    kind: str = "",
    on_escape: Callable[[str], object] = len,
) -> Iterator[bytes]:
    """Encode rows that come in chunks, as `encode` does. It holds about one chunk at a time."""
    columns = columns_for(columns, kind)
    if output_format == "coco":
        coco.check(kind, columns)
        return coco.encode(chunks, kind)
    if output_format == "label-studio":
        label_studio.check(kind, columns)
        return label_studio.encode(chain.from_iterable(chunks), kind)
    if output_format == "jsonl":
        lines = ((json.dumps(row, allow_nan=False) + "\n" for row in chunk) for chunk in chunks)
        return ("".join(chunk).encode() for chunk in lines)
    if "is_gold" in columns:  # in tables, a column named gold often holds the right answer
        chunks = (
            [{**row, "is_gold": row.get("gold"), "is_audit": row.get("audit")} for row in chunk]
            for chunk in chunks
        )
    if output_format == "parquet":
        return parquet.encode(chunks, columns, kind)
    return delimited.encode(chunks, columns, on_escape)
