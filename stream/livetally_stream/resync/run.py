"""One resync: read the partitions, run the batch, and hand its results to their owners."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import msgspec

from livetally.engine.batch.fit import Fit
from livetally_stream.errors import FencedError
from livetally_stream.resync.handover import Delivery, Handover
from livetally_stream.resync.parts import StoredPart, load_parts, post_results
from livetally_stream.runtime.executors import open_executor
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.failures import recording_failure
from livetally_stream.store.queues.inbox import RESULTS, REVIEWS, SHARES
from livetally_stream.worker.annotators import Reviews

_MOST_COST_A_CPU_SECOND = 5  # which covers the owners' and Redis's part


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
    store = service.open(name).store
    with store.hold_resync(wait) as token, recording_failure(store, "the resync", "resync"):
        if token is None:
            return None
        try:
            handover = Handover(service.open(name), stop or threading.Event(), owner_step)
            return _resync(service, name, handover)
        except FencedError:
            return None


def _resync(service: Service, name: str, handover: Handover) -> dict[str, Any]:
    began, cpu_before = time.monotonic(), time.thread_time()
    handover.begin()
    opened, dask = service.open(name), service.config.dask  # with every ban up to the beginning
    with open_executor(dask, handover.check) as executor:
        batch_began = time.monotonic()
        parts = load_parts(opened, executor)
        handover.check()  # values of a newer class would not fit this model
        opened.check_intact()
        fit = Fit(opened.model, parts)
        batch_seconds = time.monotonic() - batch_began

        handover.calibrate(fit.calibration)
        post_results(parts, opened.checkpoint.partitions, handover)
        agreement, drift = fit.agreement, parts.reduce(StoredPart.drift)[0]
        handover.wait_until_taken(RESULTS, SHARES)
        _post_reviews(opened, fit, handover)
    handover.wait_until_taken(REVIEWS)
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "batch_seconds": round(batch_seconds, 3),
        "annotations": fit.annotation_count,
        "positions": dict(handover.positions),
        "drift": drift,
        "agreement": agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
        "choice": msgspec.to_builtins(fit.choice),
        "leaderboard": msgspec.to_builtins(fit.overview),
    }
    # Time spent waiting behind a backlog is no reason for a longer rest.
    work = time.thread_time() - cpu_before + (batch_seconds if dask else 0)
    handover.finish(summary, cost=min(time.monotonic() - began, _MOST_COST_A_CPU_SECOND * work))
    return summary


def _post_reviews(opened: OpenProject, fit: Fit, handover: Handover) -> None:
    everyone = chain.from_iterable(opened.annotators.ids())

    def entries(size: int) -> Iterator[Reviews]:
        while names := list(islice(everyone, size)):
            found = {name: fit.review_of(name, opened.project.bans) for name in names}
            yield Reviews(
                {name: review for name, (review, _) in found.items()},
                {name: msgspec.json.encode(it) if it else b"" for name, (_, it) in found.items()},
            )

    def send(deliveries: list[Delivery]) -> list[str]:
        return [it.queue for it in deliveries if it.make(entries(it.chunk_size))]

    handover.post([REVIEWS], send)
