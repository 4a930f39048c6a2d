"""Writes a worker's decisions to the log before Redis, and reads back any that Redis lacks.

A decision is a numbered change of an item's state, such as settling or reopening. Estimates can be
worked out again from the annotations, but decisions cannot: they depend on when resyncs ran, and
people have acted on them. So decisions have a topic of their own in the log.

A write counts only if it lands at the offset where the worker expected the partition to end. If a
deposed worker wrote first, the present one claims its partitions again and reads both messages
back. Of two decisions with one number, the first in the log stands, as it does for a consumer. If
that decision no longer fits the item, the next decision corrects it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from livetally.engine.store.items import ItemState
from livetally.records.edits import Edits
from livetally_stream.control.project import Project
from livetally_stream.errors import DisplacedError, FencedError
from livetally_stream.log.base import Batches, Ends, TopicPartition, lag
from livetally_stream.log.decisions import decisions_in
from livetally_stream.publish.announcing import announce_decisions
from livetally_stream.service import Service
from livetally_stream.store.commit import Commit, nonce
from livetally_stream.store.keys import home_of
from livetally_stream.store.queues.outbox import Events
from livetally_stream.store.writer import ProjectWriter


class DecisionLog:
    """Keeps the items in a worker's partitions consistent with the project's decisions topic.

    A decision is a change of an item's state, such as settling. It is written to the topic before
    the commit that stores and announces it, so losing Redis cannot lose a decision that anyone has
    heard of. Redis records how much of the topic it has stored. After a crash or a rebuild, the
    rest is read back into the items. The items' estimates may then be behind their decisions, so
    new decisions wait for a resync.
    """

    def __init__(self, service: Service, project: Project, writer: ProjectWriter) -> None:
        self._service, self._log, self._writer = service, service.log, writer
        self._topic, self._source = project.decisions_topic, project.topic
        ends = self._log.project_ends(project.name).get(self._topic, {})
        if len(ends) < (homes := writer.checkpoint.partitions):  # it has grown, or been upgraded
            self._log.create_project(project.name, homes)
            if len(ends := self._log.ends(self._topic)) < homes:
                self._log.grow(self._topic, homes)
        self._ends = {at: ends.get(at, 0) for at in writer.homes}
        stored = project.decisions_from(ends) | writer.checkpoint.decided
        self._positions = {at: stored.get(at, 0) for at in writer.homes}
        if lag(self._ends, self._positions):
            service.store(project.name).mark_ahead_of_log()
        if self.is_behind:
            commit = writer.begin()
            commit.set(decision_hold=(hold := nonce()))
            self._request_resync(commit)
            writer.commit(commit)
            writer.checkpoint.decision_hold = hold

    @property
    def is_behind(self) -> bool:
        return lag(self._positions, self._ends) > 0

    def read(self, commit: Commit, project: Project) -> Edits:
        """Read the next logged decisions that Redis lacks, and return them as edits to apply.

        A decision is a change of an item's state, such as settling. Commands that announce the
        decisions, and record the progress, are added to `commit`.
        """
        behind = [(at, it) for at, it in self._positions.items() if it < self._ends[at]]
        slices = [self._log.read(self._topic, at, start) for at, start in behind]
        found = []
        for read in slices:
            delivered = project.erasing.delivered.get(read.partition, 0)
            count = sum(message.offset < delivered for message in read.messages)
            for is_new, messages in enumerate((read.messages[:count], read.messages[count:])):
                own = [*decisions_in([read._replace(messages=messages)])]
                lines = b"".join(body + b"\n" for _, body in own)
                events = Events("decision", [it.item for it, _ in own], lines)
                announce_decisions(commit, project, events, to_webhooks=bool(is_new))
                found += own
        self._positions |= (positions := {read.partition: read.end for read in slices})
        commit.set(decided=positions)
        if not self.is_behind:
            self._request_resync(commit)
        return Edits.of(it.as_edit() for it, _ in found)

    def write(
        self, commit: Commit, project: Project, decisions: Sequence[ItemState]
    ) -> Callable[[], None]:
        """Add new decisions to `commit`, and return a function that writes them to the log.

        A decision is a change of an item's state, such as settling. Call the returned function
        before running the commit.
        """
        events = Events.of("decision", [it.item for it in decisions], decisions)
        by_home, homes = defaultdict(list), self._writer.checkpoint.partitions
        for item, body in zip(events.keys, events.bodies(), strict=True):
            by_home[home_of(item, homes)].append((item.encode(), body))
        places = {at: TopicPartition(self._topic, at) for at in by_home}
        starts = {place: self._positions[at] for at, place in places.items()}
        positions = {at: self._positions[at] + len(own) for at, own in by_home.items()}
        self._positions |= positions
        commit.set(decided=positions)
        announce_decisions(commit, project, events)
        return partial(self._publish, {places[at]: own for at, own in by_home.items()}, starts)

    def _publish(self, batches: Batches, starts: Ends) -> None:
        try:
            self._log.publish(batches, starts)
        except DisplacedError:  # another owner has written there, and the next claim reads it all
            raise FencedError from None

    def _request_resync(self, commit: Commit) -> None:
        commit.set(resync_request=nonce(), requested_ends=self._log.ends(self._source))
        commit.increase(changes=1)
