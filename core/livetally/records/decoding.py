"""Lenient JSON decoding, with limits on depth and size."""

import json
import re
from typing import Any

import msgspec
import numpy as np

from livetally.errors import InputError

MAX_DEPTH = 32
# How the `json` module's messages start, and what they mean.
_SYNTAX_FAULTS = {
    "Expecting ','": "a comma or a closing bracket is missing, or a quote in a text is not escaped",
    "Expecting ':'": "a colon is missing after a key",
    "Expecting property": "a key in double quotes should come here; look for a spare comma too",
    "Expecting value": "a value should come here, such as a number or a text in double quotes",
    "Illegal trailing comma": "there is a spare comma before a closing bracket",
    "Unterminated string": "a quote opens here and never closes",
    "Invalid control": "a text has a line break or a tab that is not escaped, or no closing quote",
    "Invalid \\": "a backslash in a text must be doubled, unless it starts an escape",
    "Extra data": "more text follows the end of the value",
}
# msgspec's names of types.
_TYPES = {
    "array": "a list",
    "object": "an object",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


class UndecodableError(InputError):
    """An error that takes the place of a record that could not be decoded, and keeps its bytes."""

    def __init__(self, cause: str, content: bytes) -> None:
        super().__init__(cause)
        self.content = content


def decode_json(text: str) -> object:
    """Decode JSON. On failure, return an UndecodableError rather than raise it."""
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            # The lenient parser lets NaN and broken Unicode through, to fail in one record only.
            return json.loads(text.rstrip("\r\n"))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        cause = f"not valid JSON: {syntax_fault(error)} ({line}column {error.colno})"
    except (RecursionError, ValueError):
        cause = "not usable JSON: it nests too deeply or holds a huge number"
    return UndecodableError(cause, text.encode(errors="backslashreplace"))


def syntax_fault(error: json.JSONDecodeError) -> str:
    """Say in plain words what is wrong with some JSON, without quoting any of it."""
    if error.pos >= len(error.doc.rstrip()):
        return "it ends too soon, so it may have been cut short"
    plain = (words for start, words in _SYNTAX_FAULTS.items() if error.msg.startswith(start))
    return next(plain, error.msg)


def shape_fault(error: Exception) -> str:
    """Reword msgspec's error about JSON of the wrong shape, and say where the fault is.

    >>> shape_fault(ValueError("Expected `array | null`, got `str` - at `$.result[0].points`"))
    "'points' of entry 1 of 'result' must be a list, not text"
    """
    cause, _, path = str(error).partition(" - at `$")
    steps = [
        f"'{key}'" if key else f"entry {int(index) + 1}" if index else "an entry"
        for key, index in re.findall(r"\.(\w+)|\[(?:(\d+)|\.\.\.)\]", path)
    ]
    place = " of ".join(reversed(steps)) or "it"
    if found := re.fullmatch(r"Object missing required field `(.+)`", cause):
        return f"{place} has no '{found[1]}'"
    if found := re.fullmatch(r"Expected `array` of length (\d+)(, got \d+)?", cause):
        return f"{place} must have {found[1]} entries{(found[2] or '').replace('got', 'not')}"
    if found := re.fullmatch(r"Expected `(.+)`, got `(.+)`", cause):
        wanted = " or ".join(_TYPES.get(it, it) for it in found[1].split(" | ") if it != "null")
        return f"{place} must be {wanted}, not {_TYPES.get(found[2], found[2])}"
    return f"in {place}: {cause}" if steps else cause


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        lists = ([*part.values()] if isinstance(part, dict) else part for part in level)
        level = [inner for part in lists if isinstance(part, list | tuple) for inner in part]
        if not level:
            return False
    return True


def plain_json(value: object, most_bytes: int) -> Any:
    """Return a copy of the value as plain JSON data, which msgpack and any client can hold.

    Raises ValueError or TypeError if the value is not such data, or is too deep or too large.
    """
    if is_too_deep(value):
        raise ValueError(f"it nests over {MAX_DEPTH} deep")
    text = _encode(value).encode()
    if len(text) > most_bytes:
        raise ValueError(f"it takes over {most_bytes:,} bytes as JSON")
    try:
        return msgspec.msgpack.decode(msgspec.msgpack.encode(msgspec.json.decode(text)))
    except OverflowError:
        raise ValueError("it holds an integer of over 64 bits") from None


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not JSON data")


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"), default=_from_numpy
).encode
