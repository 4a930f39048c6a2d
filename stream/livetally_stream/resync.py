"""The exact batch, run in place while intake goes on."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from livetally.engine.change import Change, State
from livetally.engine.exact import Resync, Snapshot, has_outgrown
from livetally_stream.log.base import lag
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.layout import Meta
from livetally_stream.store.transaction import ResyncReport, Verdict
from livetally_stream.supervision import for_each_project

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 400_000  # Redis serves no one else while a script runs
_NICENESS = 5  # where it shares cores with intake, intake comes first
_TURN_WAIT = 3.0
_REST_FACTOR = 2  # resyncs take at most a third of the time
_POLL_SECONDS = 0.2


class _OutdatedError(Exception):
    """The lease, the settings or the epoch changed under a resync, or its process is stopping."""


def run_resyncs(service: Service, stop: threading.Event) -> None:
    """The resync role."""
    os.nice(_NICENESS)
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

    def attempt(build: Callable[[State], Change], report: ResyncReport | None, turn: str) -> bool:
        transaction = opened.transaction()
        verdict = transaction.commit(
            build(transaction), write_token=turn, resync_token=token, report=report
        )
        if verdict is Verdict.OUTDATED or stop.is_set():
            raise _OutdatedError
        return verdict is Verdict.COMMITTED

    contested = False

    def commit(build: Callable[[State], Change], report: ResyncReport | None = None) -> bool:
        """Once it has met a worker, it takes short turns with them. It may stay incomplete."""
        nonlocal contested
        if not contested and attempt(build, report, ""):
            return True
        contested = True
        with opened.store.take_turn(_TURN_WAIT) as turn:
            return turn is not None and attempt(build, report, turn)

    committed = [commit(partial(fit.rebase, places=places)) for places in _chunks(sizes)]
    agreement = fit.findings.agreement  # worked out now, since no turn should wait for it
    committed += [
        commit(partial(fit.rescore, annotators=names)) for names in opened.store.annotator_ids()
    ]
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "annotations": fit.annotation_count,
        "drift": fit.drift(),
        "agreement": agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
    }
    commit(partial(fit.rescore, annotators=[]), ResyncReport(summary, all(committed), opened.meta))
    return summary


def _chunks(sizes: Sequence[int]) -> Iterator[range]:
    start = total = 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= _CHUNK_BYTES or end == len(sizes):
            yield range(start, end)
            start, total = end, 0
