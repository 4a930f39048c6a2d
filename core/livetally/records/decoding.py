"""Lenient JSON decoding, with limits on depth and size."""

import json
from typing import Any

import msgspec
import numpy as np

from livetally.errors import InputError

MAX_DEPTH = 32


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
            return json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        cause = f"not valid JSON: {error.msg} ({line}column {error.colno})"
    except (RecursionError, ValueError):
        cause = "not usable JSON: it nests too deeply or holds a huge number"
    return UndecodableError(cause, text.encode(errors="backslashreplace"))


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
