"""JSON as people really write it."""

import json

import msgspec

from livetally.errors import InputError


class UndecodableError(InputError):
    """Takes the place of a record that could not be decoded, and keeps what was there."""

    def __init__(self, cause: str, content: bytes) -> None:
        super().__init__(cause)
        self.content = content


def decode_json(text: str) -> object:
    """The value, or the error that takes its place."""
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
