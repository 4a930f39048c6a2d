"""Message bodies: a record or a list of records, as JSON, JSON Lines or msgpack."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from livetally.records.decoding import UndecodableError, decode_json
from livetally_stream import limits

_PACKED_BYTES = 64 * 1024
_FAULTS_TRIED = 1000

# Schema Registry's serializers write a zero byte and a schema's id before the payload.
_FRAME_BYTES = 5
_FRAMED_JSON = re.compile(rb"\0.{4}\s*(\{\s*[\"}]|\[\s*[{\]])", re.DOTALL)
_NOT_FRAMED_JSON = "the message is in Schema Registry's framing, but is not JSON; use JSON Schema"

_decode_valid_json = msgspec.json.Decoder().decode


def decode_body(body: bytes | None) -> list[object]:
    """Return the records in a message's body, with an `UndecodableError` for each bad one."""
    if body and body[0] in b"[{":  # nearly always valid JSON, which needs none of the care below
        try:
            found = _decode_valid_json(body)
        except (ValueError, RecursionError):
            pass
        else:
            return found if isinstance(found, list) else [found]
    body = _unframed(body or b"")
    if not (text := body.removeprefix(codecs.BOM_UTF8).strip()):
        return [UndecodableError("the message is empty", b"")]
    if body.startswith(b"\0\0") and len(body) > _FRAME_BYTES:  # as with Avro or Protobuf
        return [UndecodableError(_NOT_FRAMED_JSON, body)]
    # A msgpack map or array starts with a byte above 127, so the two never look alike.
    is_json = text[:1].isascii()
    decode_one = _decode_json if is_json else _decode_msgpack
    whole = decode_one(text if is_json else body)
    if not isinstance(whole, UndecodableError):
        return whole if isinstance(whole, list) else [whole]
    with suppress(ValueError, RecursionError):  # a list may still hold good records
        split = msgspec.json.decode if is_json else msgspec.msgpack.decode
        parts = split(body, type=list[msgspec.Raw])
        if len(parts) > limits.RECORDS_A_BODY:
            return [whole]
        return [decode_one(bytes(part)) for part in parts]
    return _json_lines(text) or [whole]


def _unframed(body: bytes) -> bytes:
    return body[_FRAME_BYTES:] if body[:1] == b"\0" and _FRAMED_JSON.match(body) else body


def _json_lines(text: bytes) -> list[object] | None:
    """Decode JSON Lines, or return None if most lines are not records, as in a broken document."""
    lines, faults = [], 0
    for line in filter(None, map(bytes.strip, io.BytesIO(text))):
        lines.append(_decode_json(line))
        faults += not isinstance(lines[-1], dict)
        if faults > _FAULTS_TRIED and 2 * faults > len(lines):
            return None
    return lines if 2 * faults <= len(lines) else None


def pack(records: Iterable[object]) -> Iterator[bytes]:
    """Encode records as a few large messages, which are much cheaper than many small ones."""
    parts: list[msgspec.Raw] = []
    size = 0
    for record in records:
        parts.append(msgspec.Raw(msgspec.msgpack.encode(record)))
        size += len(parts[-1])
        if size >= _PACKED_BYTES:
            yield msgspec.msgpack.encode(parts)
            parts, size = [], 0
    if parts:
        yield msgspec.msgpack.encode(parts)


def _decode_json(body: bytes) -> object:
    return decode_json(body.decode(errors="surrogateescape"))


def _decode_msgpack(body: bytes) -> object:
    try:
        return msgspec.msgpack.decode(body)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return UndecodableError("neither JSON nor valid msgpack", body)
