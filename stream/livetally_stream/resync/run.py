"""One resync: read the partitions, run the batch, and hand its results to their owners."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from livetally.engine.resync import Results, Resync
from livetally.engine.snapshot import Snapshot
from livetally_stream.adapters.redis.inbox import RESULTS, REVIEWS, SHARES
from livetally_stream.errors import FencedError
from livetally_stream.resync.handover import Handover
from livetally_stream.service import OpenProject, Service
from livetally_stream.worker.annotators import Reviews

# An owner counts nothing while it applies a chunk, so a project in use gets small ones.
_LIVE_CHUNK, _QUIET_CHUNK = 100, 1000  # items, or annotators
_MOST_COST_A_CPU_SECOND = 5  # which covers the owners' and Redis's part
_ANSWERS_AS_AN_ITEM = 10  # which cost about as much


def resync(
    service: Service,
    name: str,
    wait: float = 0.0,
    stop: threading.Event | None = None,
    owner_step: Callable[[], object] | None = None,
) -> dict[str, Any] | None:
    """Make the project exact, unless it changes meanwhile, and return a summary.

    Returns None if another resync is running or this one was overtaken. If the caller itself owns
    the partitions, `owner_step` lets it take the results.
    """
    with service.open(name).store.hold_resync(wait) as token:
        if token is None:
            return None
        try:
            opened = service.open(name)
            return _resync(opened, Handover(opened, stop or threading.Event(), owner_step))
        except FencedError:
            return None


def _resync(opened: OpenProject, handover: Handover) -> dict[str, Any]:
    began, cpu_before = time.monotonic(), time.thread_time()
    partitions = range(opened.meta.partitions)
    handover.begin()
    chunks = ((at, items) for at in partitions for items in opened.items.scan(at))
    snapshot = Snapshot(chunks, opened.project.bans)
    handover.check()  # values of a newer class would not fit this model
    fit = Resync(opened.model, snapshot)

    handover.calibrate(fit.calibration)
    handover.post({f"{RESULTS}{at}": _results(fit, snapshot, at, handover) for at in partitions})
    agreement, drift = fit.findings.agreement, fit.drift()
    handover.wait_until_taken(RESULTS, SHARES)
    handover.post({REVIEWS: _reviews(opened, fit, handover)})
    handover.wait_until_taken(REVIEWS)
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "annotations": fit.annotation_count,
        "drift": drift,
        "agreement": agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
    }
    # Time spent waiting behind a backlog is no reason for a longer rest.
    cpu = time.thread_time() - cpu_before
    handover.finish(summary, cost=min(time.monotonic() - began, _MOST_COST_A_CPU_SECOND * cpu))
    return summary


def _results(
    fit: Resync, snapshot: Snapshot, partition: int, handover: Handover
) -> Iterator[Results]:
    places = np.flatnonzero(snapshot.partitions == partition)
    costs = np.maximum(snapshot.answers.counts[places] / _ANSWERS_AS_AN_ITEM, 1).cumsum()
    start = 0
    while start < len(places):
        end = int(costs.searchsorted(costs[start] + _chunk_size(handover)))
        yield fit.results(places[start:end])
        start = end


def _chunk_size(handover: Handover) -> int:
    return _LIVE_CHUNK if handover.is_live else _QUIET_CHUNK


def _reviews(opened: OpenProject, fit: Resync, handover: Handover) -> Iterator[Reviews]:
    everyone = chain.from_iterable(opened.annotators.ids())
    while names := list(islice(everyone, _chunk_size(handover))):
        found = {name: fit.review_of(name, opened.project.bans) for name in names}
        yield Reviews(
            {name: review for name, (review, _) in found.items()},
            {name: msgspec.json.encode(it) if it else b"" for name, (_, it) in found.items()},
        )
