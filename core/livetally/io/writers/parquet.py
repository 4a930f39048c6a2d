"""Parquet. Lists and objects are JSON text, as in CSV."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from livetally.io.writers.delimited import as_json

_TEXT = ("item", "annotator", "flag", "reason", "time", "id", "method", "options")
_NAMES = ("measure", "class", "first", "second", "left", "right", "question", "state")
_TYPES = {
    **dict.fromkeys((*_TEXT, *_NAMES, "metadata", "probabilities", "words"), "string"),
    **dict.fromkeys(("n", "gold_n", "familiarity", "items", "group"), "int64"),
    **dict.fromkeys(("tie", "is_gold"), "bool"),
}


def encode(
    chunks: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[str], kind: str
) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow import parquet

    is_score = kind == "pairwise" and "annotator" not in columns
    of_values = "float64" if kind == "number" or is_score else "string"
    types = _TYPES | {"estimate": of_values, "value": of_values}

    sorts = {name: types.get(name, "float64") for name in columns}
    schema = pa.schema(sorts.items())

    def column(name: str, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
        cells = [row.get(name) for row in rows]
        if sorts[name] != "string":
            return cells
        return [it if isinstance(it, str | None) else as_json(it) for it in cells]

    batches = [pa.record_batch([column(it, rows) for it in columns], schema) for rows in chunks]
    with tempfile.TemporaryFile() as file:
        parquet.write_table(pa.Table.from_batches(batches, schema), file)
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
