"""Fetches a worker's partitions, on the event loop of Faust's agent.

aiokafka's own fetcher runs on another thread, hides the offsets that hold no message, and makes an
object with eleven fields of each record. So this one sends aiokafka's fetch requests itself.
"""

import asyncio
import random
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log.base import READ_BYTES, Message, Slice, TopicPartition
from livetally_stream.log.kafka.brokers import may_pass
from livetally_stream.log.kafka.connections import Address, Connections
from livetally_stream.log.kafka.log import KafkaLog
from livetally_stream.log.kafka.reader import read_error
from livetally_stream.log.kafka.siblings import Siblings

Fetch: TypeAlias = list[tuple[TopicPartition, Slice | Exception]]
_Topics: TypeAlias = Mapping[str, list[TopicPartition]]

_FETCH_BYTES = 8 * 2**20  # from one broker
_READ_COMMITTED = 1
_SHORT_WAIT_MS, _LONG_WAIT_MS = 50, 2000
_RECENT_SECONDS = 3.0
_MANY_PARTITIONS = 100
_WHOLE_FETCH_SECONDS = 0.25
_SIBLING_WAIT_MS = 20
_RETRY_SECONDS = 0.1


class Fetcher:
    """Keeps one fetch request in flight at each broker, and holds the results until they are taken.

    A long-polling fetch is cheap, but while it waits it cannot include a partition that has just
    been resumed or given a new offset. So polls are kept short for a while after any such change.

    A fetch also costs time for each partition in it, here and at the broker. So when there are many
    partitions, quiet topics are included in a fetch only four times a second.
    """

    def __init__(self, log: KafkaLog, on_wrong_leader: Callable[[], object]) -> None:
        self._log, self._on_wrong_leader = log, on_wrong_leader
        self._connections = Connections(log.settings.aiokafka_login)
        self._leaders: Mapping[TopicPartition, Address] = {}
        self._offsets: dict[TopicPartition, int] = {}  # of the partitions that are not paused
        self._tasks: list[asyncio.Task[None]] = []
        self._fetches: deque[Fetch] = deque()
        self._arrived, self._taken, self._moved = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._last_move, self._is_announced = 0.0, False
        self._last_messages: dict[str, float] = {}  # by topic
        self._siblings = Siblings()

    def follow(self, leaders: Mapping[TopicPartition, Address]) -> None:
        """Fetch only the partitions in `leaders`, each from the broker that is given for it."""
        if leaders != self._leaders:
            self._leaders = leaders
            self._restart()

    def move(self, partition: TopicPartition, offset: int | None) -> None:
        """Fetch a partition from this offset on, or with None pause it."""
        if offset is None:
            self._offsets.pop(partition, None)
        else:
            self._offsets[partition] = offset
            self._moved.set()
        if time.monotonic() - self._last_move > _RECENT_SECONDS:
            self._restart()  # or the move would wait for a long fetch to end
        self._last_move = time.monotonic()

    async def wait(self, seconds: float) -> bool:
        """Wait a while for a new fetch. Returns whether any fetch is waiting to be taken."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_RETRY_SECONDS if self._is_announced else seconds):
                await self._arrived.wait()
        self._arrived.clear()
        for task in self._tasks:
            if task.done():
                task.result()  # a fault in one must stop the worker, not stall it
        return self._is_announced

    def take(self) -> Fetch:
        fetch = [it for fetch in self._fetches for it in fetch]
        self._fetches.clear()
        self._is_announced = False
        self._taken.set()
        return fetch

    async def close(self) -> None:
        self.follow({})
        await self._connections.close()

    def _announce(self) -> None:
        self._is_announced = bool(self._fetches)
        self._arrived.set()

    def _restart(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._connections.keep_only(())  # a broker answers a connection's requests in order
        self._announce()  # in case a task was cancelled before it could
        led: dict[Address, dict[str, list[TopicPartition]]] = defaultdict(lambda: defaultdict(list))
        for partition, leader in self._leaders.items():
            led[leader][partition.topic].append(partition)
        self._tasks = [asyncio.create_task(self._keep_fetching(*it)) for it in led.items()]

    async def _keep_fetching(self, broker: Address, topics: _Topics) -> None:
        has_many, last_whole = sum(map(len, topics.values())) > _MANY_PARTITIONS, 0.0
        while True:
            now, chosen = time.monotonic(), topics
            if has_many and now - last_whole < _WHOLE_FETCH_SECONDS:
                recent = self._last_messages.items()
                busy = [it for it, at in recent if now - at < _RECENT_SECONDS and it in topics]
                chosen = {topic: topics[topic] for topic in busy} or topics
            if chosen is topics:
                last_whole = now
            can_wait = chosen is topics and now - self._last_move > _RECENT_SECONDS
            fetch = await self._fetch(broker, chosen, _LONG_WAIT_MS if can_wait else _SHORT_WAIT_MS)
            if fetch is None and chosen is topics:
                self._moved.clear()
                await self._moved.wait()
            elif fetch is None:
                last_whole = 0.0
            elif fetch:
                await self._wait_for_siblings(broker, *fetch[-1])
                if self._fetches:
                    self._taken.clear()
                    self._announce()
                    await self._taken.wait()  # the taker may pause some partitions

    async def _wait_for_siblings(
        self, broker: Address, place: TopicPartition, read: Slice | Exception
    ) -> None:
        """Wait briefly for the other messages of the API request that the last message came from.

        This waits up to 20 ms to fetch the messages that are on `broker`, and then up to 20 ms more
        for those on other brokers. See siblings.py.
        """
        if isinstance(read, Exception) or not read.messages:
            return

        def missing() -> dict[TopicPartition, int]:
            sizes = self._siblings.missing(place.topic, read.messages[-1])
            return {it: size for it, size in sizes.items() if it in self._offsets}

        if here := {it: size for it, size in missing().items() if self._leaders.get(it) == broker}:
            await self._fetch(broker, {place.topic: [*here]}, _SIBLING_WAIT_MS, sum(here.values()))
        if self._fetches and any(self._leaders.get(it, broker) != broker for it in missing()):
            self._taken.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._taken.wait(), _SIBLING_WAIT_MS / 1000)

    async def _fetch(
        self, broker: Address, topics: _Topics, wait_ms: int, least_bytes: int = 1
    ) -> Fetch | None:
        """Send one fetch request, and queue its messages. Returns None if all are paused."""
        offsets = self._offsets
        asked = {it: offsets[it] for own in topics.values() for it in own if it in offsets}
        if not asked:
            return None
        # Kafka returns an oversized batch only for the first partition that has messages.
        # So start at a random partition, or one with such a batch could starve.
        wanted, order, first = defaultdict(list), [*asked.items()], random.randrange(len(asked))
        for (topic, index), offset in order[first:] + order[:first]:
            wanted[topic].append((index, offset, READ_BYTES))
        request = FetchRequest(
            wait_ms, least_bytes, _FETCH_BYTES, _READ_COMMITTED, [*wanted.items()]
        )
        fetch, has_failed = Fetch(), False
        try:
            answers = (await self._connections.send(broker, request)).topics
        except errors.KafkaError:
            answers, has_failed = [], True
        for topic, partitions in answers:
            for index, code, *_, aborted, _, data in partitions:
                place = TopicPartition(topic, index)
                if code and may_pass(code):
                    has_failed = True
                elif (code or data) and offsets.get(place) == asked[place]:  # unless it was moved
                    read = self._unpack(place, offsets.pop(place), code, data, aborted or ())
                    if isinstance(read, Slice):
                        offsets[place], self._last_messages[topic] = read.end, time.monotonic()
                        self._siblings.note(place, read)
                    fetch.append((place, read))
        if fetch:
            self._fetches.append(fetch)
        if has_failed:
            self._on_wrong_leader()
            await asyncio.sleep(0 if fetch else _RETRY_SECONDS)
        return fetch

    def _unpack(
        self, place: TopicPartition, start: int, code: int, data: bytes, aborted: Any
    ) -> Slice | Exception:
        try:
            if code:
                raise errors.for_code(code)()
            return self._decode(place, start, data, aborted)
        except errors.KafkaError as error:
            is_lost = isinstance(error, errors.OffsetOutOfRangeError)
            return read_error(place, start, None if is_lost else repr(error))
        except UnicodeDecodeError:  # aiokafka gives up at a header whose name is not UTF-8
            try:
                return self._log.read(*place, start)
            except (StorageError, UnavailableError) as error:
                return error

    def _decode(self, place: TopicPartition, start: int, data: bytes, aborted: Any) -> Slice:
        """Decode a partition's batches, without transactions' markers and aborted messages."""
        batches, messages, end = MemoryRecords(data), list[Message](), start
        beginnings = sorted((offset, producer) for producer, offset in aborted)
        aborting: set[int] = set()  # the producers whose present transaction was aborted
        while batches.has_next():
            batch = batches.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordException
            end = max(end, batch.next_offset)
            while beginnings and beginnings[0][0] < batch.next_offset:
                aborting.add(beginnings.pop(0)[1])
            if batch.is_control_batch:
                aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in aborting):
                records = [it for it in batch if it.offset >= start]
                if records and not records[0].timestamp_type:
                    self._log.report_producer_time(place, records[0].offset)
                messages += [
                    Message(it.offset, it.timestamp, it.value, it.headers) for it in records
                ]
        return Slice(place.partition, start, end, messages)
