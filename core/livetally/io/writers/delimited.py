"""CSV in which no text can run as a formula."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from livetally.io.csv_escaping import escape

_IN_USERS_UNITS = ("estimate", "value", "error")  # these may be tiny, so they are never rounded


class _Lines(list[str]):
    def write(self, row: str) -> None:
        self.append(row.removesuffix("\r\n") + "\n")


def encode(
    chunks: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[str]
) -> Iterator[bytes]:
    yield _encoded([columns])
    for rows in chunks:
        yield _encoded([_cell(name, row.get(name)) for name in columns] for row in rows)


def as_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def _encoded(rows: Iterable[Sequence[str]]) -> bytes:
    lines = _Lines()
    # With "\r\n" as the terminator the writer quotes cells that hold either character.
    csv.writer(lines, lineterminator="\r\n").writerows(rows)
    return "".join(lines).encode()


def _cell(name: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return escape(value or "")
    if isinstance(value, float) and name not in _IN_USERS_UNITS:
        value = round(value, 9)
    return escape(as_json(value)) if isinstance(value, list | dict) else as_json(value)
