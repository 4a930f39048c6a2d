"""What a log must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from livetally_stream.errors import UnavailableError

CONTROL_TOPIC = "livetally.control"
BATCH_BYTES = 512 * 1024
"""About how much of the log goes into one micro-batch: some 11,000 labels."""

Positions: TypeAlias = Mapping[int, int]
"""For each partition, the offset of the next message. A missing partition is at 0."""


Headers: TypeAlias = Sequence[tuple[str, bytes | None]]

MESSAGE_FORMAT = 1
FORMAT_HEADER = "livetally-format"  # a message without it is in format 1
SETTINGS_HEADER = "livetally-settings"  # the log time of the settings that the API checked it by


def topic_of(project: str, holding: str = "annotations") -> str:
    return f"livetally.{project}.{holding}"


def lag(positions: Positions, ends: Positions) -> int:
    return sum(max(end - positions.get(partition, 0), 0) for partition, end in ends.items())


class Message(NamedTuple):
    offset: int
    timestamp: int  # milliseconds, by the log's clock
    value: bytes | None
    headers: Headers = ()


class Slice(NamedTuple):
    """Every message of one partition from `start` up to `end`. Offsets may have gaps."""

    partition: int
    start: int
    end: int
    messages: Sequence[Message]


def cut(slices: Sequence[Slice], most_bytes: int) -> list[Slice]:
    """The slices' beginnings, up to the message that passes this size."""
    kept: list[Slice] = []
    for whole in slices:
        for count, message in enumerate(whole.messages, 1):
            most_bytes -= len(message.value or b"")
            if most_bytes < 0 and count < len(whole.messages):
                return [
                    *kept,
                    whole._replace(end=message.offset + 1, messages=whole.messages[:count]),
                ]
        kept.append(whole)
        if most_bytes < 0:
            break
    return kept


class Log(ABC):
    """Safe to share between threads. Failures surface as UnavailableError or StorageError."""

    has_output_topics: bool

    @abstractmethod
    def create_project(self, project: str) -> None:
        """Make the project's topics, if they are not there yet."""

    @abstractmethod
    def project_ends(self, project: str) -> dict[str, Positions]:
        """The ends of each of the project's topics."""

    @abstractmethod
    def erase(self, topic: str, ends: Positions) -> None:
        """Remove the messages before these positions. Later ones keep theirs."""

    @abstractmethod
    def partition_count(self, topic: str) -> int: ...

    @abstractmethod
    def append(
        self, topic: str, messages: Sequence[tuple[int, bytes]], checked: int = 0
    ) -> Positions:
        """Durably add (partition, body) pairs. Returns the positions just past them.

        `checked` is the log time of the settings that they were checked by.
        """

    @abstractmethod
    def ends(self, topic: str) -> Positions: ...

    @abstractmethod
    def read(self, topic: str, partition: int, start: int) -> Slice:
        """About a micro-batch of messages. The slice is empty if there are none yet."""

    @abstractmethod
    def close(self) -> None: ...

    def scan(self, topic: str, starts: Positions, ends: Positions) -> Iterator[Slice]:
        """Everything between two positions, a slice from each partition in turn."""
        at = {partition: starts.get(partition, 0) for partition in ends}
        while behind := [partition for partition in at if at[partition] < ends[partition]]:
            for partition in behind:
                read = self.read(topic, partition, at[partition])
                if read.end == read.start:
                    raise UnavailableError(
                        f"{topic}, partition {partition}, cannot be read past offset {read.start} "
                        f"yet; it ends at {ends[partition]}"
                    )
                at[partition] = min(read.end, ends[partition])
                within = [message for message in read.messages if message.offset < at[partition]]
                yield Slice(partition, read.start, at[partition], within)
