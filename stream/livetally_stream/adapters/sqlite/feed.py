"""Embedded mode's feed: it polls the SQLite log."""

import time
from collections.abc import Collection

from livetally_stream.adapters.log import Message
from livetally_stream.adapters.sqlite.log import SqliteLog
from livetally_stream.service import Service
from livetally_stream.worker.loop import Source

_POLL_SECONDS = 0.005


class SqliteFeed:
    def __init__(self, service: Service) -> None:
        assert isinstance(service.log, SqliteLog)
        self._service, self._log = service, service.log
        self._drained_at = -1
        self._next: dict[Source, int] = {}

    def poll(self, timeout: float) -> list[tuple[Source, Message]]:
        deadline = time.monotonic() + timeout
        while (size := self._log.size()) == self._drained_at:
            if time.monotonic() >= deadline:
                return []
            time.sleep(_POLL_SECONDS)
        delivered: list[tuple[Source, Message]] = []
        for project in self._service.projects.refresh():
            source = Source(project.name, 0)
            if self._next.get(source, -1) < project.starts.get(0, 0):
                # The newest message shows the worker how much it has to read for itself.
                self._next[source] = max(
                    self._log.ends(project.topic)[0] - 1, project.starts.get(0, 0)
                )
            read = self._log.read(project.topic, 0, self._next[source])
            self._next[source] = read.end
            delivered += ((source, message) for message in read.messages)
        if not delivered:
            self._drained_at = size
        return delivered

    def assignment(self) -> Collection[Source]:
        return self._next.keys()
