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
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.failures import clear_failures
from livetally_stream.store.meta import Meta
from livetally_stream.store.project import RESYNCS_KEPT, ProjectStore
from livetally_stream.store.queues import inbox
from livetally_stream.store.queues.outbox import Events, announce

_FENCE = ("epoch", "declarations", "resync")
_ENTRIES_IN_FLIGHT = 24  # which bounds what the results take of Redis's memory
# An owner counts nothing while it applies an entry, so a project in use gets small ones.
_LIVE_CHUNK, _QUIET_CHUNK = 100, 1000  # items, or annotators
_LIVE_SECONDS = 5.0  # after a record is counted, for which a project is in use
_PATIENCE_SECONDS = 30.0  # with no commit from any owner


class Delivery(NamedTuple):
    """Permission to post some entries to one queue. Any process can use it, but only once."""

    store: ProjectStore
    fence: dict[str, str]
    queue: str
    posted: int  # so far
    room: int  # for more entries
    chunk_size: int  # how many items or annotators each should hold

    def make(self, entries: Iterator[object]) -> bool:
        """Post as many entries as there is room for. Returns whether they have run out."""
        keys = self.store.keys
        commit = Commit(keys, {**self.fence, f"posted:{self.queue}": self.posted or ""})
        bodies = [packed((self.fence["resync"], entry)) for entry in islice(entries, self.room)]
        for body in bodies:
            commit.add("post", keys.inbox, (self.queue, body))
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
        self._began = meta = opened.meta
        self.positions = meta.positions  # its results cover at least these
        self._processed, self._live_until = meta.number("processed"), 0.0
        # A request is served only by a resync that begins once the log is counted up to it.
        is_served = not lag(meta.positions, meta.requested_positions or {})
        self._request = meta.text("resync_request" if is_served else "served_request")
        self._fence = {name: meta.text(name) for name in _FENCE}

    def begin(self) -> None:
        """Fence out any earlier resync, and let edits that are on their way reach their items."""
        self._commit(Commit(self._store.keys, self._fence), resync=nonce())
        self._began = self.wait_until_taken(inbox.EDITS, inbox.SHARES)

    def check(self) -> Meta:
        """Read `meta`, and raise FencedError if this resync should stop."""
        meta = self._store.meta()
        if meta.number("processed") != self._processed:
            self._processed = meta.number("processed")
            self._live_until = time.monotonic() + _LIVE_SECONDS
        if self._stop.is_set() or any(meta.text(name) != it for name, it in self._fence.items()):
            raise FencedError
        return meta

    def calibrate(self, calibration: Calibration) -> None:
        commit = Commit(self._store.keys, self._fence)
        commit.set({"calibration": msgspec.json.encode(calibration)})
        self._commit(commit)

    def post(self, queues: Collection[str], send: Callable[[list[Delivery]], list[str]]) -> None:
        """Have entries sent as fast as the queues' owners take them.

        `send` makes any of the deliveries that it is offered, and returns the queues that it has
        no more for.
        """
        left, window = {*queues}, max(_ENTRIES_IN_FLIGHT // len(queues), 2)

        def deliveries(meta: Meta) -> list[Delivery]:
            size = _LIVE_CHUNK if time.monotonic() < self._live_until else _QUIET_CHUNK
            fence = {name: self._fence[name] for name in _FENCE}
            waiting = {queue: inbox.waiting(meta, queue) for queue in queues if queue in left}
            return [
                Delivery(self._store, fence, queue, entries.stop - 1, window - len(entries), size)
                for queue, entries in waiting.items()
                if len(entries) < window
            ]

        while left:
            left -= {*send(deliveries(self._wait_for(deliveries)))}

    def wait_until_taken(self, *sorts: str) -> Meta:
        """Wait for what is now in each sort of queue, in turn."""
        return self._wait_for(inbox.Barrier({}, sorts).is_passed)

    def finish(self, summary: Mapping[str, Any], cost: float) -> None:
        """Record the summary and cost. The project is exact if it is unchanged since `begin`."""
        keys, text = self._store.keys, msgspec.json.encode(summary)
        commit = Commit(keys, self._fence)
        commit.set(
            {
                "last_resync": text,
                "last_exact_at": summary["finished_at"],
                "resync_cost": cost,
                "synced": self._began.number("changes"),
                "served_request": self._request,
            }
        )
        commit.increase({"resyncs": 1})
        clear_failures(commit, self._store, self._began, ["resync"])
        commit.push(keys.resyncs, [text], RESYNCS_KEPT)
        announce(commit, keys, [Events.of("resync", [""], [summary])])
        self._commit(commit)

    def _commit(self, commit: Commit, **fence: str) -> None:
        fence["resync_step"] = nonce()  # so that a repeat fails the fence
        commit.set(fence)
        self._store.commit(commit)
        self._fence |= fence

    def _wait_for(self, condition: Callable[[Meta], object]) -> Meta:
        commits, since = None, time.monotonic()
        while not condition(meta := self.check()):
            if meta.number("commits") != commits:
                commits, since = meta.number("commits"), time.monotonic()
            waited = time.monotonic() - since
            if waited > _PATIENCE_SECONDS:
                raise UnavailableError("no worker is taking the results")
            if self._owner_step:
                self._owner_step()
            else:
                self._stop.wait(min(0.01 + waited / 4, 0.2))
        return meta
