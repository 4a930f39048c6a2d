"""Carries out the erasures and compactions that have been asked of a project."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from livetally_stream.compaction.decisions import copy_decisions, has_decision_about
from livetally_stream.compaction.records import copy_records
from livetally_stream.compaction.traces import State, has_trace, is_erased_item
from livetally_stream.control.entries import Compaction, Dropped, Erasure
from livetally_stream.control.erasing import Subjects
from livetally_stream.control.project import Project
from livetally_stream.errors import FencedError, UnavailableError
from livetally_stream.log.base import Positions, lag, topic_of
from livetally_stream.publish.strays import TOPICS
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.checkpoint import bytes_up_to
from livetally_stream.store.games.hand_outs import Holdings
from livetally_stream.store.queues.announced import announced_position
from livetally_stream.store.queues.deliveries import Deliveries
from livetally_stream.store.queues.inbox import is_replaying
from livetally_stream.store.uploads import forget_uploads

_LEASE_WAIT = 60.0
_WEBHOOK_WAIT = 3.0
_LOOK_SECONDS = 0.1


def compact(
    service: Service,
    name: str,
    stop: threading.Event | None = None,
    owner_step: Callable[[], object] | None = None,
) -> None:
    """Carry out a project's requested compactions and erasures, unless another process is.

    1. Seal: start new segments in the annotations topic. The offsets there are the "cut".
    2. Copy: append the records from before the cut that are still in force, without those that are
       being erased. Intake and counting go on, and workers skip the copies.
    3. Commit: with counting paused, copy the decisions if any mentions what is being erased. One
       entry in the control topic then has the project start at the cut, and Redis is wiped.
    4. Drop: delete what lies before the cut and, when erasing, all that the output topics hold. The
       workers count the copies, and publish every state again.
    5. Check: ask for another erasure if a worker that had lost its partitions has written late.

    A crash before the commit leaves copies that never count, and the next attempt drops them. After
    the commit, the next call goes on from step 4. `purge` then removes what is left in the control
    topic and in the servers' files.

    A caller that stands in for the workers passes `owner_step`, a function that does one round of
    their work. It is called while the rewritten log is replayed.
    """
    store = service.store(name)
    with store.hold_compaction() as token:
        project = service.projects.get(name, fresh=True)
        if token and project.erasing.requests:
            _Job(service, project, token, stop or threading.Event()).run(owner_step)


class _Job:
    def __init__(
        self, service: Service, project: Project, token: str, stop: threading.Event
    ) -> None:
        self._service, self._log, self._token, self._stop = service, service.log, token, stop
        self._name, self._born = project.name, project.born
        self._store, erasing = service.store(project.name), project.erasing
        self._is_committed = erasing.awaits_drop
        last = erasing.compaction
        self._covers = last.covers if last and self._is_committed else max(erasing.requests)
        self._requests = erasing.requests_up_to(self._covers)
        self._subjects = Subjects.of(self._requests)

    def run(self, owner_step: Callable[[], object] | None) -> None:
        if not (self._is_committed or self._is_needed()):
            self._service.control.append(Dropped(self._name, self._covers))
            return
        entry = None if self._is_committed else self._copy()
        with self._store.hold_for_maintenance(_LEASE_WAIT) as token:
            if token is None:
                raise UnavailableError(f"another command is repairing project {self._name}")
            if entry:
                self._commit(entry)
            epoch = self._drop()
        self._wait_for_replay(owner_step)
        if self._has_late_message(epoch):
            annotators, items = self._subjects
            self._service.control.append(Erasure(self._name, [*annotators], [*items]))
        compacted_at = self._project().erasing.compacted_at
        self._service.control.append(Dropped(self._name, self._covers, compacted_at))

    def _project(self) -> Project:
        """Read the project afresh, and raise FencedError if this compaction must stop.

        It must if the process is stopping, the project was replaced, or the lease was lost.
        """
        project = self._service.projects.get(self._name, fresh=True)
        if self._stop.is_set() or project.born != self._born:
            raise FencedError("the compaction was interrupted")
        if self._store.compactor() != self._token:
            raise FencedError("another process has taken over the compaction")
        return project

    def _is_needed(self) -> bool:
        """Return whether the project's log has to be rewritten.

        It need not be if the only requests are to erase annotators or items of which it has no
        trace.
        """
        is_asked_for = any(not (it.annotators or it.items) for it in self._requests)
        opened = self._service.open(self._name)
        return is_asked_for or has_trace(self._service, opened, self._subjects)

    def _copy(self) -> Compaction:
        topic = topic_of(self._name)
        cut = self._log.seal([topic])[topic]
        project = self._project()  # with the settings that all before the cut was sent under
        entry = Compaction(
            self._name,
            project.started_at,
            dict(cut),
            dict(project.decision_starts),
            secrets.token_hex(8),
            self._covers,
        )
        copy_records(self._log, project, entry, self._subjects, self._project)
        entry.ends = dict(self._log.ends(topic))
        return entry

    def _commit(self, entry: Compaction) -> None:
        self._store.fence_owners(range(self._service.open(self._name).checkpoint.partitions))
        opened = self._service.open(self._name)
        project = opened.project
        delivered, entry.delivered_actions = self._delivered(opened)
        if self._subjects.ids and has_decision_about(self._log, project, self._subjects):
            ends = self._log.ends(project.decisions_topic)
            is_all_delivered = not lag({**project.decisions_from(ends), **delivered}, ends)
            starts, ends = copy_decisions(self._log, project, self._subjects)
            entry.decision_starts, delivered = dict(starts), ends if is_all_delivered else {}
        entry.delivered = dict(delivered)
        self._project()  # raises if the job has been stopped or taken over
        self._service.control.append(entry)
        if self._project().erasing.copy_id != entry.id:
            raise FencedError("another compaction came first")

    def _delivered(self, opened: OpenProject) -> tuple[Positions, int]:
        """Return the log positions up to which the webhooks have been sent decisions and actions.

        Clearing the project from Redis empties the webhooks' queue, so everything later is queued
        again.
        """
        erasing, announced = opened.project.erasing, announced_position(self._store)
        queues = [Deliveries(self._store, it) for it in opened.project.webhooks.values()]
        deadline = time.monotonic() + _WEBHOOK_WAIT
        while not all(it.is_drained(opened.checkpoint.epoch) for it in queues):
            if self._stop.wait(_LOOK_SECONDS) or time.monotonic() > deadline:
                return erasing.delivered, erasing.delivered_actions
        opened.check_intact()
        return opened.checkpoint.decided, announced

    def _drop(self) -> int:
        """Delete the log's messages from before the copies, and the other traces of erased data.

        Returns the project's epoch, a rising number that each published state carries. States with
        that number or a higher one are free of the erased data.
        """
        self._forget_starting_qualities()
        opened = self._service.open(self._name)
        project, log = self._project(), self._log
        log.erase(project.topic, project.starts)
        if decision_starts := project.decisions_from(log.ends(project.decisions_topic)):
            log.erase(project.decisions_topic, decision_starts)
        if not self._subjects.ids:
            return opened.checkpoint.epoch
        if log.has_output_topics:
            outputs = [topic_of(self._name, holding) for holding in TOPICS.values()]
            for topic, ends in log.seal(outputs).items():
                log.erase(topic, ends)
            # After a crash the workers will have gone on, and their new states were just erased.
            if bytes_up_to((now := self._service.open(self._name).checkpoint).outbox_head):
                self._store.request_replay(instance=now.instance)
                self._service.open(self._name)
        holdings = Holdings(self._service.connection, self._name, project.creator)
        holdings.forget(self._subjects.annotators, lambda it: is_erased_item(it, self._subjects))
        forget_uploads(self._service.connection, self._name)
        return opened.checkpoint.epoch

    def _forget_starting_qualities(self) -> None:
        project = self._project()
        given = project.model.settings.starting_quality or {}
        kept = {name: it for name, it in given.items() if name not in self._subjects.annotators}
        if kept != given:
            settings = msgspec.structs.replace(project.model.settings, starting_quality=kept)
            self._service.projects.declare(self._name, settings, replaces=project.declaration)

    def _wait_for_replay(self, owner_step: Callable[[], object] | None) -> None:
        """Wait until the project's rewritten log has been replayed into Redis.

        This waits through any outage, since starting the job again would cost another replay.
        """
        while not self._stop.wait(0 if owner_step else _LOOK_SECONDS):
            if owner_step:
                owner_step()
            with suppress(UnavailableError):
                if not is_replaying(self._service.open(self._name).checkpoint):
                    return
        raise FencedError("the compaction was interrupted")

    def _has_late_message(self, epoch: int) -> bool:
        """Return whether erased data has been logged again since the compaction began.

        A worker that has lost its partitions without noticing can still write such a message. A
        published state counts as such a message if its epoch, a number that rises when the project
        is rebuilt, is below `epoch`.
        """
        actions = self._project().actions
        if any(action.rule for it in self._subjects.annotators for action in actions.of(it)):
            return True
        holdings = ("decisions", *(("estimates", "annotators") * self._log.has_output_topics))
        for topic in (topic_of(self._name, it) for it in holdings if self._subjects.ids):
            for message in self._log.messages(
                topic, self._log.starts(topic), self._log.ends(topic)
            ):
                with suppress(msgspec.DecodeError):
                    state = msgspec.json.decode(message.value or b"", type=State)
                    if state.epoch < epoch and state.is_about(self._subjects):
                        return True
        return False
