"""A resync's side of the inbox: it posts results, and waits for the owners to take them."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from livetally.decisions.calibration import Calibration
from livetally_stream.errors import FencedError, UnavailableError
from livetally_stream.log.base import lag
from livetally_stream.service import OpenProject
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.failures import clear_failures
from livetally_stream.store.project import RESYNCS_KEPT, ProjectStore
from livetally_stream.store.queues import inbox
from livetally_stream.store.queues.outbox import Events, announce

_ENTRIES_IN_FLIGHT = 24  # which bounds what the results take of Redis's memory
# An owner counts nothing while it applies an entry, so a project in use gets small ones.
_LIVE_CHUNK, _QUIET_CHUNK = 100, 1000  # items, or annotators
_LIVE_SECONDS = 5.0  # after a record is counted, for which a project is in use
_PATIENCE_SECONDS = 30.0  # with no commit from any owner


class Delivery(NamedTuple):
    """Permission to post some entries to one queue. Any process can use it, but only once."""

    store: ProjectStore
    fence: dict[str, Any]
    queue: str
    posted: int  # so far
    room: int  # for more entries
    chunk_size: int  # how many items or annotators each should hold

    def make(self, entries: Iterator[object]) -> bool:
        """Post as many entries as there is room for. Returns whether they have run out."""
        keys = self.store.keys
        commit = Commit.to(keys.checkpoint, **self.fence, posted={self.queue: self.posted})
        token = self.fence["running_resync"]
        bodies = [packed((token, entry)) for entry in islice(entries, self.room)]
        for body in bodies:
            inbox.post(commit, keys, self.queue, body)
        if bodies:
            self.store.commit(commit)
        return len(bodies) < self.room


class Handover:
    """Passes one resync's results to the owners, and records its end.

    It raises FencedError once the epoch or the settings change, or another resync begins.
    A ban does not stop it, or frequent bans would let none finish.
    """

    def __init__(
        self,
        opened: OpenProject,
        stop: threading.Event,
        owner_step: Callable[[], object] | None,
    ) -> None:
        self._store, self._stop, self._owner_step = opened.store, stop, owner_step
        self._began = checkpoint = opened.checkpoint
        self.positions = checkpoint.positions  # its results cover at least these
        self._processed, self._live_until = checkpoint.processed, 0.0
        # A request is served only by a resync that begins once the log is counted up to it.
        is_served = not lag(checkpoint.positions, checkpoint.requested_ends or {})
        self._request = checkpoint.resync_request if is_served else checkpoint.served_request
        self._fence: dict[str, Any] = {
            "epoch": checkpoint.epoch,
            "settings_version": checkpoint.settings_version,
            "running_resync": checkpoint.running_resync,
        }

    def begin(self) -> None:
        """Fence out any earlier resync, and let edits that are on their way reach their items."""
        self._commit(self._begin(), running_resync=(token := nonce()))
        self._fence["running_resync"] = token
        self._began = self.wait_until_taken(inbox.EDITS, inbox.SHARES)

    def check(self) -> Checkpoint:
        """Read the checkpoint, and raise FencedError if this resync should stop."""
        checkpoint = self._store.checkpoint()
        if checkpoint.processed != self._processed:
            self._processed = checkpoint.processed
            self._live_until = time.monotonic() + _LIVE_SECONDS
        if self._stop.is_set() or any(
            getattr(checkpoint, name) != it for name, it in self._fence.items()
        ):
            raise FencedError
        return checkpoint

    def calibrate(self, calibration: Calibration) -> None:
        self._commit(self._begin(), calibration=calibration)

    def post(self, queues: Collection[str], send: Callable[[list[Delivery]], list[str]]) -> None:
        """Have entries sent as fast as the queues' owners take them.

        `send` makes any of the deliveries that it is offered, and returns the queues that it has
        no more for.
        """
        left, window = {*queues}, max(_ENTRIES_IN_FLIGHT // len(queues), 2)

        def deliveries(checkpoint: Checkpoint) -> list[Delivery]:
            size = _LIVE_CHUNK if time.monotonic() < self._live_until else _QUIET_CHUNK
            fence = dict(self._fence)
            waiting = {queue: inbox.waiting(checkpoint, queue) for queue in queues if queue in left}
            return [
                Delivery(self._store, fence, queue, entries.stop - 1, window - len(entries), size)
                for queue, entries in waiting.items()
                if len(entries) < window
            ]

        while left:
            left -= {*send(deliveries(self._wait_for(deliveries)))}

    def wait_until_taken(self, *sorts: str) -> Checkpoint:
        """Wait for what is now in each sort of queue, in turn."""
        return self._wait_for(inbox.Barrier({}, sorts).is_passed)

    def finish(self, summary: Mapping[str, Any], cost: float) -> None:
        """Record the summary and cost. The project is exact if it is unchanged since `begin`."""
        keys, commit = self._store.keys, self._begin()
        commit.increase(resyncs=1)
        commit.clear("running_resync")
        clear_failures(commit, self._began, ["resync"])
        commit.push(keys.resyncs, [msgspec.json.encode(summary)], RESYNCS_KEPT)
        announce(commit, keys, [Events.of("resync", [""], [summary])])
        self._commit(
            commit,
            last_resync=summary,
            resync_cost=cost,
            synced_changes=self._began.changes,
            served_request=self._request,
        )

    def _begin(self) -> Commit:
        return Commit.to(self._store.keys.checkpoint, **self._fence)

    def _commit(self, commit: Commit, **attributes: Any) -> None:
        commit.set(**attributes)
        self._store.commit(commit)

    def _wait_for(self, condition: Callable[[Checkpoint], object]) -> Checkpoint:
        commits, since = None, time.monotonic()
        while not condition(checkpoint := self.check()):
            if checkpoint.commits != commits:
                commits, since = checkpoint.commits, time.monotonic()
            waited = time.monotonic() - since
            if waited > _PATIENCE_SECONDS:
                raise UnavailableError("no worker is taking the results")
            if self._owner_step:
                self._owner_step()
            else:
                self._stop.wait(min(0.01 + waited / 4, 0.2))
        return checkpoint
