"""Writes Parquet. Probabilities are a map of numbers, and other lists and objects are JSON text."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from livetally.io.writers.delimited import as_json

_TEXT = ("item", "annotator", "flag", "reason", "time", "id", "method", "options")
_NAMES = (
    "measure",
    "class",
    "first",
    "second",
    "left",
    "right",
    "question",
    "state",
    "context",
    "style",
    "opponent",
)
_TYPES = {
    **dict.fromkeys((*_TEXT, *_NAMES, "metadata", "words", "features"), "string"),
    **dict.fromkeys(
        (
            "n",
            "answers",
            "timed",
            "checked",
            "gold_n",
            "audit_n",
            "familiarity",
            "items",
            "group",
            "decision",
            "more",
            "best_rank",
            "worst_rank",
        ),
        "int64",
    ),
    **dict.fromkeys(("tie", "is_gold", "is_audit", "predicted", "contested", "banned"), "bool"),
}
_GROUP_BYTES = 16 * 2**20  # of rows that are held, and then written as one row group


def encode(
    chunks: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[str], kind: str
) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow import parquet

    is_score = kind == "pairwise" and "annotator" not in columns
    of_values = "float64" if kind == "number" or is_score else "string"
    types: dict[str, Any] = _TYPES | dict.fromkeys(("estimate", "value", "suggested"), of_values)
    types["probabilities"] = pa.map_(pa.string(), pa.float64())
    if "group" in columns and "measure" in columns:  # totals
        types |= {"group": "string", "value": "float64"}

    sorts = {name: types.get(name, "float64") for name in columns}
    schema = pa.schema(sorts.items())

    def column(name: str, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
        cells = [row.get(name) for row in rows]
        if sorts[name] != "string":
            return cells
        return [it if isinstance(it, str | None) else as_json(it) for it in cells]

    with tempfile.TemporaryFile() as file:
        with parquet.ParquetWriter(file, schema) as writer:
            group, size = [], 0
            for rows in chunks:
                group.append(pa.record_batch([column(it, rows) for it in columns], schema))
                if (size := size + group[-1].nbytes) >= _GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group, schema))
                    group, size = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group, schema))
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
