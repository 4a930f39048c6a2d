"""The loop, in the resync process, that finishes erasures, compactions, deletions and merges.

Each is requested by an entry in the control topic, so work that a crash has cut short is found
again here.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from livetally_stream.compaction.purge import purge
from livetally_stream.compaction.run import compact
from livetally_stream.control.entries import Merge
from livetally_stream.control.project import Project
from livetally_stream.errors import NotFoundError, UnavailableError
from livetally_stream.ingest.merging import move_answers
from livetally_stream.runtime.failures import Failures
from livetally_stream.runtime.scheduler import Scheduler
from livetally_stream.service import Service
from livetally_stream.store.failures import showing_failure

_SLOW_ROUND_SECONDS = 10.0  # between looks for unfinished deletions and merges
_LOOK_SECONDS = 0.25
_COMPACTIONS_AT_ONCE = 2  # each holds its whole project in memory
_LONGEST_PAUSE, _LONGEST_IN_OUTAGE = 600.0, 15.0  # seconds between attempts


class Housekeeping:
    def __init__(self, service: Service, stop: threading.Event) -> None:
        self._service, self._stop, self._failures = service, stop, Failures()
        self._pauses: dict[str, tuple[float, float]] = {}  # by task: a pause's length and end
        self._deletions: dict[str, int] = {}  # that were unfinished at the last slow round
        # By project: the position of the last action swept, and the epoch and resync count then.
        self._swept: dict[str, tuple[int, tuple[int, int]]] = {}

    def run(self) -> None:
        service, stop, next_slow_round = self._service, self._stop, 0.0
        turns = Scheduler("compaction", self.compact, _COMPACTIONS_AT_ONCE, service.health, stop)
        with turns:
            while not stop.wait(_LOOK_SECONDS):
                for project in (it for it in service.projects.known() if it.erasing.requests):
                    turns.wake(project.name)
                if service.projects.needs_purge:
                    self._attempt("purge", partial(purge, service))
                if time.monotonic() > next_slow_round:
                    self.finish_requests()
                    next_slow_round = time.monotonic() + _SLOW_ROUND_SECONDS

    def compact(self, name: str) -> None:
        def work() -> None:
            with showing_failure(self._service.store(name), "the compaction", "compaction"):
                compact(self._service, name, self._stop)

        self._attempt(f"compaction of {name}", work)

    def finish_requests(self) -> None:
        """Finish any interrupted deletions of projects, and move merged annotators' answers.

        A deletion is taken up only if the last call also found it unfinished. A newer one is
        probably still being carried out by its request.
        """
        earlier, self._deletions = self._deletions, self._service.projects.unfinished_deletions()
        for name, _ in earlier.items() & self._deletions.items():
            self._attempt(f"deletion of {name}", partial(self._service.finish_deletion, name))
        for project in self._service.projects.known():
            if project.actions.former_ids and not (project.is_restoring or self._stop.is_set()):
                self._attempt(f"merging in {project.name}", partial(self._sweep, project))

    def _sweep(self, project: Project) -> None:
        """Move any answers that are still under a merged annotator id to the person's present id.

        A new merge is checked once. All merges are checked again after each resync, since an answer
        that arrives later under a merged id brings a resync.
        """
        with suppress(UnavailableError), self._service.reading(project.name) as opened:
            counted, position = (opened.checkpoint.epoch, opened.checkpoint.resyncs), 0
            if (last := self._swept.get(project.creator)) and last[1] == counted:
                position = last[0]
            found = [*project.actions.after(position)]
            ids = [it.annotator for _, it in found if isinstance(it, Merge)]
            counting = {it["annotator"] for it in opened.annotators.states(ids) if it["n"]}
            # A banned annotator's answers are in no count.
            due = [it for it in ids if it in counting or it in project.bans]
            move_answers(self._service, project.name, due)
            self._swept[project.creator] = found[-1][0] if found else position, counted

    def _attempt(self, task: str, work: Callable[[], object]) -> None:
        """Call `work` and log any error, unless this task is still backing off from a failure.

        The backoff matters because each failed attempt can add messages to the log.
        """
        pause, end = self._pauses.get(task, (_LOOK_SECONDS, 0.0))
        if time.monotonic() < end:
            return
        try:
            with suppress(NotFoundError):  # the project has been deleted
                work()
            self._pauses.pop(task, None)
        except Exception as error:
            is_outage = isinstance(error, UnavailableError)
            pause = min(2 * pause, _LONGEST_IN_OUTAGE if is_outage else _LONGEST_PAUSE)
            self._pauses[task] = pause, time.monotonic() + pause
            if not self._stop.is_set():
                self._failures.log(error, task)
