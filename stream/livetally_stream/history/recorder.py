"""The loop, in the resync process, that samples every project's figures for its history."""

import threading
import time
import zlib
from contextlib import suppress

from msgspec.structs import replace

from livetally_stream.errors import NotFoundError, StorageError, UnavailableError
from livetally_stream.history.samples import sample_of
from livetally_stream.runtime.failures import Failures
from livetally_stream.service import Service
from livetally_stream.store.history import SPANS, History, Sample
from livetally_stream.store.server.notifications import fingerprints

# Rounds between looks at a project with no commits, whose lag may be growing: while it has active
# annotators, and after that.
_QUIET_ROUNDS, _IDLE_ROUNDS = 6, 30


def keep_history(service: Service, stop: threading.Event) -> None:
    recorder, failures = Recorder(service), Failures()
    while not stop.wait(SPANS["hour"].step):
        with failures.logged("keeping history"), suppress(UnavailableError):  # resyncs report it
            recorder.record(time.time(), stop)


class Recorder:
    def __init__(self, service: Service) -> None:
        self._service, self._round = service, 0
        self._fingerprints: dict[str, object] = {}
        self._latest: dict[str, Sample] = {}

    def record(self, now: float, stop: threading.Event) -> None:
        """Add a sample to the history of each busy project, and of some idle ones in rotation."""
        self._round += 1
        names = [project.name for project in self._service.projects.known()]
        before = self._fingerprints
        found = dict(zip(names, fingerprints(self._service.connection, names), strict=True))
        self._latest = {name: self._latest[name] for name in names if name in self._latest}
        for name in names:
            last = self._latest.get(name)
            is_busy = not last or last.lag or before.get(name) != found[name]
            rounds = _QUIET_ROUNDS if last and last.active else _IDLE_ROUNDS
            has_turn = (self._round + zlib.crc32(name.encode())) % rounds == 0
            if (is_busy or has_turn) and not stop.is_set():
                with suppress(NotFoundError, StorageError, UnavailableError):
                    self._record(name, now)
        self._fingerprints = found

    def _record(self, name: str, now: float) -> None:
        opened, last = self._service.open(name), self._latest.get(name)
        sample = sample_of(self._service, opened, now)
        if sample and (not last or replace(last, time=sample.time) != sample):
            History(opened.store).add(sample, opened.checkpoint.instance)
            self._latest[name] = sample
