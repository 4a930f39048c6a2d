"""Every override of aiokafka's fetcher. Each has a test in test_faust_feed.py."""

import asyncio
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, TypeAlias

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.errors import KafkaError

from livetally_stream.log.base import Slice

Fetch: TypeAlias = dict[TopicPartition, Slice | Exception]

_SHORT_WAIT_MS, _LONG_WAIT_MS = 50, 2000
_RECENT_SECONDS = 3.0
_MANY_PARTITIONS = 100
_WHOLE_FETCH_SECONDS = 0.25
_STOP_SECONDS = 3.0


async def stop_consumer(client: Any) -> None:
    """Stop a consumer, even while its brokers are down.

    Its own `stop` then waits for them, or raises CancelledError, after which Faust never stops.
    """
    stopping = asyncio.wait_for(AIOKafkaConsumer.stop(client), _STOP_SECONDS)
    await asyncio.gather(stopping, return_exceptions=True)
    await client._client.close()


class Fetching:
    """Steers a consumer's fetches. It must be used on that consumer's thread.

    A fetch that waits at the broker is cheap, but cannot take in a partition that has just been
    moved or resumed. So waits are short for a while after any such change.

    A fetch also costs 15 µs for each partition in it, since aiokafka has no fetch sessions. So when
    there are many, the quiet topics join the busy ones' fetches only four times a second.
    """

    def __init__(self, client: Any) -> None:
        # Faust would read aborted transactions, and silently skip what Kafka no longer has.
        client._isolation_level, client._auto_offset_reset = "read_committed", "none"
        self._client = client
        self._plan_with: Any = None
        self._last_move = self._last_whole = 0.0
        self._narrowed: set[int] = set()  # brokers whose present fetch leaves out the quiet topics
        self._last_messages: dict[str, float] = {}  # by topic

    def move(self, partition: TopicPartition, offset: int | None) -> None:
        """Fetch a partition from this offset on, or with None pause it."""
        client = self._client
        if self._plan_with is None:  # the fetcher exists only once the client has started
            self._plan_with = client._fetcher._get_actions_per_node
            client._fetcher._get_actions_per_node = self._plan
        if client._subscription.is_assigned(partition):
            self._last_move = time.monotonic()
            client.seek(partition, offset or 0)  # even a paused one needs a position
            (client.pause if offset is None else client.resume)(partition)

    async def next_fetch(self, timeout: float) -> Fetch:
        """Take what has been fetched. Unlike `getmany`, it shows offsets that hold no message."""
        fetcher, fetch = self._client._fetcher, Fetch()
        # Or aiokafka takes the consumer for idle, and leaves the group for good after 1,000 s.
        with self._client._subscription.fetch_context(), suppress(TimeoutError):
            if not fetcher._records:
                async with asyncio.timeout(timeout):
                    await fetcher._create_fetch_waiter()
        for partition in list(fetcher._records):
            result = fetcher._records.pop(partition)
            self._last_messages[partition.topic] = time.monotonic()
            try:
                if not isinstance(result, FetchResult):
                    result.check_raise()
                elif result.check_assignment(partition):
                    records = result._partition_records
                    start, messages = records.next_fetch_offset, result.getall()
                    end = records.next_fetch_offset
                    fetch[partition] = Slice(partition.partition, start, end, messages)
            except KafkaError as error:
                fetch[partition] = error
        fetcher._notify(fetcher._wait_consume_future)
        return fetch

    def _plan(self, assignment: Any) -> Any:
        """Choose the partitions and the wait for the next fetches."""
        now, partitions = time.monotonic(), assignment.tps
        if len(partitions) > _MANY_PARTITIONS and now - self._last_whole < _WHOLE_FETCH_SECONDS:
            busy = {
                topic for topic, at in self._last_messages.items() if now - at < _RECENT_SECONDS
            }
            partitions = [it for it in partitions if it.topic in busy] or partitions
        is_whole = len(partitions) == len(assignment.tps)
        can_wait = is_whole and now - self._last_move > _RECENT_SECONDS
        self._client._fetcher._fetch_max_wait_ms = _LONG_WAIT_MS if can_wait else _SHORT_WAIT_MS
        plan = self._plan_with(SimpleNamespace(tps=partitions, state_value=assignment.state_value))
        brokers = {broker for broker, _ in plan[0]}
        narrowed = self._narrowed & self._client._fetcher._in_flight
        self._narrowed = narrowed if is_whole else narrowed | brokers
        if is_whole and brokers and not narrowed:
            self._last_whole = now
        return plan
