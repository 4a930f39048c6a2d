"""One resync: reads the items, runs the batch, and sends the changed results to the workers.

The resync runs under a lease. The project is marked exact only after the workers have applied the
results, and then the findings about annotators.

The batch starts cold, and not from the live estimates, because a live Dawid-Skene can settle on
swapped labels, which a warm start would keep. The results record which annotators were banned when
the resync ran, and a later ban starts another resync.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import msgspec

from livetally.engine.batch.fit import Fit
from livetally_stream.errors import FencedError
from livetally_stream.resync.parts import RedisPart, load_parts, post_results
from livetally_stream.resync.writer import CHUNK_SIZE, ResyncWriter
from livetally_stream.runtime.executors import open_executor
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.failures import recording_failure
from livetally_stream.store.queues.inbox import RESULTS, REVIEWS, SHARES
from livetally_stream.worker.annotators import ReviewChunk

_MOST_COST_A_CPU_SECOND = 5  # which covers the owners' and Redis's part


def resync(
    service: Service,
    name: str,
    wait: float = 0.0,
    stop: threading.Event | None = None,
    owner_step: Callable[[], object] | None = None,
) -> dict[str, Any] | None:
    """Recompute a whole project in one batch, replace its live estimates, and return a summary.

    The project's status then reports its estimates as `exact`, unless it changed meanwhile. Returns
    None if another resync is running, or if this one was stopped or made out of date. Normally the
    workers apply the results. A caller that stands in for the workers passes `owner_step`, a
    function that does one round of their work.
    """
    store = service.open(name).store
    with store.hold_resync(wait) as token, recording_failure(store, "the resync", "resync"):
        if token is None:
            return None
        try:
            return _resync(service, name, stop or threading.Event(), owner_step)
        except FencedError:
            return None


def _resync(
    service: Service, name: str, stop: threading.Event, owner_step: Callable[[], object] | None
) -> dict[str, Any]:
    began, cpu_before = time.monotonic(), time.thread_time()
    opened = service.open(name)
    may_decide = _has_every_decision(service, opened)
    writer = ResyncWriter(opened, stop, owner_step)
    opened, dask = service.open(name), service.config.dask  # with every ban up to the beginning
    with open_executor(dask, writer.check) as executor, ThreadPoolExecutor(1) as thread:
        batch_began = time.monotonic()
        parts = load_parts(opened, executor, writer.permit)
        writer.check()  # values of a newer class would not fit this model
        opened.check_intact()
        fit = Fit(opened.model, parts)
        batch_seconds = time.monotonic() - batch_began

        writer.calibrate(fit.calibration)
        if may_decide:
            writer.end_hold()
        # No item's result depends on the review, so it runs while the owners apply the results.
        reviewing = thread.submit(_review, fit)
        post_results(parts, opened.checkpoint, writer)
        writer.wait_until_taken(RESULTS, SHARES)
        agreement, drift, review_cpu = reviewing.result()
        reviews = _review_chunks(opened, fit)
        writer.post([REVIEWS], lambda permit: permit.post(lambda queue: reviews))
    writer.wait_until_taken(REVIEWS)
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "batch_seconds": round(batch_seconds, 3),
        "annotations": fit.annotation_count,
        "positions": dict(writer.positions),
        "drift": drift,
        "agreement": agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
        "choice": msgspec.to_builtins(fit.choice),
        "leaderboard": msgspec.to_builtins(fit.overview),
    }
    # Time spent waiting behind a backlog is no reason for a longer rest.
    work = time.thread_time() - cpu_before + review_cpu + (batch_seconds if dask else 0)
    writer.finish(summary, cost=min(time.monotonic() - began, _MOST_COST_A_CPU_SECOND * work))
    return summary


def _has_every_decision(service: Service, opened: OpenProject) -> bool:
    """Return whether this resync may end a hold that keeps items from settling or reopening.

    It may once Redis has every such change of state (decision) that is in the log, and no backup is
    being restored. Returns False if there is no hold.
    """
    if opened.project.is_restoring or not opened.checkpoint.decision_hold:
        return False
    return not opened.homes_behind(service.log.ends(opened.project.decisions_topic))


def _review(fit: Fit) -> tuple[float | None, float, float]:
    """Assess the annotators. Returns their mean agreement, the drift and this thread's CPU time.

    The drift is how far the incrementally updated estimates were from the recomputed ones.
    """
    return fit.agreement, fit.parts.reduce(RedisPart.drift)[0], time.thread_time()


def _review_chunks(opened: OpenProject, fit: Fit) -> Iterator[ReviewChunk]:
    """Yield, in chunks, the resync's assessment and confusion matrix of every stored annotator."""
    everyone = chain.from_iterable(opened.annotators.ids())
    while names := list(islice(everyone, CHUNK_SIZE)):
        found = {name: fit.review_of(name, opened.project.bans) for name in names}
        yield ReviewChunk(
            {name: review for name, (review, _) in found.items()},
            {name: msgspec.json.encode(it) if it else b"" for name, (_, it) in found.items()},
        )
