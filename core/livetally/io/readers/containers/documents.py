"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from livetally.errors import InputError
from livetally.io.readers.containers import coco
from livetally.io.readers.containers.base import Contents, rows_by_header
from livetally.io.readers.options import Notes
from livetally.records.decoding import decode_json

_CHUNK = 2**20
_OPENING = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
_SPACE = re.compile(r"\s*")
_LONGEST_TOKEN = 16  # an error this near the buffer's end may just be a token cut short


def is_json(text: IO[str]) -> bool:
    start = text.read(4096)
    text.seek(0)
    return bool(_OPENING.match(start))


def read_json(text: IO[str]) -> Contents:
    top = text.read(_CHUNK).lstrip().split("\n", 5)[:5]
    text.seek(0)
    whole = (line.startswith("{") and isinstance(decode_json(line), dict) for line in top)
    if top[0].startswith("{") and any(whole):
        lines = enumerate(text, 1)
        values = ((at, decode_json(line.lstrip("\ufeff"))) for at, line in lines if line.strip())
        rows: Iterator[tuple[int, Any]] = values
    else:
        rows = _Document(text).values()
    first = list(islice(rows, 2))
    if len(first) == 1 and (contents := _unwrapped(first[0][1])):
        return contents
    return Contents(None, chain(first, rows))


def _unwrapped(value: Any) -> Contents | None:
    """Extract the rows from a lone JSON object that wraps them. Return None for a record."""
    if not isinstance(value, dict) or not value:
        return None
    parts = list(value.values())
    if coco.is_coco(value):
        return Contents(None, enumerate(coco.records(value), 1), "image")
    if _is_list_of(value.get("columns"), str) and _is_list_of(value.get("data"), list):
        return rows_by_header(value["columns"], enumerate(value["data"], 1), "row", Notes())
    if len(parts) > 1 and _is_list_of(parts, list) and len({*map(len, parts)}) == 1:
        return rows_by_header([*value], enumerate(zip(*parts, strict=True), 1), "row", Notes())
    if (
        len(parts) > 1
        and _is_list_of(parts, dict)
        and all(it.keys() == parts[0].keys() for it in parts)
    ):
        by_key = ([part[key] for part in parts] for key in parts[0])  # as pandas writes it
        return rows_by_header([*value], enumerate(by_key, 1), "row", Notes())
    lists = [part for part in parts if part and _is_list_of(part, dict)]
    if len(lists) == 1 and not {"item", "id"} & value.keys():
        return Contents(None, enumerate(lists[0], 1), "record")
    return None


def _is_list_of(value: object, sort: type) -> bool:
    return isinstance(value, list) and all(isinstance(part, sort) for part in value)


class _Document:
    """A streaming parser of the members of top-level lists, and of other top-level values."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._buffer, self._at, self._line = text, "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def values(self) -> Iterator[tuple[int, Any]]:
        while mark := self._peek():
            if mark != "[":
                yield self._value()
                continue
            self._at += 1
            while self._peek() != "]":
                yield self._value()
                if self._peek() not in (",", "]"):
                    raise InputError(f"line {self._line}: not valid JSON: expecting ',' or ']'")
                self._at += self._peek() == ","
            self._at += 1

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _value(self) -> tuple[int, Any]:
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                is_cut = len(self._buffer) - error.pos < _LONGEST_TOKEN
                if (is_cut or error.msg.startswith("Unterminated")) and self._read_more():
                    continue
                self._advance(error.pos)
                raise InputError(f"line {self._line}: not valid JSON: {error.msg}") from None
            except (RecursionError, ValueError):
                cause = "not usable JSON: it nests too deeply or holds a huge number"
                raise InputError(f"line {self._line}: {cause}") from None
            if len(self._buffer) - end >= _LONGEST_TOKEN or not self._read_more():
                line = self._line
                self._advance(end)
                return line, value

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
