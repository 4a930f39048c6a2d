"""What an API process knows of the workers' progress, so that intake need not ask Redis."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from contextlib import suppress

from livetally.errors import LivetallyError
from livetally_stream.adapters.log import Positions, lag
from livetally_stream.adapters.redis.meta import Meta
from livetally_stream.errors import BusyError, NotFoundError, StorageError, UnavailableError

_MERGED_SECONDS = 0.25


class Backlog:
    """Tracks how long what this process appended has waited to be counted."""

    def __init__(self, most_seconds: float, meta_of: Callable[[str], Meta]) -> None:
        self._most_seconds, self._meta_of = most_seconds, meta_of
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[tuple[float, dict[int, int]]]] = defaultdict(deque)
        self._crowded: dict[str, Collection[str]] = {}

    def add(self, project: str, positions: Positions) -> None:
        now = time.monotonic()
        with self._lock:
            waiting = self._waiting[project]
            if not waiting or now - waiting[-1][0] > _MERGED_SECONDS:
                waiting.append((now, {}))
            latest = waiting[-1][1]
            latest |= {at: max(end, latest.get(at, 0)) for at, end in positions.items()}

    def refresh(self) -> None:
        for project in list(self._waiting):
            try:
                meta = self._meta_of(project)
            except (StorageError, UnavailableError):  # nothing is being counted
                continue
            except NotFoundError:
                meta = None
            with self._lock:
                self._crowded[project] = meta.crowded_items if meta else ()
                waiting = self._waiting[project]
                while waiting and not (meta and lag(meta.positions, waiting[0][1])):
                    waiting.popleft()
                if not waiting:
                    del self._waiting[project]

    def crowded_items(self, project: str) -> Collection[str]:
        if project not in self._crowded:
            self._crowded[project] = ()
            with suppress(LivetallyError):  # intake goes on without Redis
                self._crowded[project] = self._meta_of(project).crowded_items
        return self._crowded[project]

    def check(self, project: str) -> None:
        with self._lock:
            waiting = self._waiting.get(project)
            behind = time.monotonic() - waiting[0][0] if waiting else 0.0
        if 0 < self._most_seconds < behind:
            raise BusyError(
                f"the workers are {behind:.0f} s behind on project {project}; try again shortly"
            )
