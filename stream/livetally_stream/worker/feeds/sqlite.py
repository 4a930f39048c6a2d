"""Delivers the SQLite log's messages to the worker in embedded mode.

SQLite cannot notify another process of a write, so the feed polls the log's size.
"""

import fcntl
import threading
import time
from contextlib import suppress
from typing import IO

from livetally_stream.log.base import Positions, Slice, project_of
from livetally_stream.log.sqlite.log import SqliteLog
from livetally_stream.runtime.failures import RETRY_SECONDS, Failures
from livetally_stream.service import Service
from livetally_stream.worker.feeds.base import MICRO_BATCH_BYTES, Callback

_BUSY_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.002, 0.02
_BUSY_SECONDS = 2.0  # after the last message


class SqliteFeed:
    """Polls the SQLite log for new messages. Every project has a single partition.

    The worker that holds a file lock gets all the projects, and any other worker stands by.
    """

    def __init__(self, service: Service) -> None:
        assert isinstance(service.log, SqliteLog)
        self._service, self._log = service, service.log
        self._assignment: frozenset[int] = frozenset()

    def run(self, stop: threading.Event, on_messages: Callback, on_assignment: Callback) -> None:
        self._on_messages, failures = on_messages, Failures()
        with (self._service.config.data / "worker.lock").open("w") as lock:
            while not _try_lock(lock):
                if stop.wait(RETRY_SECONDS):
                    return
            seen, last_message = self._log.size(), 0.0
            self._assignment = frozenset([0])
            for project in self._service.projects.refresh():
                on_assignment(project.name)
            while True:
                is_busy = time.monotonic() - last_message < _BUSY_SECONDS
                if stop.wait(_BUSY_POLL_SECONDS if is_busy else _IDLE_POLL_SECONDS):
                    return
                with failures.logged("reading the log"):
                    for topic, size in self._log.grown_since(seen):
                        seen, last_message = max(seen, size), time.monotonic()
                        if name := project_of(topic):
                            on_messages(name)

    def assignment(self, project: str) -> frozenset[int]:
        return self._assignment

    def take(self, project: str, positions: Positions) -> list[Slice]:
        topic = self._service.projects.get(project).topic
        read = self._log.read(topic, 0, positions[0], MICRO_BATCH_BYTES)
        if sum(len(message.value or b"") for message in read.messages) >= MICRO_BATCH_BYTES:
            self._on_messages(project)
        return [read] if read.messages else []


def _try_lock(file: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
