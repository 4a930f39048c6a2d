"""Creates, mends, grows and empties topics."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.protocol import admin

from livetally_stream.errors import StorageError
from livetally_stream.log.base import Positions
from livetally_stream.log.kafka import protocol, topic_settings
from livetally_stream.log.kafka.cluster import RETRY_SECONDS, Cluster
from livetally_stream.log.kafka.topic_settings import CLEANUP, ORDINARY_BYTES, SIZE
from livetally_stream.log.kafka.view import Layout

logger = logging.getLogger(__name__)

_TIMEOUT_MS = 8000
_SET_ON_TOPIC = 1  # the source of a setting that is not the broker's default
_REFUSED_SETTING = (errors.PolicyViolationError, errors.InvalidConfigurationError)


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._capped: dict[str, int] = {}  # the sizes that Kafka would not raise

    async def create(self, topics: Sequence[str], partitions: int, copies: Sequence[int]) -> None:
        """Create topics with the first number of copies, and the largest size, that Kafka allows.

        It counts brokers that are down, which a client cannot see.
        """
        copies, sizes, left = [*copies], [*topic_settings.SIZES], [*topics]
        while left:
            settings = {it: topic_settings.to_create(it, copies[0], sizes[0]) for it in left}
            new = [(it, partitions, copies[0], (), [*settings[it].items()]) for it in left]
            request = admin.CreateTopicsRequest(new, _TIMEOUT_MS, False)
            refusals = {
                name: (errors.for_code(code), why)
                for name, code, why in (await self._cluster.administer(request)).topic_errors
                if code not in (0, errors.TopicAlreadyExistsError.errno)
            }
            if left := [*refusals]:
                error, why = refusals[left[0]]
                if error is errors.InvalidReplicationFactorError and copies[1:]:
                    del copies[0]
                elif error in _REFUSED_SETTING and sizes[1:]:
                    del sizes[0]
                else:
                    _check(error.errno, why, f"create the topic {left[0]}")
        for topic in topics:
            await self._wait_until(topic, lambda layout: True)

    async def mend(self, topic: str, layout: Layout) -> int:
        """Put the topic's settings right, or raise StorageError. Returns its largest message."""
        present = {name: value for name, value, _ in await self._settings(topic, layout)}
        if wrong := topic_settings.to_mend(topic, layout.copies, present):
            await self._set(topic, wrong)
            was = {name: present[name] for name in wrong}
            logger.warning("the topic %s had %s; it now has %s", topic, was, wrong)
        size, wanted = int(present.get(SIZE, ORDINARY_BYTES)), topic_settings.wanted_size(topic)
        if size == self._capped.get(topic):
            return size
        for larger in (it for it in topic_settings.SIZES if size < it <= wanted):
            try:
                await self._set(topic, {SIZE: str(larger)})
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

    async def was_auto_created(self, topic: str, layout: Layout) -> bool:
        return all(source != _SET_ON_TOPIC for *_, source in await self._settings(topic, layout))

    async def grow(self, topic: str, partitions: int) -> Layout:
        request = admin.CreatePartitionsRequest([(topic, (partitions, None))], _TIMEOUT_MS, False)
        [(_, code, why)] = (await self._cluster.administer(request)).topic_errors
        if code != errors.InvalidPartitionsError.errno:  # another request has just done it
            _check(code, why, f"give the topic {topic} {partitions} partitions")
        return await self._wait_until(topic, lambda it: len(it.partitions) >= partitions)

    async def add_copies(self, topic: str, layout: Layout, copies: int) -> Layout:
        """Add replicas to each partition that has fewer than this. Kafka then fills them."""
        task = f"raise the topic {topic} from {layout.copies} to {copies} copies"
        brokers, moves = sorted(self._cluster.brokers), []
        for index, it in layout.partitions.items():
            turn = index % len(brokers)
            replicas = [*dict.fromkeys([*it.replicas, *brokers[turn:], *brokers[:turn]])]
            if len(replicas) < copies:
                raise StorageError(f"cannot {task} until {copies} brokers are up")
            if len(it.replicas) < copies:
                moves.append((index, replicas[:copies], dict[int, bytes]()))
        request = admin.AlterPartitionReassignmentsRequest(_TIMEOUT_MS, [(topic, moves, {})], {})
        answer = await self._cluster.administer(request)
        _check(answer.error_code, answer.error_message, task)
        for _, partitions, _ in answer.responses:
            for _, code, why, _ in partitions:
                _check(code, why, task)
        logger.warning("the topic %s had %d copies; it now has %d", topic, layout.copies, copies)
        return await self._wait_until(topic, lambda it: it.copies >= copies)

    async def erase(self, topic: str, ends: Positions) -> None:
        was_compacted = False
        while (layout := await self._cluster.layout(topic)) and (
            failures := await self._delete_records(topic, layout, ends)
        ):
            if errors.PolicyViolationError in failures:  # a topic cannot be cut while compacted
                was_compacted = True
                await self._set(topic, {CLEANUP: "delete"})
            elif lasting := [it for it in failures if not it.retriable]:
                _check(lasting[0].errno, None, f"empty the topic {topic}")
            await asyncio.sleep(RETRY_SECONDS)
        if layout and was_compacted:
            await self._set(topic, {CLEANUP: topic_settings.to_create(topic, 1, 0)[CLEANUP]})

    async def _delete_records(self, topic: str, layout: Layout, ends: Positions) -> set[Any]:
        """Returns the classes of any errors."""
        cuts, codes = defaultdict(list), set()
        for index, it in layout.partitions.items():
            if ends.get(index):
                cuts[it.leader].append((index, ends[index]))
        for leader, own in cuts.items():
            request = admin.DeleteRecordsRequest([(topic, own)], _TIMEOUT_MS)
            [(_, partitions, *_)] = (await self._cluster.administer(request, leader)).topics
            codes |= {code for _, _, code, *_ in partitions if code}
        return {*map(errors.for_code, codes)}

    async def _settings(self, topic: str, layout: Layout) -> list[tuple[str, str, int]]:
        """Return the name, value and source of each setting that we depend on."""
        resource = (protocol.TOPIC_RESOURCE, topic, topic_settings.CHECKED)
        answer = await self._cluster.ask(layout.witnesses, admin.DescribeConfigsRequest([resource]))
        [(code, why, _, _, entries)] = answer.resources
        _check(code, why, f"show the settings of the topic {topic}")
        return [(name, value, source) for name, value, _, source, *_ in entries if value]

    async def _set(self, topic: str, settings: Mapping[str, str]) -> None:
        answer = await self._cluster.administer(protocol.set_settings(topic, settings))
        [(code, why, *_)] = answer.results
        _check(code, why, f"set {dict(settings)} on the topic {topic}")

    async def _wait_until(self, topic: str, is_ready: Callable[[Layout], bool]) -> Layout:
        """Wait for the brokers to hear of a change from the controller."""
        while not ((layout := await self._cluster.layout(topic)) and is_ready(layout)):
            await asyncio.sleep(RETRY_SECONDS)
        return layout


def _check(code: int, why: str | None, task: str) -> None:
    """Raise KafkaError if trying again may help, and StorageError if it needs an operator."""
    if code:
        error = errors.for_code(code)
        if error.retriable:
            raise error(why or task)
        raise StorageError(f"Kafka would not {task}: {why or error.message}")
