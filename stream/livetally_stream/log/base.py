"""The interface that the Kafka and SQLite logs share, and the types of their messages.

The topic `livetally.control` holds the entries in control/entries.py. A project's topics are
`livetally.<project>.<holding>`, and hold its records, decisions and states. A message may have
these headers:

- `livetally-format`: the message's format, which is 1 if the header is missing. A message in a
  newer format is rejected.
- `livetally-settings`: the log time of the settings by which the API checked the records. The
  message's own time would not do, since brokers' clocks may differ. See ingest/headers.py.
- `livetally-parsed`: a hash of the body, keyed by the uid of the entry that created the project. It
  spares the worker parsing the values again. See ingest/headers.py.
- `livetally-with`: the partitions and sizes of a small append's messages, so that a worker counts
  them together. See kafka/siblings.py.
- `livetally-copy`: marks a compaction's copies of records and of control entries, and the empty
  markers from `Log.seal`. On a copy it has the id of the compaction's attempt, and in the control
  topic also the original's offset and time. See control/copies.py.
- `livetally-stamps`: on a compaction's copy, the packed stamps of the original records.
- `livetally-moved`: in SQLite only, one for each time that the message was dated back. See
  sqlite/clock.py.
"""

import threading
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.threads import run_reserved

CONTROL_TOPIC = "livetally.control"
READ_BYTES = 512 * 1024
"""About how much one read of a partition returns."""

Positions: TypeAlias = Mapping[int, int]
"""For each partition, the offset of the next message. A missing partition is at 0."""


Headers: TypeAlias = Sequence[tuple[str, bytes | None]]

MESSAGE_FORMAT = 1
FORMAT_HEADER = "livetally-format"  # a message without it is in format 1
COPY_HEADER = "livetally-copy"  # on all that a compaction writes, which repeats earlier messages


def topic_of(project: str, holding: str = "annotations") -> str:
    return f"livetally.{project}.{holding}"


def project_of(topic: str) -> str | None:
    """Return the project whose annotations a topic holds, if it is such a topic."""
    project = topic.removeprefix("livetally.").removesuffix(".annotations")
    return project if topic == topic_of(project) else None


def lag(positions: Positions, ends: Positions) -> int:
    return sum(max(end - positions.get(partition, 0), 0) for partition, end in ends.items())


_READS = 10  # at one place in a scan; a busy broker may take longer than one read waits


class Move(NamedTuple):
    """A correction of the times that a fast clock gave to messages, which keeps their order.

    Each time in `old` maps to the time at the same place in `new`, and the times between two of
    them map in proportion. Earlier times stay as they are. `written` is the time that the message
    carrying this correction had before it. All times are in milliseconds.
    """

    written: int  # the message's time before the move
    old: list[int]
    new: list[int]

    def applied(self, microseconds: int) -> int:
        """Return the corrected value of a time, both in microseconds."""
        if microseconds <= 1000 * self.old[0]:
            return microseconds
        after = min(bisect_left(self.old, microseconds / 1000), len(self.old) - 1)
        (start, end), (low, high) = (it[after - 1 : after + 1] for it in (self.old, self.new))
        return 1000 * low + (microseconds - 1000 * start) * (high - low) // (end - start)


class Message(NamedTuple):
    offset: int
    timestamp: int  # milliseconds, by the log's clock
    value: bytes | None
    headers: Headers = ()
    moves: Sequence[Move] = ()  # already applied to `timestamp`; its records' times need them too

    @property
    def is_seal(self) -> bool:
        """Whether this is an empty marker that `Log.seal` wrote, which readers skip."""
        return not self.value and COPY_HEADER in dict(self.headers)


class TopicPartition(NamedTuple):
    topic: str
    partition: int


Ends: TypeAlias = Mapping[TopicPartition, int]
"""The positions of several topics' partitions. A missing partition is at 0."""


Batches: TypeAlias = Mapping[TopicPartition, Sequence[tuple[bytes, bytes]]]
"""The keys and bodies to publish to each partition."""


class Release(NamedTuple):
    """A point in a project's log, which identifies one version of its data.

    It has the positions of the project's settings, records and decisions.
    """

    revision: int
    annotations: Positions
    decisions: Positions

    def __str__(self) -> str:
        partitions = range(max([0, *self.annotations, *self.decisions]) + 1)
        topics = self.annotations, self.decisions
        lists = ("-".join(str(it.get(at, 0)) for at in partitions) for it in topics)
        return ".".join([f"r{self.revision}", *lists])


class NewMessage(NamedTuple):
    partition: int
    body: bytes
    headers: Headers = ()


class Slice(NamedTuple):
    """Every message of one partition from `start` up to `end`. Offsets may have gaps."""

    partition: int
    start: int
    end: int
    messages: Sequence[Message]


class Log(ABC):
    """The durable, ordered topics that are the service's source of truth, on Kafka or SQLite.

    A log is thread-safe. Its methods raise UnavailableError or StorageError.
    """

    has_output_topics: bool  # for states and rejections; every log has one for decisions
    may_date_again = False  # whether it may move its stored messages' times back
    stopping: threading.Event | None = None  # once it is set, no call waits long for a server

    @abstractmethod
    def create_project(self, project: str, partitions: int | None = None) -> None:
        """Make the project's topics, if they are not there yet."""

    def identities(self, project: str) -> dict[str, str]:
        """Return the unique id of each of the project's topics, or {} if this log has no such ids.

        The id changes if a topic is deleted and created again under the same name.
        """
        return {}

    def pin(self, topic: str, identity: str) -> None:  # noqa: B027
        """Refuse to use the topic from now on if its unique id is not `identity`. "" allows any."""

    @abstractmethod
    def grow(self, topic: str, partitions: int) -> None:
        """Add partitions to a topic until it has this many."""

    @abstractmethod
    def project_ends(self, project: str) -> dict[str, Positions]:
        """Return the end offsets of each of the project's topics, by topic and partition."""

    @abstractmethod
    def seal(self, topics: Sequence[str]) -> dict[str, Positions]:
        """Append an empty message that starts a new segment in each partition of these topics.

        Returns the topics' new ends. Erasing up to those ends then frees the bytes of everything
        that was logged before this call.
        """

    @abstractmethod
    def erase(self, topic: str, ends: Positions) -> None:
        """Delete a topic's messages before these positions. Later messages keep their offsets."""

    def purge(self) -> None:  # noqa: B027
        """Remove deleted messages' bytes from the log's files. Kafka does that by itself."""

    @abstractmethod
    def starts(self, topic: str) -> Positions:
        """Return the position of each partition's first message that has not been erased."""

    @abstractmethod
    def partition_count(self, topic: str) -> int:
        """Return the topic's number of partitions, which may be cached and out of date.

        `ends`, in contrast, always covers every partition.
        """

    @abstractmethod
    def append(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        """Durably add messages. Returns the positions just past them."""

    async def append_async(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        """Append from an event loop, without blocking it. Cancelling may not stop the append."""
        return await run_reserved("intake", self.append, topic, messages)

    @abstractmethod
    def publish(self, batches: Batches, ends: Ends) -> Ends:
        """Durably append messages, expecting each partition to end at `ends`. Returns new ends.

        Raises DisplacedError if the messages landed at other offsets, as when another process wrote
        first.
        """

    @abstractmethod
    def ends(self, topic: str) -> Positions: ...

    @abstractmethod
    def read(self, topic: str, partition: int, start: int) -> Slice:
        """Read the next messages. The slice is empty if there are none yet."""

    @abstractmethod
    def close(self) -> None: ...

    def check_writable(self) -> None:
        """Raise if an append is known to fail, or would not be durable. Health checks call this."""
        return

    def messages(self, topic: str, starts: Positions, ends: Positions) -> Iterator[Message]:
        """Yield a topic's messages from `starts` up to `ends`, without `seal`'s empty messages."""
        for read in self.scan(topic, starts, ends):
            yield from (message for message in read.messages if not message.is_seal)

    def check_starts(self, topic: str, starts: Positions) -> None:
        """Raise StorageError unless the topic can still be replayed from these positions."""
        for partition, end in self.ends(topic).items():
            if end > (start := starts.get(partition, 0)):
                self.read(topic, partition, start)

    def scan(self, topic: str, starts: Positions, ends: Positions) -> Iterator[Slice]:
        """Yield everything between two positions, a slice from each partition in turn."""
        at = {partition: starts.get(partition, 0) for partition in ends}
        while behind := [partition for partition in at if at[partition] < ends[partition]]:
            for partition in behind:
                tries = (self.read(topic, partition, at[partition]) for _ in range(_READS))
                if (read := next((it for it in tries if it.end > it.start), None)) is None:
                    raise UnavailableError(
                        f"{topic}, partition {partition}, cannot be read past offset "
                        f"{at[partition]} yet; it ends at {ends[partition]}"
                    )
                at[partition] = min(read.end, ends[partition])
                within = [message for message in read.messages if message.offset < at[partition]]
                yield Slice(partition, read.start, at[partition], within)
