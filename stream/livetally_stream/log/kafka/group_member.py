"""aiokafka's consumer, as Faust's member of the consumer group. It fetches nothing itself."""

import asyncio
import logging
import os
import random
import socket
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer
from aiokafka.client import ConnectionGroup
from aiokafka.errors import KafkaError, NodeNotReadyError
from aiokafka.protocol.metadata import MetadataRequest

from livetally_stream.log.kafka.client_settings import CONSUMER_GROUP
from livetally_stream.log.kafka.connections import Connections
from livetally_stream.log.kafka.log import KafkaLog

logger = logging.getLogger(__name__)

_METADATA_AGE_MS = 30_000  # how soon added partitions are noticed, at the latest
_JOIN_SECONDS = 60
_PAUSE_SECONDS = 0.1  # aiokafka asks again at once while anything is missing
_STOP_SECONDS = 2.0
_WATCH_SECONDS = 1.0
_NEVER_MS = 2**31 - 1


class GroupMember(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, log: KafkaLog) -> None:
        super().__init__(
            group_id=CONSUMER_GROUP,
            session_timeout_ms=log.settings.number("session.timeout.ms", 8000),
            # This is also how soon a rebalance is noticed.
            heartbeat_interval_ms=log.settings.number("heartbeat.interval.ms", 500),
            rebalance_timeout_ms=1000 * _JOIN_SECONDS,
            enable_auto_commit=False,
            auto_offset_reset="none",
            max_poll_interval_ms=_NEVER_MS,  # or it would leave the group for not fetching
            consumer_timeout_ms=_NEVER_MS,  # how often its idle fetcher wakes
        )
        self._client = self.client = _Client(log)
        self._watching: asyncio.Task[None] | None = None
        self.failure: KafkaError | None = None  # after which it will never join the group again

    @property
    def member_id(self) -> str:
        """This consumer's id in the group, or "" until it has joined."""
        return str(getattr(self._coordinator, "member_id", ""))

    async def start(self) -> None:
        await super().start()
        self._watching = asyncio.create_task(self._watch_coordinator())

    def subscribe(self, *arguments: Any, **options: Any) -> None:
        super().subscribe(*arguments, **options)
        if self._coordinator:  # or its task ends, if it is looking for the group's broker just now
            self._coordinator.request_rejoin()

    async def stop(self) -> None:
        """Stop, even while the brokers are down.

        With the brokers down, aiokafka's own `stop` waits for them or raises CancelledError, and
        Faust would then never finish stopping. So this sets a timeout, and ignores errors.
        """
        if self._watching:
            self._watching.cancel()
        stopping = asyncio.wait_for(super().stop(), _STOP_SECONDS)
        await asyncio.gather(stopping, return_exceptions=True)
        await self.client.close()

    async def _watch_coordinator(self) -> None:
        """Collect and log the errors of aiokafka's task that keeps us in the consumer group.

        Fetching would normally do this, and the task waits until each error is collected. A task
        that has ended gives the same error for ever, which is then stored in `failure`.
        """
        last = None
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                self._coordinator.check_errors()
            except KafkaError as error:
                if error is last:
                    self.failure = error
                    return
                logger.error("the consumer group: %s; retrying", last := error)


class _Client(AIOKafkaClient):  # type: ignore[misc]
    """An aiokafka client that talks only to brokers known to be alive, and creates no topics."""

    def __init__(self, log: KafkaLog) -> None:
        self._brokers, login = log.brokers, dict(log.settings.aiokafka_login)
        login["client_id"] += f"-{socket.gethostname()}-{os.getpid()}"  # shown by the group's tools
        super().__init__(
            bootstrap_servers=log.brokers.servers, metadata_max_age_ms=_METADATA_AGE_MS, **login
        )
        self._lanes = {
            ConnectionGroup.DEFAULT: Connections(login),
            ConnectionGroup.COORDINATION: Connections(login, 1.5 * _JOIN_SECONDS),
        }

    def refresh(self) -> None:
        """Drop the brokers that have left, and ask for the metadata again."""
        for connections in self._lanes.values():
            connections.keep_only(self._brokers.alive.values())
        self.force_metadata_update()

    async def ready(self, node_id: int, *, group: Any = ConnectionGroup.DEFAULT) -> bool:
        return node_id in self._brokers.alive

    async def send(
        self, node_id: int, request: Any, *, group: Any = ConnectionGroup.DEFAULT
    ) -> Any:
        if (address := self._brokers.alive.get(node_id)) is None:
            raise NodeNotReadyError(f"broker {node_id} is down")
        return await self._lanes[group].send(address, request)

    async def close(self) -> None:
        await super().close()
        await asyncio.gather(*(connections.close() for connections in self._lanes.values()))

    async def _metadata_update(self, metadata: Any, topics: Collection[str]) -> bool:
        request = MetadataRequest([*topics], allow_auto_topic_creation=False)
        answer, address = None, random.choice(self._brokers.answering)
        with suppress(KafkaError):
            answer = await self._lanes[ConnectionGroup.DEFAULT].send(address, request)
            metadata.update_metadata(answer)
        if not answer or any(it[0] or any(at[2] < 0 for at in it[3]) for it in answer.topics):
            await asyncio.sleep(_PAUSE_SECONDS)  # a topic or a partition's leader is missing
        return bool(answer)
