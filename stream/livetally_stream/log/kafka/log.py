"""The log on Kafka. aiokafka runs on a thread of its own, behind plain blocking calls."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.group import LeaveGroupRequest

from livetally_stream.config import Config
from livetally_stream.errors import RefusedError, StorageError, TooLargeError, UnavailableError
from livetally_stream.log.base import (
    CONTROL_TOPIC,
    READ_BYTES,
    Log,
    Message,
    NewMessage,
    Positions,
    Slice,
    project_of,
)
from livetally_stream.log.kafka.batches import HEADERS, Batch, abridged, batched
from livetally_stream.log.kafka.cluster import Cluster
from livetally_stream.log.kafka.fetching import stop_consumer
from livetally_stream.log.kafka.guiding import guide
from livetally_stream.log.kafka.identities import Identities
from livetally_stream.log.kafka.login import refusal
from livetally_stream.log.kafka.loop_thread import LoopThread
from livetally_stream.log.kafka.producer import has_crashed, new_producer
from livetally_stream.log.kafka.provisioning import Provisioning
from livetally_stream.log.kafka.security import client_security
from livetally_stream.log.kafka.topic_settings import ORDINARY_BYTES, topics_of
from livetally_stream.log.kafka.topics import Topics
from livetally_stream.log.kafka.view import Layout

logger = logging.getLogger(__name__)

T = TypeVar("T")

METADATA_AGE_MS = 30_000  # how soon added partitions are noticed, at the latest

_TIMEOUT = 20.0  # some calls are retried forever while no broker answers
_CLOSE_SECONDS = 5.0
_CHECK_SECONDS = 2.0  # how often an append first checks its topic
_READ_WAIT_MS = 1000
_FRAMING_BYTES = 16 * 1024  # more than a message's key and headers take
_LARGE_BYTES = ORDINARY_BYTES - _FRAMING_BYTES  # a body that some brokers might refuse


def fetch_error(error: Exception, partition: TopicPartition, offset: int) -> Exception:
    """Translate aiokafka's error in reading a partition from this offset."""
    place = f"{partition.topic}, partition {partition.partition},"
    if isinstance(error, errors.OffsetOutOfRangeError):
        return StorageError(
            f"{place} does not have offset {offset}: "
            "Kafka has deleted messages that livetally needs; restore the topic"
        )
    return UnavailableError(f"{place} cannot be read at offset {offset}: {error!r}")


class KafkaLog(Log):
    has_output_topics = True

    def __init__(self, config: Config) -> None:
        self._servers, self._partitions = config.kafka or "", config.partitions
        self._login: dict[str, Any] = {"client_id": "livetally", **client_security(config)}
        self.cluster = Cluster(self._servers, self._login)
        self._topics = Topics(self.cluster)
        self._provisioning = Provisioning(self.cluster, self._topics, config.replication)
        self._checked: dict[str, float] = {}  # when each topic was
        self._mistimed: set[str] = set()  # the topics whose timestamps have been reported
        self._sending_large = threading.Lock()  # two in one request would pass a broker's limit
        self._clients = AsyncExitStack()
        with ExitStack() as stack:
            self._loop = stack.enter_context(closing(LoopThread("kafka")))
            stack.callback(lambda: self._loop.call(self._disconnect()))
            try:
                self._call(self.cluster.describe, [])
            except UnavailableError as error:  # a refused login looks the same as no broker
                advice = "check the address, and the options for TLS and SASL"
                if cause := self._call(refusal, self._login | {"bootstrap_servers": config.kafka}):
                    raise RefusedError(f"Kafka refused the login: {cause}; {advice}") from None
                raise UnavailableError(f"{error}; {advice}") from None
            self._call(self._connect)
            self._stack = stack.pop_all()

    def create_project(self, project: str, partitions: int | None = None) -> None:
        self._call(self._provisioning.create_project, project, partitions or self._partitions)

    def mend_project(self, project: str) -> None:
        self._call(self._provisioning.mend_project, project)

    def mend(self, topic: str) -> int:
        """Put a topic's settings right. Returns the size of the largest message that it takes."""
        return self._call(self._mend, topic)

    def identities(self, project: str) -> dict[str, str]:
        layouts = self._call(self.cluster.describe, topics_of(project)).layouts
        return {topic: self._identities.of(layout) for topic, layout in layouts.items()}

    def pin(self, topic: str, identity: str) -> None:
        self._checked.pop(topic, None)
        self.cluster.layouts.pop(topic, None)
        self._identities.pin(topic, identity)

    def check_not_replaced(self, topic: str) -> None:
        """Raise StorageError if the topic was another one when it was last described."""
        if layout := self.cluster.layouts.get(topic):
            self._identities.check(topic, layout)

    def grow(self, topic: str, partitions: int) -> None:
        self._call(self._topics.grow, topic, partitions)

    def project_ends(self, project: str) -> dict[str, Positions]:
        found = {topic: self._call(self.cluster.ends, topic) for topic in topics_of(project)}
        return {topic: it[1] if it else {} for topic, it in found.items()}

    def erase(self, topic: str, ends: Positions) -> None:
        """Empty the topic, but keep it: clients that know a topic are confused by a new one."""
        self._call(self._topics.erase, topic, ends)

    def partition_count(self, topic: str) -> int:
        layout = self.cluster.layouts.get(topic) or self._call(self.cluster.layout, topic)
        return len(layout.partitions) if layout else 1

    def append(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        largest = max((len(message.body) for message in messages), default=0)
        if largest > _LARGE_BYTES and largest + _FRAMING_BYTES > (limit := self.mend(topic)):
            raise TooLargeError(
                f"a record takes {largest:,} bytes, and Kafka allows {topic} only {limit:,}"
            )
        sent = self._call(self._send, topic, messages)
        return {receipt.partition: receipt.offset + 1 for receipt in sent}

    def publish(
        self, messages: Mapping[str, Sequence[tuple[bytes, bytes]]]
    ) -> dict[tuple[str, int], int]:
        batches, ends = list[Batch](), dict[tuple[str, int], int]()
        for topic, own in messages.items():
            start = 0
            for at in [at for at, (_, body) in enumerate(own) if len(body) > _LARGE_BYTES]:
                ends |= self._call(self._send_batches, self._batched(topic, own[start:at]))
                ends |= self._publish_large(topic, *own[at])
                start = at + 1
            batches += self._batched(topic, own[start:])
        return ends | self._call(self._send_batches, batches)

    def remove_member(self, group: str, member: str) -> bool:
        """Take a member out of a consumer group. Returns whether it was in it."""
        return self._call(self._remove_member, group, member)

    def ends(self, topic: str) -> Positions:
        layout, ends = self._call(self.cluster.ends, topic) or (None, {})
        self._identities.check(topic, layout)
        return ends

    def read(self, topic: str, partition: int, start: int) -> Slice:
        return self._call(self._read, TopicPartition(topic, partition), start)

    def guide(self, client: Any) -> None:
        """Have an aiokafka client, on any event loop, take its metadata from this log."""
        guide(client, self.cluster, self._loop.loop)

    def messages_of(self, topic: str, records: Sequence[Any]) -> list[Message]:
        """Turn the records that aiokafka fetched from a topic into messages."""
        self._check_timestamps(topic, records)
        return [Message(it.offset, it.timestamp, it.value, it.headers) for it in records]

    def _check_timestamps(self, topic: str, records: Iterable[Any]) -> None:
        """Warn, once for each topic, of annotations that the broker did not timestamp."""
        if topic in self._mistimed or not project_of(topic):
            return
        if first := next((it for it in records if not it.timestamp_type), None):
            self._mistimed.add(topic)
            logger.warning(
                "%s, partition %d, offset %d, has its producer's timestamp, as may others: it was "
                "written while the topic lacked LogAppendTime. Such messages are counted, but "
                "their producers' clocks decide which revision stands and which classes apply",
                *(topic, first.partition, first.offset),
            )

    def close(self) -> None:
        self._stack.close()

    def _call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        async def bounded() -> T:
            async with asyncio.timeout(_TIMEOUT):
                return await function(*arguments)

        try:
            return self._loop.call(bounded())
        except (errors.KafkaError, OSError, CancelledError) as error:
            cause = str(error) or "no answer in time"
            raise UnavailableError(f"Kafka at {self._servers} failed: {cause}") from error

    def _batched(self, topic: str, messages: Sequence[tuple[bytes, bytes]]) -> list[Batch]:
        return batched(topic, self.partition_count(topic), messages, self._producer.create_batch)

    def _publish_large(self, topic: str, key: bytes, state: bytes) -> dict[tuple[str, int], int]:
        """Publish a state whole if the broker takes it, and else without its large fields."""
        if len(state) + _FRAMING_BYTES <= self.mend(topic):
            try:
                with self._sending_large:
                    return self._call(self._send_batches, self._batched(topic, [(key, state)]))
            except UnavailableError as error:
                if not isinstance(error.__cause__, errors.MessageSizeTooLargeError):
                    raise
        logger.warning(
            "%s cannot take the %d bytes of %r, so it is abridged", topic, len(state), key
        )
        return self._call(self._send_batches, self._batched(topic, [(key, abridged(state))]))

    async def _connect(self) -> None:
        self._identities = Identities(await self._provisioning.open_control())
        self._producer = await self._start_producer()
        self._reader = AIOKafkaConsumer(
            **self._client_options(),
            isolation_level="read_committed",
            auto_offset_reset="none",
            max_partition_fetch_bytes=READ_BYTES,
            fetch_max_wait_ms=20,
        )
        self._reading, self._restarting = asyncio.Lock(), asyncio.Lock()
        self.guide(self._reader._client)
        self._clients.push_async_callback(stop_consumer, self._reader)
        await self._reader.start()

    async def _disconnect(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._clients.aclose()
        await self.cluster.close()

    def _client_options(self) -> dict[str, Any]:
        servers = self.cluster.answering
        return {**self._login, "bootstrap_servers": servers, "metadata_max_age_ms": METADATA_AGE_MS}

    async def _start_producer(self) -> Any:
        producer = new_producer(self._client_options())
        self.guide(producer.client)
        try:
            await producer.start()
        except BaseException:
            await producer.stop()
            raise
        self._clients.push_async_callback(producer.stop)
        return producer

    async def _mend(self, topic: str) -> int:
        return await self._topics.mend(topic, await self._layout(topic))

    async def _layout(self, topic: str) -> Layout:
        return self._identities.check(topic, await self.cluster.layout(topic))

    async def _producer_for(self, partitions: Iterable[tuple[str, int]]) -> Any:
        """Return a producer that works, and that knows these partitions."""
        async with self._restarting:
            if has_crashed(self._producer):
                await self._producer.client.close()
                self._producer = await self._start_producer()
        client = self._producer.client
        for topic, index in partitions:
            while index not in (client.cluster.partitions_for_topic(topic) or ()):
                if index not in (await self._layout(topic)).partitions:
                    raise errors.UnknownTopicOrPartitionError(f"{topic}, partition {index}")
                client.add_topic(topic)
                await client.force_metadata_update()
        return self._producer

    async def _send(self, topic: str, messages: Sequence[NewMessage]) -> list[Any]:
        if time.monotonic() - self._checked.get(topic, -math.inf) > _CHECK_SECONDS:
            # A wrong setting must not stop a revocation.
            await (self._layout if topic == CONTROL_TOPIC else self._mend)(topic)
            self._checked[topic] = time.monotonic()
        producer = await self._producer_for((topic, it.partition) for it in messages)
        sending = [
            await producer.send(topic, body, None, partition, headers=[*HEADERS, *headers])
            for partition, body, headers in messages
        ]
        # Shielded, since a timeout here would otherwise cancel futures that the producer owns.
        return await asyncio.shield(asyncio.gather(*sending))

    async def _send_batches(self, batches: Sequence[Batch]) -> dict[tuple[str, int], int]:
        send = (await self._producer_for((topic, at) for topic, at, _ in batches)).send_batch
        sending = [await send(records, topic, partition=at) for topic, at, records in batches]
        receipts = await asyncio.shield(asyncio.gather(*sending))
        return {
            (topic, at): receipt.offset + records.record_count()
            for (topic, at, records), receipt in zip(batches, receipts, strict=True)
        }

    async def _remove_member(self, group: str, member: str) -> bool:
        coordinator = await self._reader._client.coordinator_lookup(CoordinationType.GROUP, group)
        answer = await self.cluster.ask([coordinator], LeaveGroupRequest(group, member))
        return not answer.error_code

    async def _read(self, tp: TopicPartition, start: int) -> Slice:
        async with self._reading:
            reader = self._reader
            if tp not in reader.assignment():
                reader.assign([tp])
            reader.seek(tp, start)
            reader.resume(tp)
            try:
                records = (await reader.getmany(timeout_ms=_READ_WAIT_MS)).get(tp, [])
                end = await reader.position(tp)  # past any transaction markers
            except errors.OffsetOutOfRangeError as error:
                raise fetch_error(error, tp, start) from None
            finally:
                reader.pause(tp)
        return Slice(tp.partition, start, end, self.messages_of(tp.topic, records))
