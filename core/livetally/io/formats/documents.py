"""Reads rows from JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, starmap
from typing import IO, Any

import ijson
import msgspec

from livetally.errors import InputError
from livetally.io.column_names import is_name_for
from livetally.io.formats import coco
from livetally.io.formats.base import Contents, Header
from livetally.io.options import Notes
from livetally.records.decoding import decode_json, syntax_fault

_TOP, _RUN = 2**20, 2**14
_READ_WHOLE = 2**25  # characters; that is several times quicker than streaming
_DEEPEST = 200
_OPENING = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
_LINE_END = re.compile(r"\r\n?|\n")
_SPACE = re.compile(r"\s*")
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def is_json(text: IO[str]) -> bool:
    start = text.read(4096)
    text.seek(0)
    return bool(_OPENING.match(start))


def read_json(text: IO[str]) -> Contents:
    top = _LINE_END.split(text.read(_TOP).lstrip(), 5)[:5]
    text.seek(0)
    whole = (line.startswith("{") and isinstance(decode_json(line), dict) for line in top)
    rows: Iterator[tuple[int, Any]]
    if top[0].startswith("{") and any(whole):
        rows, unit = chain.from_iterable(_lines(text)), "line"
    else:
        rows, unit = enumerate(_records(text), 1), "record"
    first = list(islice(rows, 2))
    if len(first) == 1 and (contents := _unwrapped(first[0][1])):
        return contents
    return Contents(None, chain(first, rows), unit)


def _lines(text: IO[str]) -> Iterator[Iterable[tuple[int, object]]]:
    """Yield groups of (line number, value) from JSON Lines. A bad line's value is an InputError."""
    start = 1
    while lines := text.readlines(_RUN):
        try:
            yield enumerate([*map(msgspec.json.decode, lines)], start)
        except (ValueError, RecursionError):
            numbered = enumerate(lines, start)
            yield [(at, decode_json(it.lstrip("\ufeff"))) for at, it in numbered if it.strip()]
        start += len(lines)


def _records(text: IO[str]) -> Iterator[Any]:
    """Yield the members of top-level lists, and any other top-level values."""
    start, count = text.read(_READ_WHOLE), 0
    if len(start) == _READ_WHOLE and start.lstrip().startswith("["):
        # ijson refuses NaN, which Python writes, and gives no line for an error.
        with suppress(ijson.JSONError, UnicodeError, RecursionError):
            for record in _streamed(chain([start], iter(lambda: text.read(_TOP), ""))):
                yield record
                count += 1
            return
    text.seek(0)
    yield from islice(_decoded(text.read()), count, None)


def _streamed(chunks: Iterator[str]) -> Iterator[Any]:
    """Parse a JSON list from chunks of text, and yield its members one by one.

    `ijson.items` is avoided because its memory grows as the square of the nesting depth.
    """
    pieces = (it[at : at + _TOP].encode() for it in chunks for at in range(0, len(it), _TOP))
    depth, builder = 0, ijson.ObjectBuilder()
    for event, value in ijson.basic_parse(ijson.from_iter(pieces), use_float=True):
        before, depth = depth, depth + _DEPTHS.get(event, 0)
        if depth > _DEEPEST:
            raise RecursionError
        if before and depth:
            builder.event(event, value)
            if depth == 1:
                yield builder.value
                builder = ijson.ObjectBuilder()


def _decoded(text: str) -> Iterator[Any]:
    decode, at = json.JSONDecoder().raw_decode, 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decode(text, space.end())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise InputError(f"{place}: not valid JSON: {syntax_fault(error)}") from None
        except (RecursionError, ValueError):
            raise InputError(
                "not usable JSON: it nests too deeply or holds a huge number"
            ) from None
        yield from value if isinstance(value, list) else [value]


def _unwrapped(value: Any) -> Contents | None:
    """Extract the rows from a JSON object that wraps a whole table, such as `{"data": [...]}`.

    Returns None if the value is not such a wrapper, as when it is itself a single row.
    """
    if not isinstance(value, dict) or not value:
        return None
    parts = list(value.values())
    if coco.is_coco(value):
        return Contents(None, enumerate(coco.records(value), 1), "image")
    if _is_list_of(value.get("columns"), str) and _is_list_of(value.get("data"), list):
        return Header(value["columns"], Notes()).above(enumerate(value["data"], 1), "row")
    lists = [part for part in parts if part and _is_list_of(part, dict)]
    if len(lists) == 1 and not {"item", "id", "_task_hash", "datasetObjectId"} & value.keys():
        return Contents(None, enumerate(lists[0], 1), "record")
    if _is_list_of(parts, list) and len({*map(len, parts)}) == 1 and _names_fields(value):
        return Header([*value], Notes()).above(enumerate(zip(*parts, strict=True), 1), "row")
    if _is_list_of(parts, dict) and _is_by_column(value):
        by_key = ([key, *(part[key] for part in parts)] for key in parts[0])
        return Header(["", *value], Notes()).above(enumerate(by_key, 1), "row")
    if _is_list_of(parts, dict) or (len(parts) > 1 and _is_list_of(parts, list)):
        return Contents(None, enumerate(starmap(_keyed, value.items()), 1), "record")
    return None


def _names_fields(names: Collection[str]) -> bool:
    """Return whether these keys are a table's columns, and not the ids of its rows."""
    fields = ("item", "annotator", "value")
    return len(names) > 1 and any(is_name_for(it, name) for name in names for it in fields)


def _is_by_column(value: dict[str, dict[str, Any]]) -> bool:
    """Detect pandas's default form, in which each column is an object keyed by the row's index."""
    first, *others = value.values()
    is_even = bool(others) and all(it.keys() == first.keys() for it in others)
    has_rows_within = _names_fields(value) or "0" in first or len(first) > len(value)
    return is_even and has_rows_within and not _names_fields([*first])


def _keyed(key: str, entry: Any) -> dict[str, Any]:
    """Turn one entry of a JSON object that is keyed by item into a row."""
    if isinstance(entry, list):
        return {"item": key, "answers": entry}
    return {"key": key, **entry} if "item" in entry else {"item": key, **entry}


def _is_list_of(value: object, sort: type) -> bool:
    return isinstance(value, list) and all(isinstance(part, sort) for part in value)
