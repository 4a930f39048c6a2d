"""What an API process knows of the workers' progress, so that intake need not ask Redis."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from livetally.errors import LivetallyError, quoted
from livetally_stream.errors import BusyError, NotFoundError, StorageError, UnavailableError
from livetally_stream.log.base import Positions, lag
from livetally_stream.store.checkpoint import Checkpoint

_MERGED_SECONDS = 0.25
_MOST_LOAD = 4  # times its limit, for the answers to one item that are waiting


class _Appended(NamedTuple):
    at: float
    positions: dict[int, int]
    loads: defaultdict[str, float]  # by item, as shares of its limit


class Backlog:
    """Tracks how long this process's appended records wait to be counted, to refuse overload."""

    def __init__(
        self,
        most_seconds: float,
        checkpoint_of: Callable[[str], Checkpoint],
        was_just_compacted: Callable[[str], bool],
    ) -> None:
        self._most_seconds, self._checkpoint_of = most_seconds, checkpoint_of
        self._was_just_compacted = was_just_compacted
        self._excused_until: dict[str, float] = {}  # a compaction's replay is no sign of overload
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[_Appended]] = defaultdict(deque)
        self._crowded: dict[str, Collection[str]] = {}
        self._flooded: dict[str, str | None] = {}  # an item, by project

    def add(self, project: str, positions: Positions, loads: Mapping[str, float]) -> None:
        now = time.monotonic()
        with self._lock:
            waiting = self._waiting[project]
            if not waiting or now - waiting[-1].at > _MERGED_SECONDS:
                waiting.append(_Appended(now, {}, defaultdict(float)))
            latest = waiting[-1].positions
            latest |= {at: max(end, latest.get(at, 0)) for at, end in positions.items()}
            for item, load in loads.items():
                waiting[-1].loads[item] += load

    def refresh(self) -> None:
        for project in list(self._waiting):
            try:
                checkpoint = self._checkpoint_of(project)
            except (StorageError, UnavailableError):  # nothing is being counted
                continue
            except NotFoundError:
                checkpoint = None
            with self._lock:
                self._crowded[project] = checkpoint.crowded if checkpoint else ()
                if checkpoint and checkpoint.replay_ends and self._was_just_compacted(project):
                    self._excused_until[project] = time.monotonic()
                waiting = self._waiting[project]
                while waiting and not (
                    checkpoint and lag(checkpoint.positions, waiting[0].positions)
                ):
                    waiting.popleft()
                self._flooded[project] = _flooded_item(waiting)
                if not waiting:
                    del self._waiting[project]

    def has_followed(self, project: str) -> bool:
        """Return whether this process has appended to the project, and since read its progress."""
        return project in self._flooded

    def crowded_items(self, project: str) -> Collection[str]:
        if project not in self._crowded:
            self._crowded[project] = ()
            with suppress(LivetallyError):  # intake goes on without Redis
                self._crowded[project] = self._checkpoint_of(project).crowded
        return self._crowded[project]

    def check(self, project: str) -> None:
        with self._lock:
            waiting = self._waiting.get(project)
            since = waiting[0].at if waiting else math.inf
        behind = time.monotonic() - max(since, self._excused_until.get(project, since))
        if 0 < self._most_seconds < behind:
            raise BusyError(
                f"the workers are {behind:.0f} s behind on project {project}; try again shortly"
            )
        if item := self._flooded.get(project):
            raise BusyError(f"item {quoted(item)} has too many answers waiting; try again shortly")


def _flooded_item(waiting: Iterable[_Appended]) -> str | None:
    """Return an item whose uncounted answers add up to over four times its size limit, if any.

    Redis cannot show that such an item is full until the answers are counted.
    """
    totals: dict[str, float] = defaultdict(float)
    for appended in waiting:
        for item, load in appended.loads.items():
            totals[item] += load
    return next((item for item, total in totals.items() if total > _MOST_LOAD), None)
