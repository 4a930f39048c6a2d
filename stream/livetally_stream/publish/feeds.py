"""Outbox entries as the text of server-sent events. Subscribers at one place share one read."""

import asyncio
from collections import Counter, OrderedDict
from typing import Any, NamedTuple

import anyio
import msgspec

from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.outbox import Entry, OutboxReader

_KEPT_BYTES = 16 * 2**20
_SENT_BYTES = 256 * 1024
_SECONDS_FOR_20 = 0.003  # about what sending to that many takes
_THREADS = 1000  # one waits for each project that has subscribers
_EVENT = b"id: %s\nevent: %s\ndata: %s\n\n"


class Part(NamedTuple):
    text: bytes
    last_id: str


class Feeds:
    def __init__(self, connection: Connection) -> None:
        self._outbox = OutboxReader(connection)
        self.subscribers: Counter[str] = Counter()  # by project
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._reading: dict[tuple[str, str], asyncio.Task[Part | None]] = {}
        self._kept: OrderedDict[tuple[str, str], Part] = OrderedDict()
        self._kept_bytes = 0

    async def rest_of(self, project: str, entry_id: str, sent: int | None) -> bytes | None:
        """Return an entry's events after the first so many; None if there is no such entry."""
        entry = await anyio.to_thread.run_sync(self._outbox.entry, project, entry_id)
        return entry and (b"" if sent is None else _events(entry, sent))

    async def following(self, project: str, entry_id: str) -> Part | None:
        """Return what comes next, after a short wait if nothing has. None if some has been lost."""
        place = project, entry_id
        if place in self._kept:  # one who is behind gets several parts in one send, and catches up
            texts, size = [], 0
            while size < _SENT_BYTES and (part := self._kept.get((project, entry_id))):
                texts.append(part.text)
                size, entry_id = size + len(part.text), part.last_id
            return Part(b"".join(texts), entry_id)
        if place not in self._reading:
            self._reading[place] = asyncio.create_task(self._read(place))
        return await asyncio.shield(self._reading[place])

    async def _read(self, place: tuple[str, str]) -> Part | None:
        try:
            # Many subscribers get fewer, larger sends, which leaves time for requests.
            await asyncio.sleep(self.subscribers[place[0]] // 20 * _SECONDS_FOR_20)
            part = await anyio.to_thread.run_sync(self._render, *place, limiter=self._threads)
        finally:
            del self._reading[place]
        if part and part.text:
            self._kept[place] = part
            self._kept_bytes += len(part.text)
            while self._kept_bytes > _KEPT_BYTES:
                self._kept_bytes -= len(self._kept.popitem(last=False)[1].text)
        return part

    def _render(self, project: str, entry_id: str) -> Part | None:
        entries = self._outbox.following(project, entry_id)
        if entries is None:
            return None
        return Part(b"".join(map(_events, entries)), entries[-1].id if entries else entry_id)


def event(kind: str, data: Any, cursor: str) -> bytes:
    return _EVENT % (cursor.encode(), kind.encode(), _escaped(msgspec.json.encode(data)))


def _events(entry: Entry, skip: int = 0) -> bytes:
    """Frame an entry's events. Each but the last has a cursor that counts those sent."""
    events = [
        (kind, body)
        for group in entry.events
        for kind in [group.type.encode()]
        for body in _escaped(group.lines).split(b"\n")[:-1]
    ]
    whole = entry.id.encode()
    cursors = [*(b"%s.%d" % (whole, sent) for sent in range(1, len(events))), whole]
    return b"".join(
        [_EVENT % (at, *it) for at, it in zip(cursors[skip:], events[skip:], strict=False)]
    )


def _escaped(json: bytes) -> bytes:
    """Escape the characters that some clients, as Python does, take for line breaks."""
    for character in () if json.isascii() else "\x85\u2028\u2029":
        json = json.replace(character.encode(), b"\\u%04x" % ord(character))
    return json
