"""The worker's main loop, the same for Kafka and for SQLite."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from livetally_stream.adapters.log import Message, Slice, cut
from livetally_stream.errors import NotFoundError
from livetally_stream.operations.failures import Failures
from livetally_stream.service import Service
from livetally_stream.worker.pace import Pace
from livetally_stream.worker.processor import process, process_from_log

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_PATROL_SECONDS = 1.0
_ORPHANED_SECONDS = 3.0  # after which a partition that is standing still is anyone's


class Source(NamedTuple):
    project: str
    partition: int


class Feed(Protocol):
    """Delivers messages quickly. It may drop or repeat some: only stored positions are trusted."""

    def poll(self, timeout: float) -> list[tuple[Source, Message]]:
        """About a micro-batch of what has arrived."""

    def assignment(self) -> Collection[Source]: ...


class Worker:
    """Takes what the feed delivers, and reads from the log whatever the feed skipped.

    That one rule covers a failed commit, a rebalance, the gaps that transactions leave, a stalled
    consumer and a Redis that lost data.
    """

    def __init__(self, service: Service, feed: Feed) -> None:
        self._service, self._feed = service, feed
        self._failures, self._pace = Failures(), Pace()
        self._owed: dict[Source, int] = {}  # the position to reach without the feed
        self._stalled: dict[Source, tuple[int, float]] = {}  # where each is short, and since when

    def run(self, stop: threading.Event) -> None:
        next_patrol, catching_up = 0.0, False
        while not stop.is_set():
            self._service.health.beat("processing")
            for name, delivered in self._poll(0 if catching_up else _POLL_SECONDS).items():
                with self._working_on(name):
                    self._take(name, delivered)
            catching_up = self._catch_up()
            if time.monotonic() >= next_patrol:
                self._patrol()
                next_patrol = time.monotonic() + _PATROL_SECONDS

    @contextmanager
    def _working_on(self, name: str) -> Iterator[None]:
        with self._failures.logged("processing", name):
            try:
                yield
            except NotFoundError:  # it has been deleted
                self._owed = {it: end for it, end in self._owed.items() if it.project != name}

    def _poll(self, timeout: float) -> Mapping[str, Mapping[int, Sequence[Message]]]:
        by_project: dict[str, dict[int, list[Message]]] = defaultdict(lambda: defaultdict(list))
        with self._failures.logged("reading the log"):
            for source, message in self._feed.poll(timeout):
                by_project[source.project][source.partition].append(message)
            return by_project
        time.sleep(_POLL_SECONDS)
        return {}

    def _take(self, name: str, delivered: Mapping[int, Sequence[Message]]) -> None:
        # Owed until it is known to be committed, so that any failure below is made good.
        for partition, messages in delivered.items():
            self._owe(Source(name, partition), max(message.offset for message in messages) + 1)
        opened = self._service.open(name)
        positions = dict(opened.meta.positions)
        runs = [_run(part, positions.get(part, 0), batch) for part, batch in delivered.items()]
        slices = cut([run for run in runs if run.messages], self._pace.allowance(name))
        began = time.thread_time()
        if slices and process(self._service, opened, slices):
            positions |= {run.partition: run.end for run in slices}
            self._pace.learn(name, slices, time.thread_time() - began)
        for partition in delivered:
            self._settle(Source(name, partition), positions.get(partition, 0))

    def _catch_up(self) -> bool:
        """One micro-batch for each project that is owed, so that they take turns."""
        advanced = False
        for source in {source.project: source for source in reversed(self._owed)}.values():
            self._owed[source] = self._owed.pop(source)  # its other partitions come first next time
            with self._working_on(source.project):
                began = time.thread_time()
                read = process_from_log(
                    self._service, *source, self._pace.allowance(source.project)
                )
                self._pace.learn(source.project, [read], time.thread_time() - began)
                logger.debug("read %s, partition %d, from the log up to %d", *source, read.end)
                self._settle(source, read.end)
                advanced |= read.end > read.start
                if read.end == read.start and source not in self._feed.assignment():
                    self._owed.pop(source, None)  # its own worker is at it
        return advanced

    def _patrol(self) -> None:
        """Find partitions that have messages waiting and are not moving.

        Another worker's are taken on too, a little later: positions make that safe, and it covers
        a worker that has died or a consumer group that is stuck.
        """
        assigned, now, stalled = self._feed.assignment(), time.monotonic(), {}
        names = []
        with self._failures.logged("reading the log"):
            names = [project.name for project in self._service.projects.refresh()]
        for name in names:
            with self._working_on(name):
                opened = self._service.open(name)
                ends = self._service.log.ends(opened.project.topic)
                self._service.check_not_ahead(name, opened.meta, ends)
                for partition, end in ends.items():
                    source, at = Source(name, partition), opened.meta.positions.get(partition, 0)
                    if at < end:
                        was, since = self._stalled.get(source, (None, now))
                        stalled[source] = at, since if was == at else now
                        if now - stalled[source][1] > _ORPHANED_SECONDS * (source not in assigned):
                            self._owe(source, end)
        self._stalled = stalled

    def _owe(self, source: Source, position: int) -> None:
        self._owed[source] = max(position, self._owed.get(source, 0))

    def _settle(self, source: Source, position: int) -> None:
        if position >= self._owed.get(source, 0):
            self._owed.pop(source, None)


def _run(partition: int, start: int, delivered: Iterable[Message]) -> Slice:
    """The delivered messages that follow the stored position with no gap."""
    run: list[Message] = []
    for message in delivered:
        if message.offset == start + len(run):
            run.append(message)
    return Slice(partition, start, start + len(run), run)
