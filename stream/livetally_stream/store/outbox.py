"""The outbox: a Redis stream with one entry for each commit that had something to announce."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import msgspec

from livetally_stream.store import lease
from livetally_stream.store.connection import Connection
from livetally_stream.store.layout import Keys, annotator_state

OUTBOX_BYTES = 32 * 2**20
"""How far back a subscriber can resume. What the relay has not yet published is never trimmed."""

_BLOCK_MS = 500
_ENTRIES_A_READ = 16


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
        reply = redis.xread({self._keys.outbox: cursor}, _ENTRIES_A_READ, _BLOCK_MS)
        if redis.get(self._keys.relay_lease) != token.encode():
            return None
        return _decode_entries(reply[0][1]) if reply else []

    def advance(self, published: Sequence[Entry]) -> None:
        self._connection.run("relayed", [self._keys.meta], [published[0].after, published[-1].id])


class OutboxReader:
    """Follows outboxes for subscribers, on the event loop."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection.open_async()

    async def entry(self, project: str, entry_id: str) -> Entry | None:
        found = await self._redis.xrange(Keys.of(project).outbox, entry_id, entry_id)
        return _decode_entries(found)[0] if found else None

    async def following(self, project: str, entry_id: str) -> list[Entry] | None:
        """The next entries, after a short wait if there are none. None if some have been lost."""
        keys = Keys.of(project)
        head = await self._redis.hget(keys.meta, "head")
        reply = await self._redis.xread({keys.outbox: entry_id}, _ENTRIES_A_READ, _BLOCK_MS)
        if not reply:
            return [] if head == entry_id.encode() else None
        entries = _decode_entries(reply[0][1])
        return entries if entries[0].after == entry_id else None

    async def close(self) -> None:
        await self._redis.aclose()
