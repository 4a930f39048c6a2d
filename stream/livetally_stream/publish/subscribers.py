"""Reads projects' events from Redis, and formats them as server-sent events for subscribers.

Each subscriber reads at its own pace, and subscribers at the same cursor share one read and the
same bytes. Each send is a system call, so the API pauses 1 ms between reads for each 25
subscribers, and so makes fewer and larger sends.
"""

import asyncio
from collections import Counter, OrderedDict
from typing import Any, NamedTuple, TypeAlias

import msgspec

from livetally_stream.store.queues.outbox import Entry
from livetally_stream.store.queues.outbox_reader import OutboxReader
from livetally_stream.store.server.async_connection import AsyncConnection

NO_CURSOR = "reset"  # as an event's id, it makes a subscriber that resumes from it get a `reset`

_KEPT_BYTES = 16 * 2**20
_BYTES_BESIDE_A_TEXT = 450  # its ids, its tuples and its entry in the table
_SENT_BYTES = 256 * 1024
_WOKEN_AT_ONCE = 25
_PAUSE_SECONDS = 0.001  # before a read, for each that many subscribers: about twice their sends
_EVENT = b"id: %s\nevent: %s\ndata: %s\n\n"

_Place: TypeAlias = tuple[str, str]  # a project, and the id of the last entry that was sent


class EventText(NamedTuple):
    """A run of events formatted as server-sent events, with the cursor that follows them."""

    text: bytes
    last_id: str


class EventFeeds:
    """Reads projects' events for subscribers, and caches the latest for those who are behind."""

    def __init__(self, connection: AsyncConnection) -> None:
        self._outbox = OutboxReader(connection)
        self.subscribers: Counter[str] = Counter()  # by project
        self._waiting: dict[_Place, list[asyncio.Future[EventText | None]]] = {}
        self._reads: set[asyncio.Task[None]] = set()
        self._kept: OrderedDict[_Place, EventText] = OrderedDict()
        self._kept_bytes = 0

    async def rest_of(self, project: str, entry_id: str, sent: int | None) -> bytes | None:
        """Return the unsent events of one Redis stream entry, for a subscriber who is resuming.

        `sent` is how many of the entry's events were sent, or None for all. Returns None if the
        entry is no longer in Redis.
        """
        entry = await self._outbox.entry(project, entry_id)
        return entry and (b"" if sent is None else _events(entry, sent))

    async def following(self, project: str, entry_id: str) -> EventText | None:
        """Return the events after this Redis stream entry, waiting briefly if there are none yet.

        Returns None if some of the events that followed have been trimmed or lost.
        """
        place = project, entry_id
        if place in self._kept:  # a subscriber who is behind gets several texts in one send
            texts, size = [], 0
            while size < _SENT_BYTES and (kept := self._kept.get((project, entry_id))):
                texts.append(kept.text)
                size, entry_id = size + len(kept.text), kept.last_id
            return EventText(b"".join(texts), entry_id)
        if place not in self._waiting:
            self._waiting[place] = []
            self._reads.add(read := asyncio.create_task(self._read_for_all(place)))
            read.add_done_callback(self._reads.discard)
        waiter: asyncio.Future[EventText | None] = asyncio.Future()
        self._waiting[place].append(waiter)
        return await waiter

    async def aclose(self) -> None:
        for read in self._reads:
            read.cancel()
        await asyncio.gather(*self._reads, return_exceptions=True)

    async def _read_for_all(self, place: _Place) -> None:
        """Read the next events once, and give them to every subscriber waiting at this cursor.

        Subscribers are woken a few at a time, so that other requests need not wait for all the
        sends.
        """
        try:
            found: EventText | Exception | None = await self._read(place)
        except Exception as error:
            found = error
        for count, waiter in enumerate(self._waiting.pop(place), 1):
            if waiter.done():  # its subscriber has gone
                continue
            if isinstance(found, Exception):
                waiter.set_exception(found)
            else:
                waiter.set_result(found)
            if count % _WOKEN_AT_ONCE == 0:
                await asyncio.sleep(0)

    async def _read(self, place: _Place) -> EventText | None:
        project, entry_id = place
        # Many subscribers get fewer, larger sends, which leaves time for other requests.
        if pause := self.subscribers[project] // _WOKEN_AT_ONCE * _PAUSE_SECONDS:
            await asyncio.sleep(pause)
        if (entries := await self._outbox.following(project, entry_id)) is None:
            return None
        found = EventText(b"".join(map(_events, entries)), entries[-1].id if entries else entry_id)
        if found.text:
            self._kept[place] = found
            self._kept_bytes += len(found.text) + _BYTES_BESIDE_A_TEXT
            while self._kept_bytes > _KEPT_BYTES:
                _, oldest = self._kept.popitem(last=False)
                self._kept_bytes -= len(oldest.text) + _BYTES_BESIDE_A_TEXT
        return found


def event(kind: str, data: Any, cursor: str) -> bytes:
    return _EVENT % (cursor.encode(), kind.encode(), _escaped(msgspec.json.encode(data)))


def _events(entry: Entry, skip: int = 0) -> bytes:
    """Format a Redis stream entry's events as server-sent events, without the first `skip`.

    The last event's id is the entry's id. The others' are `<entry id>.<events sent so far>`.
    """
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
    """Escape the Unicode characters that some clients, such as Python's, take for line breaks."""
    for character in () if json.isascii() else "\x85\u2028\u2029":
        json = json.replace(character.encode(), b"\\u%04x" % ord(character))
    return json
