"""Writes CSV, escaping any text that a spreadsheet would run as a formula.

Lists and objects are written as JSON. Numbers are rounded to nine decimals, except estimates,
values, suggestions and errors, which are in the user's own units.
"""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import numpy as np

from livetally.io.csv_escaping import escape, escape_json, may_escape

# These may be tiny, so they are never rounded.
_IN_USERS_UNITS = ("estimate", "value", "suggested", "error")
_FLAGS = {True: "true", False: "false"}

as_json: Callable[[object], str] = json.JSONEncoder(
    allow_nan=False, ensure_ascii=False, separators=(",", ":")
).encode


def encode(
    chunks: Iterable[Sequence[Mapping[str, Any]]],
    columns: Sequence[str],
    on_escape: Callable[[str], object],
) -> Iterator[bytes]:
    """Encode chunks of rows as CSV. `on_escape` is called with each text that has to be escaped."""

    def cell(value: object, is_rounded: bool) -> str:
        if isinstance(value, str):
            if (text := escape(value)) != value:
                on_escape(value)
            return text
        if isinstance(value, bool):
            return _FLAGS[value]
        if isinstance(value, float) and math.isfinite(value):
            return repr(round(float(value), 9) if is_rounded else float(value))
        if isinstance(value, int):
            return str(value)
        return "" if value is None else escape_json(as_json(value))

    def column(name: str, rows: Sequence[Mapping[str, Any]]) -> Iterable[object]:
        values: list[Any] = [row.get(name) for row in rows]
        types = {*map(type, values)}
        if types == {int} or (types == {str} and not may_escape(values)):
            return values
        if types == {bool}:
            return map(_FLAGS.get, values)
        if types == {float} and name not in _IN_USERS_UNITS and np.abs(values).max() <= 1:
            rounded: list[float] = np.round(values, 9).tolist()
            return rounded
        return map(cell, values, repeat(name not in _IN_USERS_UNITS))

    yield _encoded([columns])
    for rows in chunks:
        yield _encoded(zip(*(column(name, rows) for name in columns), strict=True))


def _encoded(rows: Iterable[Sequence[object]]) -> bytes:
    lines: list[str] = []
    # With "\r\n" as the terminator the writer quotes cells that hold either character.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines]).encode()
