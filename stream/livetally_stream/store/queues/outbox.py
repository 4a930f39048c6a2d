"""The transactional outbox: a Redis stream of events, written in the commits that cause them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Self

import msgspec

from livetally_stream.store.checkpoint import bytes_up_to
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server import lease
from livetally_stream.store.server.connection import Connection

OUTBOX_BYTES = 32 * 2**20
"""How far back a subscriber can resume. What the relay has not yet published is never trimmed."""

_ENTRY_BYTES = 256 * 1024
_RELAYED_BYTES = 4 * 2**20

_encode_lines = msgspec.json.Encoder().encode_lines


class Events(msgspec.Struct, array_like=True):
    """Events of one type. Their JSON is made once, and goes unchanged to Kafka and subscribers."""

    type: str
    keys: list[str]  # for Kafka
    lines: bytes  # JSON Lines

    @classmethod
    def of(cls, type: str, keys: list[str], data: Iterable[object]) -> Self:
        return cls(type, keys, _encode_lines(data))

    def bodies(self) -> list[bytes]:
        return self.lines.split(b"\n")[:-1]

    def pieces(self, most_bytes: int) -> Iterator[Self]:
        """Cut the events into groups. Each group ends with the event that passes this size."""
        start = first = 0
        while 0 < (end := self.lines.find(b"\n", start + most_bytes) + 1) < len(self.lines):
            last = first + self.lines.count(b"\n", start, end)
            yield type(self)(self.type, self.keys[first:last], self.lines[start:end])
            start, first = end, last
        yield type(self)(self.type, self.keys[first:], self.lines[start:])


class Entry(NamedTuple):
    id: str
    after: str  # the id of the entry before it
    events: list[Events]


_decode_events = msgspec.msgpack.Decoder(list[Events]).decode


def announce(commit: Commit, keys: ProjectKeys, groups: Iterable[Events]) -> None:
    """Add events to a commit, in entries of a moderate size, since a subscriber holds a few."""
    entries: list[list[Events]] = []
    size = _ENTRY_BYTES
    for events in (piece for it in groups if it.keys for piece in it.pieces(_ENTRY_BYTES)):
        if size >= _ENTRY_BYTES:
            entries.append([])
            size = 0
        entries[-1].append(events)
        size += len(events.lines)
    for entry in entries:
        commit.add("announce", keys.outbox, (packed(entry), nonce(), OUTBOX_BYTES))


def decode_entries(entries: Sequence[tuple[bytes, dict[bytes, bytes]]]) -> list[Entry]:
    return [
        Entry(
            id.decode(),
            it[b"after"].decode(),
            _decode_events(it[b"events"]) if b"events" in it else [],
        )
        for id, it in entries
    ]


def _read_after(connection: Connection, key: str, entry_id: str, size: int) -> list[Entry]:
    """Read the entries that follow this one and end within `size` bytes of it."""
    return decode_entries(
        connection.redis.xrange(key, f"({entry_id}", bytes_up_to(entry_id) + size)
    )


class Published(NamedTuple):
    """How many messages a project's output topics have had, as counted in an epoch."""

    epoch: int
    messages: int
    is_sure: bool = True  # not after a new epoch, or an attempt that may have been cut short


class RelayCursor:
    """How far the outbox has been published to Kafka."""

    def __init__(self, connection: Connection, project: str) -> None:
        self._connection, self._keys = connection, ProjectKeys.of(project)

    def hold(self) -> AbstractContextManager[str | None]:
        return lease.hold(self._connection, self._keys.relay_lease)

    def is_behind(self) -> bool:
        head, cursor = self._connection.fields(self._keys.checkpoint, ["outbox_head", "relayed"])
        return head != cursor

    def unpublished(self, token: str) -> list[Entry]:
        """Read the next entries. There are none once the lease is lost."""
        connection, keys = self._connection, self._keys
        cursor, holder = connection.each(
            [("HGET", keys.checkpoint, "relayed"), ("GET", keys.relay_lease)]
        )
        if cursor is None or holder != token.encode():
            return []
        return _read_after(
            connection, keys.outbox, cursor.decode(), _RELAYED_BYTES
        ) or decode_entries(connection.redis.xrange(keys.outbox, b"(" + cursor, count=1))

    def begin(self, token: str) -> Published | None:
        """Note an attempt to publish. Returns None if the lease is lost."""
        keys = [self._keys.checkpoint, self._keys.relay_lease]
        if not (reply := self._connection.run("relaying", keys, [token])):
            return None
        return Published(int(reply[0]), int(reply[1]), bool(reply[2]))

    def advance(self, token: str, entries: Sequence[Entry], published: Published) -> None:
        """Move the cursor past these entries. See relayed.lua."""
        keys, move = (
            [self._keys.checkpoint, self._keys.relay_lease],
            [entries[0].after, entries[-1].id],
        )
        self._connection.run("relayed", keys, [token, *move, published.epoch, published.messages])

    def published_messages(self) -> int | None:
        """Return how many messages the output topics should have had, or None if it is unsure."""
        names = ["epoch", "counted_in", "published"]
        epoch, counted_in, count = self._connection.fields(self._keys.checkpoint, names)
        return int(count) if count and counted_in == epoch else None
