"""A third party's view of the broker: sending, reading, end offsets and the workers' group."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.speed.trial import check

PARTITIONS = 8  # the service's default
LIST_LENGTH = 500

Record = dict[str, Any]
Messages = list[tuple[bytes | None, bytes]]  # keys and bodies

_GROUP = "livetally"
_FLUSH_SECONDS = 600


def topic_of(project: str, holding: str = "annotations") -> str:
    return f"livetally.{project}.{holding}"


def in_lists(records: Iterable[Record]) -> Messages:
    """Encode records as unkeyed JSON lists."""
    remaining = iter(records)
    lists = iter(lambda: list(islice(remaining, LIST_LENGTH)), [])
    return [(None, msgspec.json.encode(part)) for part in lists]


def by_player(records: Iterable[Record]) -> Messages:
    """Encode records as JSON, one to a message, keyed by annotator."""
    return [(record["annotator"].encode(), msgspec.json.encode(record)) for record in records]


class Kafka:
    def __init__(self, address: str) -> None:
        self.address = address
        self._settings: dict[str, Any] = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self._settings)
        self._partitions: dict[str, list[int]] = {}
        self._producer = Producer(
            self._settings
            | {
                "message.max.bytes": 2**24,
                "queue.buffering.max.messages": 0,  # no limit
                "sticky.partitioning.linger.ms": 0,  # or a burst would land on one partition
            }
        )

    def connect(self, topic: str) -> None:
        """Have the producer find a topic now, so that no measure includes that."""
        self._producer.list_topics(topic, timeout=30)

    def send(self, topic: str, messages: Messages, partition: int = -1) -> None:
        """Send messages, and wait until the broker has them. By default their keys place them."""
        for key, body in messages:
            self._producer.produce(topic, body, key, partition)
        check(not self._producer.flush(_FLUSH_SECONDS), "Kafka did not take every message")

    def partitions(self, topic: str) -> list[int]:
        """Return a topic's partitions. A project of comparisons has fewer than the others."""
        if not self._partitions.get(topic):
            found = self.admin.list_topics(topic, timeout=30).topics[topic]
            self._partitions[topic] = [*found.partitions]
        return self._partitions[topic]

    def ends(self, topic: str) -> dict[int, int]:
        """Return each partition's end offset."""
        latest = OffsetSpec.latest()
        wanted = {TopicPartition(topic, at): latest for at in self.partitions(topic)}
        found = self.admin.list_offsets(wanted)
        return {place.partition: end.result().offset for place, end in found.items()}

    def read(self, topic: str, quiet_seconds: float = 60) -> Iterator[list[Message]]:
        """Yield a topic's messages from its start, in batches, until it has long been quiet."""
        settings = {"group.id": "benchmark", "enable.auto.commit": False}
        prompt = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 50}
        with closing(Consumer(self._settings | settings | prompt)) as consumer:
            consumer.assign(
                [TopicPartition(topic, at, OFFSET_BEGINNING) for at in self.partitions(topic)]
            )
            heard = time.monotonic()
            while time.monotonic() - heard < quiet_seconds:
                if batch := consumer.consume(2000, 0.01):
                    yield batch
                    heard = time.monotonic()

    def holdings(self, topics: set[str]) -> list[int]:
        """Count the partitions of these topics that each worker holds; none during a rebalance."""
        try:
            group = self.admin.describe_consumer_groups([_GROUP])[_GROUP].result()
        except KafkaException:  # the group has no coordinator yet
            return []
        return [
            sum(place.topic in topics for place in member.assignment.topic_partitions)
            for member in group.members
            if group.state == ConsumerGroupState.STABLE
        ]
