"""Message bodies: a record or a list of records, as JSON, JSON Lines or msgpack."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from livetally.decoding import UndecodableError, decode_json
from livetally.errors import quoted

MESSAGE_BYTES = 64 * 1024
_EXCERPT_CHARACTERS = 2000
_REFUSED = "livetally.refused"


def decode(body: bytes | None) -> list[object]:
    """The records in a body. What cannot be decoded comes as an error in its place."""
    text = (body or b"").removeprefix(codecs.BOM_UTF8).strip()
    if not body or not text:
        return [UndecodableError("the message is empty", b"")]
    # A msgpack map or array starts with a byte above 127, so the two never look alike.
    if text[:1].isascii():
        return _decode_text(text.decode(errors="surrogateescape"))
    whole = _decode_msgpack(body)
    if isinstance(whole, UndecodableError):
        with suppress(ValueError, RecursionError):  # a list may still hold good records
            parts = msgspec.msgpack.decode(body, type=list[msgspec.Raw])
            return [_decode_msgpack(bytes(part)) for part in parts]
    return _listed(whole)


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


def excerpt(record: object) -> str:
    """The start of a refused record, as text."""
    if isinstance(record, UndecodableError):
        return record.content[:_EXCERPT_CHARACTERS].decode(errors="backslashreplace")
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
    if isinstance(whole, UndecodableError) and not text.startswith("["):
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        records = [decode_json(line) for line in lines]
        # A broken document spread over several lines is one fault, not one fault a line.
        if lines[0] != "{" and any(isinstance(record, dict) for record in records):
            return records
    return _listed(whole)


def _decode_msgpack(body: bytes) -> object:
    try:
        return msgspec.msgpack.decode(body)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return UndecodableError("neither JSON nor valid msgpack", body)
