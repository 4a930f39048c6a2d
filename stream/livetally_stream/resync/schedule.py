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
from livetally_stream.store.meta import Meta

logger = logging.getLogger(__name__)

_RESYNCS_AT_ONCE = 16
_REST_FACTOR = 2  # a project's resyncs take at most a third of the time
_LOOK_SECONDS = 0.1  # between looks at a project that keeps changing


def run_resyncs(service: Service, stop: threading.Event) -> None:
    rests: dict[str, tuple[str, float]] = {}  # each project's last resync, and when we first saw it

    def turn(name: str) -> float | None:
        meta = service.open(name).meta
        if rests.get(name, (None,))[0] != meta.text("last_resync"):  # ours or another replica's
            rests[name] = meta.text("last_resync"), time.monotonic()
        rested = time.monotonic() - rests[name][1]
        timer = service.config.resync_interval - rested
        if not is_due(meta, timer_expired=timer <= 0):
            stop.wait(_LOOK_SECONDS)
            return None if meta.is_synced else timer
        if (rest := _REST_FACTOR * float(meta.text("resync_cost") or 0) - rested) > 0:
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


def is_due(meta: Meta, *, timer_expired: bool) -> bool:
    requested = meta.requested_positions
    if requested is not None and not lag(meta.positions, requested):
        return True
    at_last_resync = meta.last_resync["annotations"] if meta.last_resync else 0
    grown = has_outgrown(meta.counts["annotations"], at_last_resync)
    return not meta.is_synced and (grown or timer_expired)
