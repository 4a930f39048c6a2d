"""Runs a task for each project that has work. An idle project costs no thread and no time."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from livetally_stream.errors import NotFoundError
from livetally_stream.runtime.failures import RETRY_SECONDS, Failures
from livetally_stream.runtime.health import Health

_TICK_SECONDS = 0.1


class Scheduler:
    """Calls the function `turn` for each woken project on a thread pool, one call at a time each.

    `turn` returns the seconds until it should be called again for that project, or None to wait for
    `wake`. If `turn` raises, the error is logged, and `turn` is called again after a pause. Calling
    `wake` does not shorten that pause.
    """

    def __init__(
        self,
        task: str,
        turn: Callable[[str], float | None],
        threads: int,
        health: Health,
        stop: threading.Event,
        *,
        turns_are_brief: bool = False,
    ) -> None:
        """Prepare to call `turn` for each woken project, on up to `threads` threads.

        With `turns_are_brief`, a call that runs for five minutes fails the health check.
        """
        self._turns_are_brief = turns_are_brief
        self._task, self._turn, self._health, self._stop = task, turn, health, stop
        self._pool = ThreadPoolExecutor(threads, task)
        self._timer = threading.Thread(target=self._keep_time, name=f"{task} timer")
        self._failures, self._lock = Failures(), threading.Lock()
        self._began: dict[str, float] = {}  # for the turns that are running, or inf if queued
        self._woken: set[str] = set()  # during their turn
        self._failed: set[str] = set()
        self._due: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Wait for the running calls of the projects' task to end. `stop` must have been set."""
        self._timer.join()
        with self._lock:  # so that no turn is being submitted
            pass
        self._pool.shutdown(cancel_futures=True)

    def wake(self, project: str) -> None:
        """Have the scheduler's task run for this project as soon as possible."""
        with self._lock:
            if project in self._began:
                self._woken.add(project)
            elif project not in self._failed and not self._stop.is_set():
                self._began[project] = math.inf
                self._due.pop(project, None)
                self._pool.submit(self._run, project)

    def _run(self, project: str) -> None:
        delay: float | None = RETRY_SECONDS
        has_failed, self._began[project] = True, time.monotonic()
        with self._failures.logged(self._task, project):
            try:
                delay = self._turn(project)
            except NotFoundError:  # it has been deleted
                delay = None
            has_failed = False
        with self._lock:
            del self._began[project]
            is_next = delay == 0 or project in self._woken
            self._woken.discard(project)
            if delay:
                self._due[project] = time.monotonic() + delay
            if has_failed:
                self._failed.add(project)
        if is_next:
            self.wake(project)

    def _keep_time(self) -> None:
        while not self._stop.wait(_TICK_SECONDS):
            now = time.monotonic()
            with self._lock:
                due = [project for project, at in self._due.items() if at <= now]
                self._failed.difference_update(due)
                oldest = min([now, *self._began.values()])
            self._health.beat(self._task, oldest if self._turns_are_brief else now)
            for project in due:
                self.wake(project)
