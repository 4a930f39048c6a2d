"""Rows out, as CSV or JSON Lines."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from livetally.formulas import escape

_IN_USERS_UNITS = ("estimate", "value", "error")  # these may be tiny, so they are never rounded


def write_csv(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: TextIO, *, header: bool = True
) -> None:
    # With "\r\n" as the terminator the writer quotes cells that hold either character.
    writer = csv.writer(_UnixLines(out), lineterminator="\r\n")
    if header:
        writer.writerow(columns)
    writer.writerows([_cell(name, row.get(name)) for name in columns] for row in rows)


def write_json_lines(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    for row in rows:
        out.write(json.dumps(row, allow_nan=False) + "\n")


class _UnixLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: str) -> None:
        self._out.write(row.removesuffix("\r\n") + "\n")


def _cell(name: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return escape(value or "")
    if isinstance(value, float) and name not in _IN_USERS_UNITS:
        value = round(value, 9)
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
