"""Message bodies: a record or a list of records, as JSON, JSON Lines or msgpack."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from livetally.decoding import decode_json
from livetally.errors import InputError, quoted

MESSAGE_BYTES = 64 * 1024
_EXCERPT_CHARACTERS = 2000
_REFUSED = "livetally.refused"


def decode(body: bytes | None) -> list[object]:
    """The records in a body. What cannot be decoded comes as an InputError in its place."""
    text = (body or b"").removeprefix(codecs.BOM_UTF8).strip()
    if not body or not text:
        return [InputError("the message is empty")]
    # A msgpack map or array starts with a byte above 127, so the two never look alike.
    if text[:1].isascii():
        return _decode_text(text.decode(errors="surrogateescape"))
    try:
        return _listed(msgspec.msgpack.decode(body))
    except (ValueError, TypeError, OverflowError, RecursionError):
        return _salvage_msgpack(body)


def pack(records: Iterable[object]) -> Iterator[bytes]:
    """Few large messages: Faust's cost is per message, whatever it holds."""
    parts: list[msgspec.Raw] = []
    size = 0
    for record in records:
        parts.append(msgspec.Raw(msgspec.msgpack.encode(record)))
        size += len(parts[-1])
        if size >= MESSAGE_BYTES:
            yield msgspec.msgpack.encode(parts)
            parts, size = [], 0
    if parts:
        yield msgspec.msgpack.encode(parts)


def excerpt(record: object, body: bytes | None) -> str:
    """A refused record as text, or the start of its message if it could not be decoded."""
    if isinstance(record, InputError):
        return (body or b"")[:_EXCERPT_CHARACTERS].decode(errors="backslashreplace")
    try:
        return msgspec.json.encode(record).decode()[:_EXCERPT_CHARACTERS]
    except (ValueError, TypeError, RecursionError):
        return quoted(record)


def refusal(reason: str, text: str) -> dict[str, Any]:
    """Stands in the log for a record that the API refused, so that it is kept but never counted."""
    return {_REFUSED: [reason, text]}


def read_refusal(record: object) -> tuple[str, str] | None:
    if isinstance(record, dict) and _REFUSED in record:
        match record[_REFUSED]:
            case [str(reason), str(text)] if _is_unicode(reason + text):
                return reason, text
    return None


def _is_unicode(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _decode_text(text: str) -> list[object]:
    whole = decode_json(text)
    if isinstance(whole, InputError) and not text.startswith("["):
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        records = [decode_json(line) for line in lines]
        # A broken document spread over several lines is one fault, not one fault a line.
        if lines[0] != "{" and any(isinstance(record, dict) for record in records):
            return records
    return _listed(whole)


def _salvage_msgpack(body: bytes) -> list[object]:
    """Keep the good records of a list in which some are bad."""
    problem = InputError("neither JSON nor valid msgpack")
    try:
        parts = msgspec.msgpack.decode(body, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return [problem]
    records: list[object] = [problem] * len(parts)
    for place, part in enumerate(parts):
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            records[place] = msgspec.msgpack.decode(part)
    return records
