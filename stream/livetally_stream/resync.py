"""The exact batch, run in place while intake goes on."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from livetally.engine.change import Change, State
from livetally.engine.exact import Fit, has_outgrown
from livetally.engine.items import Item
from livetally_stream.log.base import lag
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.layout import Meta, stored_size
from livetally_stream.store.transaction import ResyncReport, Verdict
from livetally_stream.supervision import for_each_project

logger = logging.getLogger(__name__)

_CHUNK_SIZE = 10_000  # answers and numbers; Redis serves no one else while a script runs
_BYTES_AN_ANSWER = 50  # a label takes about that; a mask counts as many
_ATTEMPTS = 4
_REST_FACTOR = 2  # resyncs take at most a third of the time
_POLL_SECONDS = 0.2


class _OutdatedError(Exception):
    """The lease, the settings or the epoch changed under a resync."""


def run_resyncs(service: Service, stop: threading.Event) -> None:
    """The resync role."""
    for_each_project(service, stop, "resync", partial(_keep_exact, service, stop))


def resync(service: Service, name: str, wait: float = 0.0) -> dict[str, Any] | None:
    """Returns the summary, or None if another resync is running or this one was overtaken."""
    with service.open(name).store.hold_resync(wait) as token:
        try:
            return _resync(service.open(name), token) if token else None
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
        if is_due(meta, timer_expired=timer_expired) and (summary := resync(service, name)):
            logger.debug("resynced %s: %s", name, summary, extra={"project": name})


def _resync(opened: OpenProject, token: str) -> dict[str, Any]:
    """The results are exact if the project's count of changes is still what it was at the start."""
    began = time.monotonic()
    items = opened.store.scan_items()
    if opened.transaction().is_outdated():  # values of a newer class would not fit this model
        raise _OutdatedError
    fit = Fit(opened.project.model, items, opened.project.bans)

    def commit(build: Callable[[State], Change], report: ResyncReport | None = None) -> bool:
        """A resync never takes the write lease: it yields to intake, and may stay incomplete."""
        for attempt in range(_ATTEMPTS):
            transaction = opened.transaction()
            verdict = transaction.commit(build(transaction), resync_token=token, report=report)
            if verdict is Verdict.OUTDATED:
                raise _OutdatedError
            if verdict is Verdict.COMMITTED:
                return True
            time.sleep(0.02 * attempt)
        return False

    chunks = _chunks(items, fit.model.method.widths.item)
    committed = [commit(partial(fit.rebase, ids=names)) for names in chunks]
    committed += [
        commit(partial(fit.rescore, annotators=names)) for names in opened.store.annotator_ids()
    ]
    summary = {
        "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - began, 3),
        "annotations": fit.annotation_count,
        "drift": fit.drift(items),
        "agreement": fit.findings.agreement,
        "sweeps": fit.sweeps,
        "converged": fit.converged,
    }
    commit(partial(fit.rescore, annotators=[]), ResyncReport(summary, all(committed), opened.meta))
    return summary


def _chunks(items: Mapping[str, Item], item_width: int) -> Iterator[list[str]]:
    names, size = [], 0
    for name, item in items.items():
        names.append(name)
        size += max(len(item.answers), stored_size(item) // _BYTES_AN_ANSWER) + item_width
        if size >= _CHUNK_SIZE:
            yield names
            names, size = [], 0
    if names:
        yield names
