"""Creates Kafka topics, corrects their settings, adds partitions and deletes their messages."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from confluent_kafka import KafkaError
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
)

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log.base import Positions
from livetally_stream.log.kafka import topic_settings
from livetally_stream.log.kafka.admin import Admin, Layout, NoTopicError
from livetally_stream.log.kafka.topic_settings import CLEANUP, ORDINARY_BYTES, SIZE

logger = logging.getLogger(__name__)

_REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
_SEGMENT_AGE, _BRIEF_AGE = "segment.ms", "500"
_AGEING_SECONDS = 1.0  # for every broker to hear of that setting, and for a segment to be that old


class Topics:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._capped: dict[str, int] = {}  # the sizes that Kafka would not raise

    def create(self, topics: Sequence[str], partitions: int, copies: Sequence[int]) -> None:
        """Create topics, with the first replication factor in `copies` that Kafka accepts.

        They also get the largest message size that Kafka accepts. The factors are tried in turn
        because a client cannot tell the highest that is allowed: Kafka's limit includes brokers
        that are down, and clients see only the live ones.
        """
        copies, sizes, left = [*copies], [*topic_settings.SIZES], [*topics]
        while left:
            refusals = self._try_to_create(left, partitions, copies[0], sizes[0])
            if left := [*refusals]:
                error = refusals[left[0]]
                choices = sizes if error.code() in _REFUSED_SETTING else copies
                del choices[0]
                if not choices:
                    raise StorageError(f"Kafka would not create the topic {left[0]}: {error.str()}")
        for topic in topics:
            self._wait_until(topic, lambda layout: True)

    def mend(self, topic: str, layout: Layout) -> int:
        """Correct a topic's settings, and return the largest message that it accepts, in bytes.

        Raises StorageError if Kafka refuses a necessary change.
        """
        present = {it.name: it.value for it in self._settings(topic)}
        if wrong := topic_settings.to_mend(topic, layout.copies, present):
            self._set(topic, wrong)
            was = {name: present[name] for name in wrong}
            logger.warning("the topic %s had %s; it now has %s", topic, was, wrong)
        size, wanted = int(present.get(SIZE, ORDINARY_BYTES)), topic_settings.wanted_size(topic)
        if size == self._capped.get(topic):
            return size
        for larger in (it for it in topic_settings.SIZES if size < it <= wanted):
            try:
                self._set(topic, {SIZE: str(larger)})
            except StorageError:
                if larger == ORDINARY_BYTES:
                    raise
            else:
                logger.warning("the topic %s had %s %d; it now has %d", topic, SIZE, size, larger)
                return larger
        if size < wanted:
            self._capped[topic] = size
            logger.info("Kafka holds the messages of %s to %d bytes", topic, size)
        return size

    def was_auto_created(self, topic: str) -> bool:
        return not any(map(_is_of_topic, self._settings(topic)))

    def grow(self, topic: str, partitions: int) -> Layout:
        new = [NewPartitions(topic, partitions)]
        self._admin.ask(
            f"give the topic {topic} {partitions} partitions",
            lambda client, seconds: client.create_partitions(new, request_timeout=seconds),
            [KafkaError.INVALID_PARTITIONS],  # another request has just done it
        )
        return self._wait_until(topic, lambda it: it.partitions >= partitions)

    def add_copies(self, topic: str, layout: Layout, copies: int) -> Layout:
        """Add replicas to each partition that has fewer than this. Kafka then fills them."""
        task = f"raise the topic {topic} from {layout.copies} to {copies} copies"
        brokers, moves = sorted(self._admin.brokers.alive), {}
        for index, present in enumerate(layout.replicas):
            turn = index % len(brokers)
            replicas = [*dict.fromkeys([*present, *brokers[turn:], *brokers[:turn]])]
            if len(replicas) < copies:
                raise StorageError(f"cannot {task} until {copies} brokers are up")
            if len(present) < copies:
                moves[index] = replicas[:copies]
        self._admin.retry(lambda: self._admin.brokers.reassign(task, topic, moves))
        logger.warning("the topic %s had %d copies; it now has %d", topic, layout.copies, copies)
        return self._wait_until(topic, lambda it: it.copies >= copies)

    @contextmanager
    def rolling(self, topics: Collection[str]) -> Iterator[None]:
        """Have a message that is sent within the block begin a new segment of its partition.

        A broker deletes only whole segments, and never the last. So erased messages would stay on
        its disk for as long as later ones shared their segment. Kafka has no request to roll a
        segment, but it rolls one that is older than `segment.ms` when the next message comes.
        """
        with ExitStack() as stack:
            for topic in topics:
                ages = self._settings(topic, [_SEGMENT_AGE])
                chosen = next((it.value for it in ages if _is_of_topic(it)), None)
                try:
                    self._set(topic, {_SEGMENT_AGE: _BRIEF_AGE})
                except StorageError as error:
                    logger.warning("erased messages may stay on the brokers' disks: %s", error)
                else:  # ours is still there if an earlier attempt was cut short
                    usual = None if chosen == _BRIEF_AGE else chosen
                    stack.callback(self._set, topic, {_SEGMENT_AGE: usual})
            time.sleep(_AGEING_SECONDS if topics else 0)
            yield

    def erase(self, topic: str, ends: Positions) -> None:
        """Delete a topic's messages before these offsets.

        Kafka refuses that for a compacted topic, so its `cleanup.policy` is changed for the moment.
        """
        was_compacted = False

        def cut() -> None:
            nonlocal was_compacted
            if not (layout := self._admin.layout(topic)):
                return
            cuts = {at: end for at, end in ends.items() if end and at < layout.partitions}
            if not self._admin.brokers.delete_records(topic, layout.leaders, cuts):
                was_compacted = True
                self._set(topic, {CLEANUP: "delete"})
                raise UnavailableError(f"the topic {topic} is still compacted")

        with suppress(NoTopicError):
            self._admin.retry(cut)
            if was_compacted:
                self._set(topic, {CLEANUP: topic_settings.to_create(topic, 1, 0)[CLEANUP]})

    def _try_to_create(
        self, topics: Sequence[str], partitions: int, copies: int, most_bytes: int
    ) -> dict[str, KafkaError]:
        """Create topics, and return the error for each whose replicas or settings were refused."""
        new = [
            NewTopic(
                it, partitions, copies, config=topic_settings.to_create(it, copies, most_bytes)
            )
            for it in topics
        ]
        exists = KafkaError.TOPIC_ALREADY_EXISTS
        results = self._admin.ask(
            f"create the topic {topics[0]}",
            lambda client, seconds: client.create_topics(new, request_timeout=seconds),
            [exists, KafkaError.INVALID_REPLICATION_FACTOR, *_REFUSED_SETTING],
        )
        return {name: it for name, it in results.items() if it is not None and it.code() != exists}

    def _settings(self, topic: str, names: Collection[str] = topic_settings.CHECKED) -> list[Any]:
        """Read the topic's settings that are in `names`: by default, those that livetally needs."""
        wanted = [ConfigResource(ConfigResource.Type.TOPIC, topic)]
        [entries] = self._admin.ask(
            f"show the settings of the topic {topic}",
            lambda client, seconds: client.describe_configs(wanted, request_timeout=seconds),
        ).values()
        return [it for it in entries.values() if it.name in names and it.value]

    def _set(self, topic: str, settings: Mapping[str, str | None]) -> None:
        """Change a topic's settings. None gives one the broker's default."""
        change_to, reset = AlterConfigOpType.SET, AlterConfigOpType.DELETE
        entries = [
            ConfigEntry(name, value, incremental_operation=reset if value is None else change_to)
            for name, value in settings.items()
        ]
        change = [ConfigResource(ConfigResource.Type.TOPIC, topic, incremental_configs=entries)]
        self._admin.ask(
            f"set {dict(settings)} on the topic {topic}",
            lambda client, seconds: client.incremental_alter_configs(
                change, request_timeout=seconds
            ),
        )

    def _wait_until(self, topic: str, is_ready: Callable[[Layout], bool]) -> Layout:
        """Poll a topic's metadata until `is_ready` accepts it, and return the topic's layout."""

        def check() -> Layout:
            if (layout := self._admin.describe([topic]).get(topic)) and is_ready(layout):
                return layout
            raise UnavailableError(f"the change to the topic {topic} has not reached the brokers")

        return self._admin.retry(check)


def _is_of_topic(setting: Any) -> bool:
    """Return whether a setting was made on the topic itself, and is not the broker's default."""
    return ConfigSource(setting.source) == ConfigSource.DYNAMIC_TOPIC_CONFIG
