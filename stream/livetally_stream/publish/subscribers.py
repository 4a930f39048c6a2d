"""Outbox entries as the text of server-sent events. Subscribers at one place share one read."""

import asyncio
from collections import Counter, OrderedDict
from typing import Any, NamedTuple

import anyio
import msgspec

from livetally_stream.store.queues.outbox import Entry, OutboxReader
from livetally_stream.store.server.connection import Connection

NO_CURSOR = "reset"  # as an event's id, it makes a subscriber that resumes from it get a `reset`

_KEPT_BYTES = 16 * 2**20
_BYTES_BESIDE_A_PART = 450  # its ids, its tuples and its entry in the table
_SENT_BYTES = 256 * 1024
_WOKEN_AT_ONCE = 20
_PAUSE_SECONDS = 0.002  # before a read, for each that many subscribers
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
        self._waiting: dict[tuple[str, str], list[asyncio.Future[Part | None]]] = {}
        self._reads: set[asyncio.Task[None]] = set()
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
        if place not in self._waiting:
            self._waiting[place] = []
            self._reads.add(read := asyncio.create_task(self._read_for_all(place)))
            read.add_done_callback(self._reads.discard)
        waiter: asyncio.Future[Part | None] = asyncio.get_running_loop().create_future()
        self._waiting[place].append(waiter)
        return await waiter

    async def _read_for_all(self, place: tuple[str, str]) -> None:
        """Wake the subscribers a few at a time, so that no request waits for all their sends."""
        try:
            part: Part | Exception | None = await self._read(place)
        except Exception as error:
            part = error
        for count, waiter in enumerate(self._waiting.pop(place), 1):
            if waiter.done():  # its subscriber has gone
                continue
            if isinstance(part, Exception):
                waiter.set_exception(part)
            else:
                waiter.set_result(part)
            if count % _WOKEN_AT_ONCE == 0:
                await asyncio.sleep(0)

    async def _read(self, place: tuple[str, str]) -> Part | None:
        # Many subscribers get fewer, larger sends.
        await asyncio.sleep(self.subscribers[place[0]] // _WOKEN_AT_ONCE * _PAUSE_SECONDS)
        part = await anyio.to_thread.run_sync(self._render, *place, limiter=self._threads)
        if part and part.text:
            self._kept[place] = part
            self._kept_bytes += len(part.text) + _BYTES_BESIDE_A_PART
            while self._kept_bytes > _KEPT_BYTES:
                self._kept_bytes -= (
                    len(self._kept.popitem(last=False)[1].text) + _BYTES_BESIDE_A_PART
                )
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
        for body in msgspec.structs.replace(group, lines=_escaped(group.lines)).bodies()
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
