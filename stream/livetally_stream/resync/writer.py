"""A resync's writes to Redis: it queues results for the workers, waits, and records its end.

Every write checks the resync's fencing token, so a resync that has been replaced writes nothing.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from livetally.decisions.calibration import Calibration
from livetally_stream.errors import FencedError, UnavailableError
from livetally_stream.log.base import lag
from livetally_stream.service import OpenProject
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.content import write_calibration
from livetally_stream.store.failures import clear_failures
from livetally_stream.store.project import RESYNCS_KEPT, ProjectStore
from livetally_stream.store.queues import inbox
from livetally_stream.store.queues.outbox import Events, announce

CHUNK_SIZE = 100
"""The items or annotators in one inbox entry. An owner takes several at a time, if it has time."""

_CHUNKS_IN_FLIGHT = 128  # which bounds what the results take of Redis's memory
_FEWEST_CHUNKS_A_QUEUE = 4
_LEAST_PAUSE, _MOST_PAUSE = 0.01, 0.2  # seconds between two reads of the checkpoint
_PATIENCE_SECONDS = 30.0  # with no commit from any owner


class PostingPermit(NamedTuple):
    """Lets any process, such as a Dask worker, add a resync's results to some queues in Redis.

    A permit fixes the sequence numbers of the queue entries that may be added, so it works only
    once.
    """

    store: ProjectStore
    fence: dict[str, Any]  # what the checkpoint must still hold
    room: dict[str, range]  # the numbers of the entries that each queue may be given

    def check(self) -> Checkpoint:
        """Read the project's progress from Redis. Raises FencedError if the resync is outdated.

        The read uses this process's own connection, which after a Redis failover might still reach
        the old primary.
        """
        checkpoint = self.store.checkpoint()
        if any(getattr(checkpoint, name) != it for name, it in self.fence.items()):
            raise FencedError
        return checkpoint

    def only(self, queues: Collection[str]) -> "PostingPermit":
        return self._replace(room={queue: self.room[queue] for queue in queues})

    def post(self, chunks_for: Callable[[str], Iterator[object]]) -> list[str]:
        """Add chunks of results to the permitted queues, as far as they have room, in one commit.

        `chunks_for` gives a queue's remaining chunks. Returns the queues whose chunks have run out.
        """
        keys, token, finished = self.store.keys, self.fence["running_resync"], []
        posted = {queue: numbers.start - 1 for queue, numbers in self.room.items()}
        commit, count = Commit.to(keys.checkpoint, **self.fence, posted=posted), 0
        for queue, numbers in self.room.items():
            bodies = [packed((token, chunk)) for chunk in islice(chunks_for(queue), len(numbers))]
            for body in bodies:
                inbox.post(commit, keys, queue, body)
            count += len(bodies)
            if len(bodies) < len(numbers):
                finished.append(queue)
        if count:
            self.store.commit(commit)
        return finished


class ResyncWriter:
    """Makes one resync's commits, and waits for the workers to apply the results it has queued.

    Its methods raise FencedError once Redis may have lost writes, the settings change, or another
    resync begins. A ban does not stop a resync, or frequent bans would let none finish.
    """

    def __init__(
        self,
        opened: OpenProject,
        stop: threading.Event,
        owner_step: Callable[[], object] | None,
    ) -> None:
        """Take over from any earlier resync, and wait until its queued results are gone."""
        self._store, self._stop, self._owner_step = opened.store, stop, owner_step
        checkpoint = opened.checkpoint
        self.positions = checkpoint.positions  # the results will cover at least these
        # A request is served only by a resync that begins once the log is counted up to it.
        is_served = not lag(checkpoint.positions, checkpoint.requested_ends or {})
        self._request = checkpoint.resync_request if is_served else checkpoint.served_request
        self._hold = checkpoint.decision_hold if is_served else ""
        self._fence: dict[str, Any] = {
            "epoch": checkpoint.epoch,
            "settings_version": checkpoint.settings_version,
            "running_resync": checkpoint.running_resync,
        }
        self._set_quietly(running_resync=(token := nonce()))
        self._fence["running_resync"] = token
        # An owner that has not seen the new token may still apply an earlier resync's results.
        # Wait for those first, or they could overwrite items that we read as exact and so skip.
        self._began = self.wait_until_taken(inbox.EDITS, inbox.RESULTS)
        self._is_on_hold = bool(self._began.decision_hold)

    @property
    def permit(self) -> PostingPermit:
        """A handle by which another process can check that this resync is still the current one.

        It allows no writes.
        """
        return PostingPermit(self._store, self._fence, {})

    def check(self) -> Checkpoint:
        """Read the project's progress from Redis. Raises FencedError if the resync must stop."""
        if self._stop.is_set():
            raise FencedError
        return self.permit.check()

    def calibrate(self, calibration: Calibration) -> None:
        if calibration != self._began.calibration:
            commit = Commit.to(self._store.keys.checkpoint, **self._fence)
            write_calibration(commit, self._store.keys, calibration)
            commit.run(self._store.connection)

    def end_hold(self) -> None:
        """Let items settle and reopen again, if that was suspended until this recomputation."""
        if not self._hold:
            return
        commit = Commit.to(self._store.keys.checkpoint, **self._fence, decision_hold=self._hold)
        commit.clear("decision_hold")
        if self.check().changes != self._began.changes:  # our results will skip those items
            commit.set(resync_request=nonce())
        with suppress(FencedError):  # a new hold has begun, or else our next commit fails too
            commit.run(self._store.connection)
            self._is_on_hold = False

    def post(self, queues: Collection[str], send: Callable[[PostingPermit], list[str]]) -> None:
        """Keep some of the workers' queues filled, until `send` has no more results for them.

        `send` queues what its permit has room for, and returns the queues that it has finished.
        """
        left, most = [*queues], max(_CHUNKS_IN_FLIGHT // len(queues), _FEWEST_CHUNKS_A_QUEUE)

        def room(checkpoint: Checkpoint) -> dict[str, range]:
            waiting = {queue: inbox.waiting(checkpoint, queue) for queue in left}
            # Each commit interrupts the owners, so a queue is refilled only once it is half empty.
            return {
                queue: range(entries.stop, entries.start + most)
                for queue, entries in waiting.items()
                if len(entries) <= most // 2
            }

        while left:
            finished = send(PostingPermit(self._store, self._fence, room(self._wait_for(room))))
            left = [queue for queue in left if queue not in finished]

    def wait_until_taken(self, *sorts: str) -> Checkpoint:
        """Wait until the workers have taken what is now in each of these types of queue."""
        return self._wait_for(inbox.Barrier({}, sorts).is_passed)

    def finish(self, summary: Mapping[str, Any], cost: float) -> None:
        """Record that the resync has finished, with its summary and its cost in seconds.

        A resync recomputes all the project's estimates. They are now reported as `exact` (up to
        date with a full recomputation), unless the project has changed since the resync began, or
        its items are being kept from settling and reopening.
        """
        keys = self._store.keys
        commit = Commit.to(keys.checkpoint, **self._fence)
        commit.increase(resyncs=1)
        commit.clear("running_resync")
        clear_failures(commit, self._began, ["resync"])
        commit.push(keys.resyncs, [msgspec.json.encode(summary)], RESYNCS_KEPT)
        announce(commit, keys, [Events.of("resync", [""], [summary])])
        commit.set(last_resync=summary, resync_cost=cost, served_request=self._request)
        # While decisions are on hold, items that the batch would settle stay open.
        if not self._is_on_hold:
            commit.set(synced_changes=self._began.changes)
        self._store.commit(commit)

    def _set_quietly(self, **attributes: Any) -> None:
        """Set fields of the project's progress record in Redis, without notifying the workers.

        The workers see the change when they are woken for the resync's results.
        """
        commit = Commit.to(self._store.keys.checkpoint, **self._fence)
        commit.set(**attributes)
        commit.run(self._store.connection)

    def _wait_for(self, condition: Callable[[Checkpoint], object]) -> Checkpoint:
        """Poll the project's progress record in Redis until it meets `condition`, and return it.

        The pauses between reads grow.
        """
        commits, began = None, time.monotonic()
        last_commit_at = began
        while not condition(checkpoint := self.check()):
            now = time.monotonic()
            if checkpoint.commits != commits:
                commits, last_commit_at = checkpoint.commits, now
            if now - last_commit_at > _PATIENCE_SECONDS:
                raise UnavailableError("no worker is taking the results")
            if self._owner_step:
                self._owner_step()
            else:
                self._stop.wait(min(_LEAST_PAUSE + (now - began) / 2, _MOST_PAUSE))
        return checkpoint
