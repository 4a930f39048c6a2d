"""Rows out, as CSV or JSON Lines."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?", re.ASCII)


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: TextIO) -> None:
    # With "\r\n" as the terminator the writer quotes cells that hold either character.
    writer = csv.writer(_UnixLines(out), lineterminator="\r\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)


def write_json_lines(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    for row in rows:
        out.write(json.dumps(row, allow_nan=False) + "\n")


class _UnixLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: str) -> None:
        self._out.write(row.removesuffix("\r\n") + "\n")


def _cell(value: object) -> str:
    if isinstance(value, str):
        runs_as_formula = value.startswith(_FORMULA_START) and not _NUMBER.fullmatch(value)
        return "'" + value if runs_as_formula else value
    return json.dumps(round(value, 9) if isinstance(value, float) else value, allow_nan=False)
