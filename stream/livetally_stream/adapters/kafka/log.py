"""The log on Kafka. aiokafka runs on a thread of its own, behind plain blocking calls."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.partitioner import DefaultPartitioner
from anyio.from_thread import start_blocking_portal

from livetally_stream.adapters.kafka.security import client_security
from livetally_stream.adapters.kafka.topics import LARGEST_STATE, Topics, topics_of
from livetally_stream.adapters.log import (
    BATCH_BYTES,
    FORMAT_HEADER,
    MESSAGE_FORMAT,
    SETTINGS_HEADER,
    Headers,
    Log,
    Message,
    Positions,
    Slice,
)
from livetally_stream.config import Config
from livetally_stream.errors import StorageError, UnavailableError

T = TypeVar("T")

_TIMEOUT = 20.0  # aiokafka retries some calls forever while no broker answers
_READ_WAIT_MS = 1000
_PUBLISHED_AT_ONCE = 10_000
_METADATA_AGE_MS = 10_000  # how soon added partitions are noticed

_HEADERS = [(FORMAT_HEADER, b"%d" % MESSAGE_FORMAT)]


class KafkaLog(Log):
    has_output_topics = True

    def __init__(self, config: Config) -> None:
        self._servers, self._partitions = config.kafka, config.partitions
        self._login: dict[str, Any] = {"bootstrap_servers": config.kafka, "client_id": "livetally"}
        self._login |= client_security(config)
        self._topics = Topics(self._login, config.replication)
        self._clients = AsyncExitStack()
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.callback(self._portal.call, self._clients.aclose)
            try:
                self._call(self._connect)
            except UnavailableError as error:  # a refused login looks the same as no broker
                advice = "check the address, and the options for TLS and SASL"
                raise UnavailableError(f"{error}; {advice}") from None
            self._stack = stack.pop_all()

    def create_project(self, project: str) -> None:
        self._call(self._topics.create, topics_of(project), self._partitions)

    def project_ends(self, project: str) -> dict[str, Positions]:
        return {topic: self.ends(topic) for topic in topics_of(project)}

    def erase(self, topic: str, ends: Positions) -> None:
        """The topic stays, since clients that know a topic are confused by its rebirth."""
        self._call(self._topics.erase, topic, ends)

    def partition_count(self, topic: str) -> int:
        known = self._producer.client.cluster.partitions_for_topic(topic)
        return len(known or self._call(self._producer.partitions_for, topic))

    def append(
        self, topic: str, messages: Sequence[tuple[int, bytes]], checked: int = 0
    ) -> Positions:
        headers = [*_HEADERS, (SETTINGS_HEADER, b"%d" % checked)] if checked else _HEADERS
        sent = self._call(self._send, [(topic, it, None, part) for part, it in messages], headers)
        return {receipt.partition: receipt.offset + 1 for receipt in sent}

    def publish(self, topic: str, messages: Sequence[tuple[bytes, bytes]]) -> None:
        """Durably send (key, body) pairs, in parts that each fit in the timeout."""
        for start in range(0, len(messages), _PUBLISHED_AT_ONCE):
            self._call(self._publish, topic, messages[start : start + _PUBLISHED_AT_ONCE])

    def ends(self, topic: str) -> Positions:
        partitions = [TopicPartition(topic, p) for p in range(self.partition_count(topic))]
        ends = self._call(self._prober.end_offsets, partitions)
        return {tp.partition: end for tp, end in ends.items()}

    def read(self, topic: str, partition: int, start: int) -> Slice:
        return self._call(self._read, TopicPartition(topic, partition), start)

    def close(self) -> None:
        self._stack.close()

    def _call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        async def bounded() -> T:
            return await asyncio.wait_for(function(*arguments), _TIMEOUT)

        try:
            return self._portal.call(bounded)
        except (errors.KafkaError, OSError) as error:
            cause = str(error) or "no answer in time"
            raise UnavailableError(f"Kafka at {self._servers} failed: {cause}") from error

    async def _connect(self) -> None:
        shared = self._login | {"metadata_max_age_ms": _METADATA_AGE_MS}
        await self._topics.create_control()
        self._producer = AIOKafkaProducer(
            **shared,
            acks="all",
            enable_idempotence=True,
            max_batch_size=BATCH_BYTES,
            max_request_size=LARGEST_STATE,
        )
        # Ends count open transactions too: what we acknowledged may lie behind one.
        self._prober = AIOKafkaConsumer(**shared)
        self._reader = AIOKafkaConsumer(
            **shared,
            isolation_level="read_committed",
            auto_offset_reset="none",
            max_partition_fetch_bytes=BATCH_BYTES,
            fetch_max_wait_ms=20,
        )
        self._reading = asyncio.Lock()
        for client in (self._producer, self._prober, self._reader):
            self._clients.push_async_callback(client.stop)
            await client.start()

    async def _send(self, messages: Sequence[tuple[Any, ...]], headers: Headers) -> list[Any]:
        sending = [await self._producer.send(*message, headers=headers) for message in messages]
        # Shielded, since a timeout here would otherwise cancel futures that the producer owns.
        return await asyncio.shield(asyncio.gather(*sending))

    async def _publish(self, topic: str, messages: Sequence[tuple[bytes, bytes]]) -> None:
        """In batches of our own, since `send` costs ten times as much for each message."""
        producer, partition_of = self._producer, DefaultPartitioner()
        partitions = sorted(await producer.partitions_for(topic))
        batches: dict[int, Any] = defaultdict(producer.create_batch)
        sending = []
        for key, body in messages:
            at = partition_of(key, partitions, partitions)
            while not batches[at].append(timestamp=None, key=key, value=body, headers=_HEADERS):
                sending.append(await producer.send_batch(batches.pop(at), topic, partition=at))
        sending += [
            await producer.send_batch(it, topic, partition=at) for at, it in batches.items()
        ]
        await asyncio.shield(asyncio.gather(*sending))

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
            except errors.OffsetOutOfRangeError:
                raise StorageError(
                    f"{tp.topic}, partition {tp.partition}, does not have offset {start}: "
                    "Kafka has deleted messages that livetally needs; restore the topic"
                ) from None
            finally:
                reader.pause(tp)
        messages = [Message(it.offset, it.timestamp, it.value, it.headers) for it in records]
        return Slice(tp.partition, start, end, messages)
