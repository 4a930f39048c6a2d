"""The exact batch, run in place while intake goes on."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from typing import Any

from livetally.engine.batch import Snapshot
from livetally.engine.change import Change, State
from livetally.engine.resync import Resync, has_outgrown
from livetally_stream.adapters.log import lag
from livetally_stream.adapters.redis.layout import Meta
from livetally_stream.adapters.redis.transaction import ResyncReport, Verdict
from livetally_stream.operations.failures import for_each_project
from livetally_stream.service import OpenProject, Service

logger = logging.getLogger(__name__)

_SMALLEST_CHUNK, _LARGEST_CHUNK = 40_000, 600_000  # bytes; Redis serves no one else meanwhile
_BYTES_AN_ANNOTATOR = 500
_BREATH = 0.01  # between turns, so that a waiting worker gets one
_TURN_WAIT, _TURNS_TRIED = 3.0, 3
_REST_FACTOR = 2  # resyncs take at most a third of the time
_POLL_SECONDS = 0.2


class _OutdatedError(Exception):
    """The lease, the settings or the epoch changed under a resync, or its process is stopping."""


def run_resyncs(service: Service, stop: threading.Event) -> None:
    """The resync role."""
    for_each_project(service, stop, "resync", partial(_keep_exact, service, stop))


def resync(
    service: Service, name: str, wait: float = 0.0, stop: threading.Event | None = None
) -> dict[str, Any] | None:
    """Returns the summary, or None if another resync is running or this one was overtaken."""
    with service.open(name).store.hold_resync(wait) as token:
        try:
            return _resync(service.open(name), token, stop or threading.Event()) if token else None
        except _OutdatedError:
            return None


def is_due(meta: Meta, *, timer_expired: bool) -> bool:
    requested = meta.requested_positions
    if requested is not None and not lag(meta.positions, requested):
        return True
    at_last_resync = meta.last_resync["annotations"] if meta.last_resync else 0
    grown = has_outgrown(meta.counts["annotations"], at_last_resync)
    return not meta.is_synced and (grown or timer_expired)


def _keep_exact(service: Service, stop: threading.Event, name: str) -> None:
    last_seen, finished = None, time.monotonic()
    while not stop.wait(_POLL_SECONDS):
        meta = service.open(name).meta
        if meta.last_resync != last_seen:  # ours or another replica's
            last_seen, finished = meta.last_resync, time.monotonic()
        rested = time.monotonic() - finished
        if last_seen and rested < _REST_FACTOR * last_seen["seconds"]:
            continue
        timer_expired = rested >= service.config.resync_interval
        if is_due(meta, timer_expired=timer_expired) and (
            summary := resync(service, name, stop=stop)
        ):
            logger.debug("resynced %s: %s", name, summary, extra={"project": name})


def _resync(opened: OpenProject, token: str, stop: threading.Event) -> dict[str, Any]:
    """The results are exact if the project's count of changes is still what it was at the start."""
    began = time.monotonic()
    sizes: list[int] = []
    snapshot = Snapshot(opened.store.scan(sizes), opened.project.bans)
    if opened.transaction().is_outdated():  # values of a newer class would not fit this model
        raise _OutdatedError
    fit = Resync(opened.project.model, snapshot)

    writer = _Writer(opened, token, stop)
    start = 0
    while start < len(sizes):
        end = _chunk_end(sizes, start, writer.chunk_bytes)
        writer.commit(partial(fit.rebase, places=range(start, end)))
        start = end
    agreement = fit.findings.agreement  # worked out now, since no turn should wait for it
    annotators = chain.from_iterable(opened.store.annotator_ids())
    while names := list(islice(annotators, writer.chunk_bytes // _BYTES_AN_ANNOTATOR)):
        writer.commit(partial(fit.rescore, annotators=names))
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "annotations": fit.annotation_count,
        "drift": fit.drift(),
        "agreement": agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
    }
    report = ResyncReport(summary, writer.is_complete, opened.meta)
    writer.commit(partial(fit.rescore, annotators=[]), report)
    return summary


class _Writer:
    """Once it has met a worker it takes turns with them, each much shorter than theirs."""

    def __init__(self, opened: OpenProject, token: str, stop: threading.Event) -> None:
        self._opened, self._token, self._stop = opened, token, stop
        self._takes_turns = False
        self.chunk_bytes, self.is_complete = _SMALLEST_CHUNK, True

    def commit(self, build: Callable[[State], Change], report: ResyncReport | None = None) -> None:
        if not self._takes_turns and self._attempt(build, report):
            self.chunk_bytes = min(self.chunk_bytes + _SMALLEST_CHUNK // 4, _LARGEST_CHUNK)
            return
        self._takes_turns = True
        self.is_complete &= any(self._take_turn(build, report) for _ in range(_TURNS_TRIED))

    def _take_turn(self, build: Callable[[State], Change], report: ResyncReport | None) -> bool:
        began = time.monotonic()
        if self._stop.wait(_BREATH):
            raise _OutdatedError
        with self._opened.store.take_turn(_TURN_WAIT) as turn:
            waited = min(time.monotonic() - began, 1)
            self.chunk_bytes = max(int(waited * _LARGEST_CHUNK), _SMALLEST_CHUNK)
            return turn is not None and self._attempt(build, report, turn)

    def _attempt(
        self, build: Callable[[State], Change], report: ResyncReport | None, turn: str = ""
    ) -> bool:
        transaction = self._opened.transaction()
        verdict = transaction.commit(
            build(transaction), write_token=turn, resync_token=self._token, report=report
        )
        if verdict is Verdict.OUTDATED or self._stop.is_set():
            raise _OutdatedError
        return verdict is Verdict.COMMITTED


def _chunk_end(sizes: Sequence[int], end: int, most_bytes: int) -> int:
    while most_bytes > 0 and end < len(sizes):
        end, most_bytes = end + 1, most_bytes - sizes[end]
    return end
