"""The log on Kafka, through confluent-kafka."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import msgspec

from livetally_stream.config import Config
from livetally_stream.errors import DisplacedError, StorageError, TooLargeError, UnavailableError
from livetally_stream.log.base import (
    CONTROL_TOPIC,
    Batches,
    Ends,
    Log,
    NewMessage,
    Positions,
    Slice,
    TopicPartition,
    project_of,
)
from livetally_stream.log.kafka.admin import Admin, Layout
from livetally_stream.log.kafka.brokers import EARLIEST, Brokers
from livetally_stream.log.kafka.client_settings import ClientSettings
from livetally_stream.log.kafka.identities import Identities
from livetally_stream.log.kafka.producer import Producer
from livetally_stream.log.kafka.provisioning import Provisioning
from livetally_stream.log.kafka.reader import Reader
from livetally_stream.log.kafka.topic_settings import ORDINARY_BYTES, topics_of
from livetally_stream.log.kafka.topics import Topics
from livetally_stream.runtime.threads import run_reserved

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 2.0  # how often an append first checks its topic
_FRAMING_BYTES = 16 * 1024  # more than a message's key and headers take
_LARGE_BYTES = ORDINARY_BYTES - _FRAMING_BYTES  # a body that some brokers might refuse
_PUBLISHING_LINGER_MS = 10  # with none, librdkafka sends a backlog's states a few at a time
_FEW_MESSAGES = 20  # which go without that wait, since a turn waits for its decisions
_KEPT_FIELD_BYTES = 16 * 1024


class KafkaLog(Log):
    has_output_topics = True

    def __init__(self, config: Config) -> None:
        self.settings = settings = ClientSettings(config)
        self._partitions = config.partitions
        self._checked: dict[str, float] = {}  # when each topic was last checked for an append
        self._control: tuple[float, Positions] = (-math.inf, {})  # when it was described; its ends
        self._mistimed: set[str] = set()  # the topics whose timestamps have been reported
        if settings.oauth:
            settings.oauth.current()  # so that a refusal is blamed on the issuer, not on Kafka

        def is_stopping() -> bool:
            return self.stopping is not None and self.stopping.is_set()

        with ExitStack() as stack:
            self.brokers = brokers = Brokers(config.kafka or "", settings.aiokafka_login)
            stack.callback(brokers.close)
            self._producer = Producer(settings, brokers, is_stopping, linger_ms=0)
            stack.callback(self._producer.close)
            self._publisher = Producer(settings, brokers, is_stopping, _PUBLISHING_LINGER_MS)
            stack.callback(self._publisher.close)
            self._reader = Reader(settings, brokers, self.report_producer_time)
            stack.callback(self._reader.close)
            self._admin = Admin(settings, brokers, is_stopping, self._renew_clients)
            stack.callback(self._admin.close)
            self._topics = Topics(self._admin)
            self._provisioning = Provisioning(self._admin, self._topics, config.replication)
            self._identities = Identities(self._provisioning.open_control())
            if config.kafka_setting:  # some are refused only by a producer
                self._producer.connect()
            self._stack = stack.pop_all()

    def create_project(self, project: str, partitions: int | None = None) -> None:
        self._provisioning.create_project(project, partitions or self._partitions)

    def mend_project(self, project: str) -> None:
        self._provisioning.mend_project(project)

    def mend(self, topic: str) -> int:
        """Correct a topic's settings, and return the largest message that it accepts, in bytes."""
        return self._topics.mend(topic, self._identities.check(topic, self._admin.layout(topic)))

    def identities(self, project: str) -> dict[str, str]:
        layouts = self._admin.describe(topics_of(project))
        return {topic: self._identities.of(layout) for topic, layout in layouts.items()}

    def pin(self, topic: str, identity: str) -> None:
        self._checked.pop(topic, None)
        if self.last_layout(topic):  # the project may have grown, or have a new topic
            with suppress(UnavailableError, StorageError):
                self._admin.describe([topic])
        self._identities.pin(topic, identity)

    def last_layout(self, topic: str) -> Layout | None:
        """Return the topic's cached id, replicas and leaders, or None if it was never looked up."""
        return self._admin.layouts.get(topic)

    def check_not_replaced(self, topic: str) -> None:
        """Raise StorageError if the cached metadata shows that the topic has been recreated."""
        if layout := self.last_layout(topic):
            self._identities.check(topic, layout)

    def grow(self, topic: str, partitions: int) -> None:
        self._topics.grow(topic, partitions)

    def project_ends(self, project: str) -> dict[str, Positions]:
        found = {topic: self._admin.ends(topic) for topic in topics_of(project)}
        return {topic: it[1] if it else {} for topic, it in found.items()}

    def seal(self, topics: Sequence[str]) -> dict[str, Positions]:
        found = {topic: dict(it[1]) for topic in topics if (it := self._admin.ends(topic))}
        used = [TopicPartition(it, at) for it in found for at, end in found[it].items() if end]
        with self._topics.rolling({place.topic for place in used}):
            for (topic, partition), end in self._producer.seal(used).result().items():
                found[topic][partition] = end
        return {topic: found.get(topic, {}) for topic in topics}

    def starts(self, topic: str) -> Positions:
        layout, starts = self._admin.ends(topic, EARLIEST) or (None, {})
        self._identities.check(topic, layout)
        return starts

    def erase(self, topic: str, ends: Positions) -> None:
        """Delete the topic's messages before these offsets.

        The topic itself is never deleted, since recreating it under the same name would confuse the
        clients that have its old metadata.
        """
        self._topics.erase(topic, ends)

    def partition_count(self, topic: str) -> int:
        layout = self.last_layout(topic) or self._admin.layout(topic)
        return layout.partitions if layout else 1

    def append(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        if self._needs_check(topic, messages):
            self._check(topic, messages)
        with self._appending(topic):
            ends = self._producer.append(topic, messages).result()
        return {place.partition: end for place, end in ends.items()}

    async def append_async(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        if self._needs_check(topic, messages):
            await run_reserved("intake", self._check, topic, messages)
        with self._appending(topic):
            ends = await asyncio.wrap_future(self._producer.append(topic, messages))
        return {place.partition: end for place, end in ends.items()}

    def publish(self, batches: Batches, ends: Ends) -> Ends:
        ordinary = {}
        for place, own in batches.items():
            start = 0
            for at in [at for at, (_, body) in enumerate(own) if len(body) > _LARGE_BYTES]:
                ends = self._publish({place: own[start:at]}, ends)
                ends = self._publish_large(place, *own[at], ends)
                start = at + 1
            ordinary[place] = own[start:]
        return self._publish(ordinary, ends)

    def ends(self, topic: str) -> Positions:
        # Every process polls the control topic, so while that stands still one request must do.
        is_recent = topic == CONTROL_TOPIC and time.monotonic() - self._control[0] < _CHECK_SECONDS
        if is_recent and (last := self._control[1]) == self._admin.known_ends(topic):
            return last
        layout, ends = self._admin.ends(topic) or (None, {})
        self._identities.check(topic, layout)
        if topic == CONTROL_TOPIC:
            self._control = time.monotonic(), ends
        return ends

    def read(self, topic: str, partition: int, start: int) -> Slice:
        return self._reader.read(TopicPartition(topic, partition), start)

    def report_producer_time(self, place: TopicPartition, offset: int) -> None:
        """Warn, once for each topic, of an annotation that the broker did not timestamp."""
        if place.topic not in self._mistimed and project_of(place.topic):
            self._mistimed.add(place.topic)
            logger.warning(
                "%s, partition %d, offset %d, has its producer's timestamp, as may others: it was "
                "written while the topic lacked LogAppendTime. Such messages are counted, but "
                "their producers' clocks decide which revision stands and which classes apply",
                *(*place, offset),
            )

    def close(self) -> None:
        self._stack.close()

    def _renew_clients(self) -> None:
        self._reader.is_outdated = True
        self._producer.renew()
        self._publisher.renew()

    def _needs_check(self, topic: str, messages: Sequence[NewMessage]) -> bool:
        is_due = time.monotonic() - self._checked.get(topic, -math.inf) > _CHECK_SECONDS
        return is_due or any(len(message.body) > _LARGE_BYTES for message in messages)

    def _check(self, topic: str, messages: Sequence[NewMessage]) -> None:
        """Before an append, check that the topic was not recreated, and can take these messages.

        Wrong settings of a project's topic are corrected too.
        """
        largest = max((len(message.body) for message in messages), default=0)
        if topic == CONTROL_TOPIC:  # a wrong setting must not stop a revocation
            self._identities.check(topic, self._admin.layout(topic))
        elif largest + _FRAMING_BYTES > (limit := self.mend(topic)) and largest > _LARGE_BYTES:
            raise TooLargeError(
                f"a record takes {largest:,} bytes, and Kafka allows {topic} only {limit:,}"
            )
        self._producer.connect()
        self._checked[topic] = time.monotonic()

    @contextmanager
    def _appending(self, topic: str) -> Iterator[None]:
        """If an append in the `with` block fails, make the next append check the topic first.

        That check may repair the topic, or explain the failure.
        """
        try:
            yield
        except (UnavailableError, TooLargeError) as error:
            self._checked.pop(topic, None)
            raise UnavailableError(str(error)) from None

    def _publish(self, batches: Batches, ends: Ends) -> Ends:
        batches = {place: own for place, own in batches.items() if own}
        is_few = sum(map(len, batches.values())) <= _FEW_MESSAGES
        landed = (self._producer if is_few else self._publisher).publish(batches).result()
        for place, batch in batches.items():
            if landed[place] != (expected := ends.get(place, 0) + len(batch)):
                raise DisplacedError(
                    f"{place.topic}, partition {place.partition}, ends at {landed[place]} and not "
                    f"at {expected}: it has refused a message, or has had someone else's"
                )
        return {**ends, **landed}

    def _publish_large(self, place: TopicPartition, key: bytes, state: bytes, ends: Ends) -> Ends:
        """Publish a large JSON message, without its biggest fields if it is too big for Kafka."""
        if len(state) + _FRAMING_BYTES <= self.mend(place.topic):
            with suppress(TooLargeError):
                return self._publish({place: [(key, state)]}, ends)
        logger.warning(
            "%s cannot take the %d bytes of %r, so it is abridged", place.topic, len(state), key
        )
        fields = msgspec.json.decode(state, type=dict[str, msgspec.Raw])
        kept = {name: it for name, it in fields.items() if len(it) <= _KEPT_FIELD_BYTES}
        omitted = [name for name in fields if name not in kept]
        return self._publish(
            {place: [(key, msgspec.json.encode(kept | {"omitted": omitted}))]}, ends
        )
