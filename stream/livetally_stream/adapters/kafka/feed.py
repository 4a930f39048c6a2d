"""The Faust app, and every override of Faust's internals. Each has a test in test_faust_feed.py."""

import asyncio
import tempfile
import threading
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import faust
from aiokafka.errors import IllegalStateError

from livetally_stream.adapters.kafka.security import client_security
from livetally_stream.adapters.log import BATCH_BYTES, CONTROL_TOPIC, Message
from livetally_stream.errors import UnavailableError
from livetally_stream.operations.failures import Failures
from livetally_stream.service import Service
from livetally_stream.worker.loop import Source

CONSUMER_GROUP = "livetally"

_SESSION_SECONDS = 8  # how long a killed worker's partitions wait; Faust's default is 60
_FETCH_WAIT_MS = 100  # a long poll on idle partitions also delays the busy ones
_TICK_SECONDS = 0.25


class FaustFeed:
    """One agent moves raw messages into an inbox, which the worker's thread empties in batches.

    The agent does nothing that can fail: Faust would acknowledge, and so lose, its messages.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._failures = Failures()
        self._projects: dict[str, str] = {}  # by topic
        self._assigned: frozenset[Source] = frozenset()
        self._inbox: list[tuple[Source, Message]] = []
        self._inbox_bytes: Counter[str] = Counter()  # by project
        self._overflow: dict[Source, Message] = {}  # the last of those that did not fit
        self._arrival = threading.Condition()

    def poll(self, timeout: float) -> list[tuple[Source, Message]]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._inbox, timeout)
            delivered = [*self._inbox, *self._overflow.items()]
            self._inbox, self._inbox_bytes, self._overflow = [], Counter(), {}
        return delivered

    def assignment(self) -> Collection[Source]:
        return self._assigned

    def run(self, stop: threading.Event) -> None:
        """Consume until told to stop. Raises if Faust crashes, so that the process exits."""
        with tempfile.TemporaryDirectory() as folder:  # Faust makes one, though we keep no tables
            asyncio.run(self._run(stop, folder))

    async def _run(self, stop: threading.Event, folder: str) -> None:
        await self._find_projects()
        app = self._build_app(folder)
        await app.start()
        try:
            while not stop.is_set():
                if app.crashed or app.should_stop:
                    raise UnavailableError(f"the Kafka consumer stopped: {app.crash_reason!r}")
                with self._failures.logged("following new projects"):
                    await self._find_projects()
                    await self._subscribe(app)
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            await app.stop()

    def _build_app(self, folder: str) -> Any:
        servers = (self._service.config.kafka or "").split(",")
        app: Any = faust.App(
            CONSUMER_GROUP,
            broker=[f"kafka://{server.strip()}" for server in servers],
            broker_client_id="livetally",
            broker_credentials=_credentials(client_security(self._service.config)),
            broker_session_timeout=_SESSION_SECONDS,
            broker_heartbeat_interval=0.5,  # also how soon a rebalance is noticed
            broker_max_poll_records=2000,
            consumer_metadata_max_age_ms=10_000,
            datadir=folder,
            key_serializer="raw",  # Faust silently drops what it cannot decode
            value_serializer="raw",
            stream_wait_empty=False,
            table_standby_replicas=0,  # selects Kafka's round-robin assignor
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,  # it would listen on every interface
            worker_redirect_stdouts=False,
        )
        # The control topic is there because Faust needs one topic even when there is no project.
        # Positions live in Redis, with the results, so nothing is acknowledged to Kafka.
        channel = app.topic(CONTROL_TOPIC, *self._projects, acks=False)
        app.agent(channel, name="annotations")(self._consume)
        app.on_partitions_assigned.connect(self._on_assigned)
        _read_committed(app.consumer)
        app.consumer.seek_to_committed = lambda: self._seek_to_stored(app.consumer)
        return app

    async def _consume(self, stream: Any) -> None:
        async for event in stream.noack().events():
            raw = event.message
            if raw.topic == CONTROL_TOPIC:
                continue
            source = Source(self._projects[raw.topic], raw.partition)
            message = Message(raw.offset, round(raw.timestamp * 1000), raw.value, raw.headers or ())
            with self._arrival:
                # Waiting for room would hold up other projects. The worker reads the rest itself.
                if self._inbox_bytes[source.project] >= BATCH_BYTES:
                    self._overflow[source] = message
                    continue
                self._inbox.append((source, message))
                self._inbox_bytes[source.project] += len(raw.value or b" ")
                self._arrival.notify()

    async def _on_assigned(self, app: Any, assigned: Iterable[Any], **_: object) -> None:
        self._assigned = frozenset(
            Source(self._projects[tp.topic], tp.partition)
            for tp in assigned
            if tp.topic != CONTROL_TOPIC
        )

    async def _find_projects(self) -> None:
        projects = await asyncio.to_thread(self._service.projects.refresh)
        # A deleted project's topic stays, and its messages may still be on their way here.
        self._projects = self._projects | {project.topic: project.name for project in projects}

    async def _subscribe(self, app: Any) -> None:
        """Faust's own way waits 45 s, and forgets a topic that is added during a rebalance."""
        wanted = [CONTROL_TOPIC, *self._projects]
        conductor = app.topics
        subscribed = conductor._topic_name_index  # empty until Faust first subscribes
        if subscribed and subscribed.keys() != set(wanted):
            for channel in conductor:
                channel.topics = wanted
            await app.consumer.subscribe(await conductor._update_indices())

    async def _seek_to_stored(self, consumer: Any) -> dict[Any, int]:
        """Faust calls this after each rebalance, and would undo a seek made anywhere else."""
        offsets = {}
        for tp in consumer.assignment():
            offsets[tp] = 0
            if tp.topic != CONTROL_TOPIC:
                with self._failures.logged("finding where to resume"):
                    opened = await asyncio.to_thread(self._service.open, self._projects[tp.topic])
                    offsets[tp] = opened.meta.positions.get(tp.partition, 0)
        # If another rebalance has begun, this fails, and that one's seek follows.
        with suppress(IllegalStateError, AssertionError):
            await consumer.seek_wait(offsets)
        return offsets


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


def _read_committed(consumer: Any) -> None:
    """Faust reads aborted transactions too, and has no setting for the fetch wait."""
    thread = consumer._thread
    create = thread._create_worker_consumer

    def create_ours(transport: object) -> Any:
        client = create(transport)
        client._isolation_level, client._fetch_max_wait_ms = "read_committed", _FETCH_WAIT_MS
        return client

    thread._create_worker_consumer = create_ours
