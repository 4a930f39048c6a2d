"""The resync role: runs each project's resync when it is due, and keeps its history."""

import logging
import threading
import time

from livetally.engine.batch.resync import has_outgrown
from livetally_stream.history.recorder import keep_history
from livetally_stream.log.base import lag
from livetally_stream.resync.run import resync
from livetally_stream.runtime.failures import RETRY_SECONDS
from livetally_stream.runtime.scheduler import Scheduler
from livetally_stream.service import Service
from livetally_stream.service.watching import watch_projects
from livetally_stream.store.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

_RESYNCS_AT_ONCE = 16
_REST_FACTOR = 2  # a project's resyncs take at most a third of the time
_LOOK_SECONDS = 0.1  # between looks at a project that keeps changing


def run_resyncs(service: Service, stop: threading.Event) -> None:
    # Each project's last resync, whichever replica ran it, and when we first saw it.
    rests: dict[str, tuple[object, float]] = {}

    def turn(name: str) -> float | None:
        checkpoint = service.open(name).checkpoint
        if name not in rests or rests[name][0] != checkpoint.last_resync:
            rests[name] = checkpoint.last_resync, time.monotonic()
        rested = time.monotonic() - rests[name][1]
        timer = service.config.resync_interval - rested
        if not is_due(checkpoint, timer_expired=timer <= 0):
            stop.wait(_LOOK_SECONDS)
            return None if checkpoint.is_synced else timer
        if (rest := _REST_FACTOR * checkpoint.resync_cost - rested) > 0:
            stop.wait(min(rest, _LOOK_SECONDS))
            return max(rest - _LOOK_SECONDS, 0.0)
        if (summary := resync(service, name, stop=stop)) is None:
            stop.wait(_LOOK_SECONDS)
            return RETRY_SECONDS
        logger.debug("resynced %s: %s", name, summary, extra={"project": name})
        return 0

    scheduler = Scheduler("resync", turn, _RESYNCS_AT_ONCE, service.health, stop)
    with scheduler, watch_projects(service, stop, scheduler.wake):
        keep_history(service, stop)


def is_due(checkpoint: Checkpoint, *, timer_expired: bool) -> bool:
    requested = checkpoint.requested_ends or {}
    if checkpoint.has_resync_request and not lag(checkpoint.positions, requested):
        return True
    at_last_resync = checkpoint.last_resync["annotations"] if checkpoint.last_resync else 0
    grown = has_outgrown(checkpoint.counts["annotations"], at_last_resync)
    return not checkpoint.is_synced and (grown or timer_expired)
