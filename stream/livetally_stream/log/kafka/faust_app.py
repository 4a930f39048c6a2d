"""The Faust app, and every override of Faust's internals. Each has a test in test_faust_feed.py."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from livetally_stream.config import Config
from livetally_stream.errors import UnavailableError
from livetally_stream.log.base import CONTROL_TOPIC
from livetally_stream.log.kafka.faust_import import faust, hidden_variables
from livetally_stream.log.kafka.fetching import Fetch, Fetching, stop_consumer
from livetally_stream.log.kafka.log import METADATA_AGE_MS, KafkaLog
from livetally_stream.log.kafka.security import client_security

CONSUMER_GROUP = "livetally"

_SESSION_SECONDS = 8  # Faust's default is 60
_REDELIVERY_SECONDS = 0.2
_FETCH_BYTES = 512 * 1024  # from each partition


class FaustApp:
    """Delivers each fetch to an agent as one event, and leaves positions to its caller.

    Faust spends 170 µs on each event, which would otherwise be each message. The callbacks must
    not raise, and `on_assignment` runs on the consumer's thread.
    """

    def __init__(
        self,
        config: Config,
        log: KafkaLog,
        folder: str,
        topics: Collection[str],
        on_fetch: Callable[[Fetch], object],
        on_assignment: Callable[[Collection[TopicPartition]], Mapping[TopicPartition, int]],
    ) -> None:
        self._log, self._on_assignment, self._events = log, on_assignment, count(1)
        self._undelivered: deque[Fetch] = deque()
        with hidden_variables():
            self._app = app = _build_app(config, log.cluster.answering, folder)

        async def deliver(stream: Any) -> None:
            async for event in stream.noack().events():
                while fetches := event.message.value:
                    on_fetch(fetches.popleft())

        # The control topic is there because Faust needs one topic even when there is no project.
        app.agent(app.topic(CONTROL_TOPIC, *topics, acks=False), name="annotations")(deliver)
        self._thread = thread = app.consumer._thread
        self._create_client = thread._create_worker_consumer
        self._assigned = thread.on_partitions_assigned
        thread._create_worker_consumer = self._new_client
        thread.on_partitions_assigned = self._rebalanced
        thread._fetch_records = self._fetch_as_one_record
        app.consumer.seek_to_committed = _seek_nowhere

    @property
    def failure(self) -> str | None:
        stopped = self._app.crashed or self._app.should_stop
        return repr(self._app.crash_reason) if stopped else None

    @property
    def member_id(self) -> str:
        """This consumer's id in the group, or "" until it has joined."""
        coordinator = getattr(self._thread._consumer, "_coordinator", None)
        return str(getattr(coordinator, "member_id", ""))

    async def start(self) -> None:
        try:
            await self._app.start()
        except (KafkaError, OSError) as error:
            raise UnavailableError(f"the Kafka consumer could not start: {error}") from error

    async def stop(self) -> None:
        await self._app.stop()

    async def subscribe(self, topics: Collection[str]) -> None:
        """Follow these topics. Faust's own way waits 45 s, and forgets one added in a rebalance."""
        wanted, conductor = [CONTROL_TOPIC, *topics], self._app.topics
        subscribed = conductor._topic_name_index  # empty until Faust first subscribes
        if subscribed and subscribed.keys() != set(wanted):
            for channel in conductor:
                channel.topics = wanted
            await self._app.consumer.subscribe(await conductor._update_indices())

    def fetch_from(self, partition: TopicPartition, offset: int | None) -> None:
        """Fetch a partition from this offset on, or with None pause it. Any thread may call it."""
        with suppress(RuntimeError):  # the consumer has stopped, but a turn was under way
            self._thread.thread_loop.call_soon_threadsafe(self._fetching.move, partition, offset)

    def expect_partitions(self, topic: str, count: int) -> None:
        """Refresh the metadata if it has fewer, so that the group's leader assigns the new ones."""
        client = self._thread._consumer._client
        if len(client.cluster.partitions_for_topic(topic) or ()) < count:
            self._thread.thread_loop.call_soon_threadsafe(client.force_metadata_update)

    def commit(self, offsets: Mapping[TopicPartition, int]) -> "asyncio.Future[object]":
        """Commit offsets for the group. Faust's own way would stop the app if that failed."""
        committing = self._thread._consumer.commit(dict(offsets))
        return asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(committing, self._thread.thread_loop)
        )

    def _new_client(self, transport: object) -> Any:
        client = self._create_client(transport)
        self._fetching = Fetching(client)
        client.stop = partial(stop_consumer, client)
        self._log.guide(client._client)
        return client

    async def _rebalanced(self, assigned: Collection[Any], *arguments: Any) -> None:
        """Go on from the caller's offsets, not the group's. A partition with none waits for one."""
        partitions = [TopicPartition(*partition) for partition in assigned]
        offsets = self._on_assignment(partitions)
        for partition in partitions:
            self._fetching.move(partition, offsets.get(partition))
        await self._assigned(assigned, *arguments)

    async def _fetch_as_one_record(
        self, client: Any, active: Collection[Any], timeout: float, **_: object
    ) -> dict[Any, list[ConsumerRecord]]:
        """Wrap the undelivered fetches in a record, and do so again if a rebalance drops it."""
        fetches = self._undelivered
        if fetch := await self._fetching.next_fetch(_REDELIVERY_SECONDS if fetches else timeout):
            fetches.append(fetch)
        if not fetches or not (place := next(iter(active), None)):
            return {}
        return {
            place: [ConsumerRecord(*place, next(self._events), 0, 0, None, fetches, 0, 0, 0, ())]
        }


async def _seek_nowhere() -> dict[Any, int]:
    return {}


def _build_app(config: Config, servers: Collection[str], folder: str) -> Any:
    return faust.App(
        CONSUMER_GROUP,
        broker=[f"kafka://{server}" for server in servers],
        broker_client_id="livetally",
        broker_credentials=_credentials(client_security(config)),
        broker_session_timeout=_SESSION_SECONDS,
        broker_heartbeat_interval=0.5,  # also how soon a rebalance is noticed
        consumer_max_fetch_size=_FETCH_BYTES,
        consumer_metadata_max_age_ms=METADATA_AGE_MS,
        datadir=folder,
        env={},  # or BROKER_URL, TIMEZONE and some 80 others would override these
        key_serializer="raw",
        value_serializer="raw",  # which passes a fetch through as it is
        stream_wait_empty=False,
        table_standby_replicas=0,  # selects Kafka's round-robin assignor
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,  # it would listen on every interface
        worker_redirect_stdouts=False,
    )


def _credentials(security: dict[str, Any]) -> Any:
    context = security["ssl_context"]
    if "sasl_mechanism" not in security:
        return context and faust.SSLCredentials(context)
    return faust.SASLCredentials(
        username=security["sasl_plain_username"],
        password=security["sasl_plain_password"],
        mechanism=security["sasl_mechanism"],
        ssl_context=context,
    )
