"""The transactional outbox: a Redis stream of events, written in the commits that cause them.

An event's JSON is made once, and is not decoded on its way to subscribers or Kafka. An item's
record keeps the same numbers as msgpack, which takes about a third of the room.

An entry's id is `<bytes so far>-<random number>`. The first half lets a commit trim the stream by
size, though never past what the relay has yet to publish to Kafka. The second half ensures that a
cursor lost in a Redis rollback is never valid again. Each entry also names the entry before it, so
a reader knows when it has missed one.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec

from livetally_stream.log.base import Ends, TopicPartition
from livetally_stream.store.checkpoint import bytes_up_to
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.keys import ProjectKeys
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
        """Split the events into groups of about `most_bytes`.

        A group may exceed it by one event.
        """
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
    """Add commands to `commit` that append these events to the project's outbox stream.

    Events are packed into entries of about 256 KiB, since a subscriber holds a few in memory.
    """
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


class OutputEnds(NamedTuple):
    """The end offsets of a project's Kafka output topics just after events were published.

    `epoch` is the project's epoch then: a number that rises when all states must be sent again.
    """

    epoch: int
    positions: Ends


class Publication(NamedTuple):
    """A run of entries of the Redis event stream that has been published to Kafka.

    It starts just past the entry id `after`, and ends with `last`.
    """

    after: str
    last: str
    ends: OutputEnds


class Pending(NamedTuple):
    """The next entries of a project's Redis event stream that are to be published to Kafka.

    `epoch` is the project's epoch when they were read: a number that rises when all states must be
    sent again.
    """

    cursor: str
    epoch: int
    recorded: OutputEnds  # of the publication that ended at the cursor
    entries: list[Entry]

    @property
    def is_full(self) -> bool:
        """Whether the entries took over half of a read's limit, so more are probably waiting."""
        last = self.entries[-1].id if self.entries else self.cursor
        return 2 * (bytes_up_to(last) - bytes_up_to(self.cursor)) > _RELAYED_BYTES


_decode_ends = msgspec.msgpack.Decoder(tuple[int, dict[TopicPartition, int]]).decode


class RelayCursor:
    """Reads and moves the mark in Redis of how far a project's events are published to Kafka."""

    def __init__(self, connection: Connection, project: str) -> None:
        keys = ProjectKeys.of(project)
        self._connection, self._keys = connection, [keys.checkpoint, keys.outbox, keys.output_ends]

    def advance(self, published: Publication | None) -> Pending | None:
        """Record what was just `published` to Kafka, if anything, and read the next entries.

        The cursor moves only if the publication began at the cursor. Returns None if Redis does not
        have the project. See lua/relay.lua.
        """
        move = (published.after, published.last, packed(published.ends)) if published else ()
        if not (reply := self._connection.run("relay", self._keys, [_RELAYED_BYTES, *move])):
            return None
        cursor, epoch, ends, found = reply
        recorded = OutputEnds(*_decode_ends(ends)) if ends else OutputEnds(0, {})
        entries = [(id, dict(zip(it[::2], it[1::2], strict=True))) for id, it in found]
        return Pending(cursor.decode(), int(epoch), recorded, decode_entries(entries))
