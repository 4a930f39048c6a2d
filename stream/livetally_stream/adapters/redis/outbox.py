"""The outbox: a Redis stream with one entry for each commit that had something to announce."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import msgspec

from livetally_stream.adapters.redis import lease
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.layout import Keys, annotator_state, bytes_up_to

OUTBOX_BYTES = 32 * 2**20
"""How far back a subscriber can resume. What the relay has not yet published is never trimmed."""

_BLOCK_MS = 500
_BYTES_A_READ = 256 * 1024


class Entry(NamedTuple):
    id: str
    after: str  # the id of the entry before it
    events: list[tuple[str, dict[str, Any]]]  # (type, data)


def pack_announcements(*groups: Sequence[Mapping[str, Any]]) -> bytes:
    """The groups are item states, rejections and resync summaries."""
    return msgspec.msgpack.encode(groups) if any(groups) else b""


def _decode_entries(entries: Sequence[tuple[bytes, dict[bytes, bytes]]]) -> list[Entry]:
    decoded = []
    for entry_id, fields in entries:
        announcements, scores = fields.get(b"announcements"), fields.get(b"annotators")
        items, rejections, resyncs = (
            msgspec.msgpack.decode(announcements) if announcements else ((), (), ())
        )
        rows = msgspec.msgpack.decode(scores) if scores else ()
        events = [
            *(("estimate", state) for state in items),
            *(("annotator", annotator_state(*row)) for *row, _ in rows),
            *(("flag", annotator_state(*row)) for *row, flag_changed in rows if flag_changed),
            *(("rejected", rejection) for rejection in rejections),
            *(("resync", summary) for summary in resyncs),
        ]
        decoded.append(Entry(entry_id.decode(), fields[b"after"].decode(), events))
    return decoded


def _read_after(connection: Connection, keys: Keys, entry_id: str) -> list[Entry]:
    """The next entry, after a short wait if there is none, or else all that fit in one read."""
    last = bytes_up_to(entry_id) + _BYTES_A_READ
    if found := connection.redis.xrange(keys.outbox, f"({entry_id}", last):
        return _decode_entries(found)
    reply = connection.redis.xread({keys.outbox: entry_id}, 1, _BLOCK_MS)
    return _decode_entries(reply[0][1]) if reply else []


class RelayCursor:
    """How far the outbox has been published to Kafka."""

    def __init__(self, connection: Connection, project: str) -> None:
        self._connection, self._keys = connection, Keys.of(project)

    def hold(self) -> AbstractContextManager[str | None]:
        return lease.hold(self._connection, self._keys.relay_lease)

    def unpublished(self, token: str) -> list[Entry] | None:
        """The next entries, after a short wait if there are none. None once the lease is lost."""
        redis = self._connection.redis
        cursor = redis.hget(self._keys.meta, "relayed")
        if cursor is None:
            return None
        entries = _read_after(self._connection, self._keys, cursor.decode())
        return entries if redis.get(self._keys.relay_lease) == token.encode() else None

    def advance(self, token: str, published: Sequence[Entry]) -> None:
        self._run(token, published[0].after, published[-1].id)

    def repeat_everything(self) -> None:
        self._run("", "", "")

    def _run(self, *arguments: str) -> None:
        """See relayed.lua."""
        self._connection.run("relayed", [self._keys.meta, self._keys.relay_lease], arguments)


class OutboxReader:
    """Follows outboxes for subscribers."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def entry(self, project: str, entry_id: str) -> Entry | None:
        found = self._connection.redis.xrange(Keys.of(project).outbox, entry_id, entry_id)
        return _decode_entries(found)[0] if found else None

    def following(self, project: str, entry_id: str) -> list[Entry] | None:
        """The next entries, after a short wait if there are none. None if some have been lost."""
        keys = Keys.of(project)
        head = self._connection.redis.hget(keys.meta, "head")
        if entries := _read_after(self._connection, keys, entry_id):
            return entries if entries[0].after == entry_id else None
        return [] if head == entry_id.encode() else None
