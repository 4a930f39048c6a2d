"""JSON as people really write it."""

import json

import msgspec

from livetally.errors import InputError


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
        return InputError(f"not valid JSON: {error.msg} ({line}column {error.colno})")
    except (RecursionError, ValueError):
        return InputError("not usable JSON: it nests too deeply or holds a huge number")
