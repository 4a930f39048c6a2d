"""Copies each project's events from Redis to its Kafka output topics, at least once and in order.

The worker that owns the project's partition 0 does this, up to ten times a second, or without a
pause under a backlog.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain

from murmurhash2 import murmurhash2

from livetally_stream.log.base import Batches, TopicPartition, topic_of
from livetally_stream.publish.strays import TOPICS, output_ends, renew_epoch_after_strays
from livetally_stream.service import Service
from livetally_stream.store.queues.outbox import Entry, OutputEnds, Publication, RelayCursor

_SEED = 0x9747B28C  # of Kafka's default partitioner
_PAUSE_SECONDS = 0.1  # so that under light load several commits share one publication
_HANDOVER_SECONDS = 0.5  # for the project's last relay to finish and record what it was sending


class Relay:
    """Publishes projects' events from Redis to Kafka, and keeps its cursor in Redis.

    A relay that has lost its partition may still publish late, and put an old state on top of a
    newer one. To notice that, the cursor records where the output topics ended, and a publication
    counts only if it lands exactly there. Any other message is a "stray". Unless the stray's key is
    about to be published again, every state is published again, under a higher epoch (a number by
    which consumers tell newer states from older).

    Kafka's own producer fencing would need a client, with its threads and connections, for each
    project.
    """

    def __init__(
        self,
        service: Service,
        stop: threading.Event,
        is_ours: Callable[[str], bool] = lambda project: True,
    ) -> None:
        self._service, self._stop, self._is_ours = service, stop, is_ours
        self._cursors: dict[str, str] = {}  # where we last saw or left each project's cursor
        self._published: dict[str, Publication] = {}  # each project's last, unless one has failed

    def publish(self, project: str) -> float | None:
        """Publish the project's next events to Kafka.

        Returns the seconds until this should be called again, or None if there is nothing more to
        do.
        """
        cursor, last = RelayCursor(self._service.connection, project), self._published.get(project)
        is_ours = self._is_ours(project)
        if not (is_ours or last):
            return None
        pending = cursor.advance(last)
        if pending is None or not is_ours:
            self._published.pop(project, None)
            return None
        has_moved = self._cursors.get(project) != pending.cursor
        self._cursors[project] = pending.cursor
        if not pending.entries:
            return None
        if has_moved:
            self._stop.wait(_HANDOVER_SECONDS)
            return 0

        self._published.pop(project, None)
        if last and last.ends == pending.recorded and last.ends.epoch == pending.epoch:
            ends = last.ends.positions
        else:
            ends = output_ends(self._service.log, project)
            if renew_epoch_after_strays(self._service, project, pending, ends):
                return 0
        ends = self._service.log.publish(self._batches(project, pending.entries), ends)
        self._cursors[project] = end = pending.entries[-1].id
        self._published[project] = Publication(pending.cursor, end, OutputEnds(pending.epoch, ends))
        if self._stop.wait(0 if pending.is_full else _PAUSE_SECONDS):
            cursor.advance(self._published[project])  # there will be no next turn to do it
        return 0

    def _batches(self, project: str, entries: Sequence[Entry]) -> Batches:
        """Group the entries' events by the Kafka topic and partition that each should go to."""
        groups = [events for entry in entries for events in entry.events]
        batches: dict[TopicPartition, list[tuple[bytes, bytes]]] = {}
        for wanted, holding in TOPICS.items():
            if not (own := [events for events in groups if events.type == wanted]):
                continue
            keys = map(str.encode, chain.from_iterable(events.keys for events in own))
            bodies = chain.from_iterable(events.bodies() for events in own)
            topic, by_partition = topic_of(project, holding), defaultdict(list)
            count = self._service.log.partition_count(topic)
            for pair in zip(keys, bodies, strict=True):
                by_partition[partition_of(pair[0], count)].append(pair)
            batches |= {TopicPartition(topic, at): it for at, it in by_partition.items()}
        return batches


def partition_of(key: bytes, count: int) -> int:
    """Choose a key's partition as Kafka's own clients would."""
    return int(murmurhash2(key, _SEED) & 0x7FFFFFFF) % count
