"""The resync process: runs each project's resync when it is due, and starts background upkeep.

The upkeep records projects' history, and carries out compactions and erasures.

A resync is due when the annotations have grown by a tenth (from 100 on), when changes have waited
for the timer, on request, and after new settings, a ban or a possible loss of Redis's writes. The
project's next resync must then wait for twice as long as this one ran, or for ten times its CPU
time if that is less. The second limit applies when a resync has spent most of its time waiting for
busy workers. Up to 16 projects are resynced at once.
"""

import logging
import threading
import time

from livetally.engine.batch.resync import FIRST_RESYNC, has_outgrown
from livetally_stream.history.recorder import keep_history
from livetally_stream.log.base import lag
from livetally_stream.resync.housekeeping import Housekeeping
from livetally_stream.resync.run import resync
from livetally_stream.runtime.failures import RETRY_SECONDS
from livetally_stream.runtime.scheduler import Scheduler
from livetally_stream.service import Service
from livetally_stream.service.watching import watch_projects
from livetally_stream.store.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

_RESYNCS_AT_ONCE = 16
_REST_FACTOR = 2  # a project's resyncs take at most a third of the time
# A small project under steady load grows by a tenth many times a second, and a resync moves its
# estimates very little. So growth alone starts no resync until the last is this old.
_LEAST_REST_SECONDS = 2.0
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
        if (rest := rest_after(checkpoint, service.config.resync_interval) - rested) > 0:
            stop.wait(min(rest, _LOOK_SECONDS))
            return max(rest - _LOOK_SECONDS, 0.0)
        if (summary := resync(service, name, stop=stop)) is None:
            stop.wait(_LOOK_SECONDS)
            return RETRY_SECONDS
        logger.debug("resynced %s: %s", name, summary, extra={"project": name})
        return 0

    scheduler = Scheduler("resync", turn, _RESYNCS_AT_ONCE, service.health, stop)
    housekeeping = threading.Thread(target=Housekeeping(service, stop).run, name="housekeeping")
    with scheduler, watch_projects(service, stop, scheduler.wake):
        housekeeping.start()
        keep_history(service, stop)
        housekeeping.join()


def is_due(checkpoint: Checkpoint, *, timer_expired: bool) -> bool:
    """Return whether the project needs a resync, which recomputes all its estimates in a batch.

    It does if one was requested, or if it has changed and either has grown by a tenth or its timer
    has expired.
    """
    grown = has_outgrown(checkpoint.annotations, _annotations_at_last_resync(checkpoint))
    return _is_requested(checkpoint) or (not checkpoint.is_synced and (grown or timer_expired))


def rest_after(checkpoint: Checkpoint, interval: float) -> float:
    """Return the seconds that must pass between the project's last resync and the next."""
    is_first = _annotations_at_last_resync(checkpoint) < FIRST_RESYNC
    least = 0 if is_first or _is_requested(checkpoint) else min(_LEAST_REST_SECONDS, interval)
    return max(_REST_FACTOR * checkpoint.resync_cost, least)


def _is_requested(checkpoint: Checkpoint) -> bool:
    """Whether a resync was requested, and the records sent before the request are counted."""
    requested = checkpoint.requested_ends or {}
    return checkpoint.has_resync_request and not lag(checkpoint.positions, requested)


def _annotations_at_last_resync(checkpoint: Checkpoint) -> int:
    return int(checkpoint.last_resync["annotations"]) if checkpoint.last_resync else 0
