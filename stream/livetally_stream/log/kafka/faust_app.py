"""The Faust app, whose agent gets one event for each whole fetch.

It overrides two of Faust's private methods. If a new version of Faust stops calling them, the tests
in test_faust_feed.py fail.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

import aiokafka
from aiokafka.errors import KafkaError

from livetally_stream.errors import UnavailableError
from livetally_stream.log.base import CONTROL_TOPIC, TopicPartition
from livetally_stream.log.kafka.brokers import ATTEMPT_SECONDS
from livetally_stream.log.kafka.client_settings import CONSUMER_GROUP
from livetally_stream.log.kafka.faust_import import WorkerThread, driver, faust, hidden_variables
from livetally_stream.log.kafka.fetcher import Fetch, Fetcher
from livetally_stream.log.kafka.group_member import GroupMember
from livetally_stream.log.kafka.log import KafkaLog

_REFRESH_SECONDS = 1.0  # between requests for metadata, while some is missing


class FaustApp:
    """Joins the Kafka consumer group through Faust, and passes fetched messages to a callback.

    The caller chooses the offsets to fetch from. All the messages of a fetch make one Faust event,
    since Faust spends 170 µs on each event. Create the app on an event loop. The callbacks run on
    that loop, and must not raise.
    """

    def __init__(
        self,
        log: KafkaLog,
        folder: str,
        topics: Collection[str],
        on_fetch: Callable[[Fetch], object],
        on_assignment: Callable[[Collection[TopicPartition]], object],
    ) -> None:
        self._log, self._on_assignment, self._loop = log, on_assignment, asyncio.get_running_loop()
        self._assigned: Collection[TopicPartition] = ()
        self._alive, self._last_check, self._lacks_leader = log.brokers.alive, 0.0, False
        self._fetcher = fetcher = Fetcher(log, self._refresh)
        with hidden_variables():
            self._app = app = _build_app(folder)
        app.transport.Consumer = _Consumer
        self._consumer: _Consumer = app.consumer
        self._consumer.fetcher, self._consumer.thread.kafka_log = fetcher, log
        app.on_partitions_assigned.connect(self._rebalanced)

        async def deliver(stream: Any) -> None:
            async for _ in stream.noack():
                on_fetch(fetcher.take())

        # The control topic is there because Faust needs one topic even when there is no project.
        app.agent(app.topic(CONTROL_TOPIC, *topics, acks=False), name="annotations")(deliver)

    @property
    def failure(self) -> str | None:
        if (member := self._consumer.thread.member) and member.failure:
            return str(member.failure)
        stopped = self._app.crashed or self._app.should_stop
        return repr(self._app.crash_reason) if stopped else None

    @property
    def member_id(self) -> str:
        """This consumer's id in the group, or "" until it has joined."""
        return member.member_id if (member := self._consumer.thread.member) else ""

    async def start(self, stop: threading.Event) -> None:
        """Start the app, and wait until Kafka has assigned it partitions.

        The wait also ends 2 s after `stop` is set.
        """
        starting, is_last_chance = asyncio.create_task(self._app.start()), False
        while not (starting.done() or is_last_chance):
            is_last_chance = stop.is_set()
            await asyncio.wait([starting], timeout=ATTEMPT_SECONDS if is_last_chance else 0.1)
        if not starting.done():
            return
        try:
            await starting
        except (KafkaError, OSError) as error:
            raise UnavailableError(f"the Kafka consumer could not start: {error}") from error
        self._member.client.cluster.add_listener(lambda _: self._soon(self._find_leaders))
        self._find_leaders()

    async def stop(self) -> None:
        await asyncio.gather(self._fetcher.close(), self._app.stop())

    async def subscribe(self, partitions: Mapping[str, int]) -> None:
        """Subscribe to these topics, each given with the fewest partitions that it should have.

        Call this often, since it also refreshes stale metadata. Faust's own way of adding a topic
        waits 45 s, and forgets a topic added in a rebalance.
        """
        wanted, metadata = {CONTROL_TOPIC, *partitions}, self._member.client.cluster
        if (subscribed := self._member.subscription()) and subscribed != wanted:
            for channel in self._app.topics:
                channel.topics = [*wanted.union(channel.topics)]
            await self._consumer.subscribe(wanted)
        if self._alive != self._log.brokers.alive:
            self._alive = self._log.brokers.alive
            self._find_leaders()
            self._refresh()
        elif time.monotonic() - self._last_check > _REFRESH_SECONDS:
            self._last_check = time.monotonic()
            last = (TopicPartition(topic, it - 1) for topic, it in partitions.items() if it)
            if self._lacks_leader or None in map(metadata.leader_for_partition, last):
                self._refresh()

    def fetch_from(self, partition: TopicPartition, offset: int | None) -> None:
        """Fetch a partition from this offset on, or with None pause it. Any thread may call it."""
        self._soon(self._fetcher.move, partition, offset)

    async def commit(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Commit offsets for the consumer group, and return whether that worked.

        This bypasses Faust, which would stop the app if its own commit failed.
        """
        theirs = {aiokafka.TopicPartition(*place): offset for place, offset in offsets.items()}
        loop = self._consumer.thread.thread_loop
        with suppress(KafkaError):  # as during a rebalance
            await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(self._member.commit(theirs), loop)
            )
            return True
        return False

    @property
    def _member(self) -> GroupMember:
        assert self._consumer.thread.member
        return self._consumer.thread.member

    async def _rebalanced(self, app: object, assigned: Collection[Any], **_: object) -> None:
        before, self._assigned = self._assigned, {TopicPartition(*it) for it in assigned}
        self._consumer.place = next(iter(assigned), None)
        self._on_assignment(self._assigned)
        for partition in {*before}.difference(self._assigned):
            self.fetch_from(partition, None)
        self._find_leaders()

    def _find_leaders(self) -> None:
        metadata, alive = self._member.client.cluster, self._log.brokers.alive
        nodes = {it: metadata.leader_for_partition(it) for it in self._assigned}
        leaders = {it: alive[node] for it, node in nodes.items() if node in alive}
        self._lacks_leader = len(leaders) < len(nodes)
        if not self._app.should_stop:
            self._fetcher.follow(leaders)

    def _refresh(self) -> None:
        with suppress(RuntimeError):  # the consumer has stopped
            self._consumer.thread.thread_loop.call_soon_threadsafe(self._member.client.refresh)

    def _soon(self, function: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # the app has stopped, but a turn was under way
            self._loop.call_soon_threadsafe(function, *arguments)


class _QuietThread(WorkerThread):
    def run(self) -> None:
        with suppress(KafkaError):  # `FaustApp.start` raises it
            super().run()


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    """The thread on which Faust keeps its place in the consumer group."""

    logger = logging.getLogger("faust")  # or its every step would appear in our log
    kafka_log: KafkaLog
    member: GroupMember | None = None
    Worker = _QuietThread

    def on_crash(self, *_: object, **__: object) -> None:
        """Print no traceback, since the app's failure is reported."""

    def _create_consumer(self, loop: object) -> GroupMember:
        self.member = GroupMember(self.kafka_log)
        return self.member

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        assert self.member
        for partition in self.member.assignment():
            self.member.seek(partition, 0)  # even a paused partition needs a position
            self.member.pause(partition)
        await super().on_partitions_assigned(assigned, generation_id)


class _Consumer(driver.Consumer):
    """A Faust consumer that emits an empty event whenever our fetcher has messages ready."""

    logger = logging.getLogger("faust")
    fetcher: Fetcher
    place: Any = None  # an event must seem to come from an assigned partition

    def _new_consumer_thread(self) -> _ConsumerThread:
        self.thread = _ConsumerThread(self, loop=self.loop, beacon=self.beacon)
        return self.thread

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[Any, Any]]:
        """Yield a placeholder event each time that messages are ready, until none come in time.

        If a rebalance drops an event, another is yielded for the same messages.
        """
        while await self.fetcher.wait(timeout) and not self.should_stop:
            if self.flow_active and (place := self.place):
                message = faust.types.Message(
                    place.topic,
                    place.partition,
                    offset=next(_event_numbers),
                    timestamp=0,
                    timestamp_type=0,
                    headers=None,
                    key=None,
                    value=None,
                    checksum=None,
                    generation_id=self.app.consumer_generation_id,
                )
                yield place, message

    async def seek_to_committed(self) -> dict[Any, int]:
        return {}

    async def verify_all_partitions_active(self) -> None:
        """Skip Faust's check that aiokafka is fetching, since our own fetcher does that instead."""


_event_numbers = count(1)  # Faust drops an event whose offset is lower than the last one's


def _build_app(folder: str) -> Any:
    app = faust.App(
        CONSUMER_GROUP,
        datadir=folder,
        env={},  # or BROKER_URL, TIMEZONE and some 80 others would override these
        key_serializer="raw",
        value_serializer="raw",
        stream_wait_empty=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,  # it would listen on every interface
        worker_redirect_stdouts=False,
    )
    app.boot_strategy.enable_kafka_producer = False
    return app
