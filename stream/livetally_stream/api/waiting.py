"""Holds back a request's response until the workers have applied its records to the estimates."""

import asyncio
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from livetally.records import Edit
from livetally_stream.api.commit_notices import CommitNotices
from livetally_stream.errors import UnavailableError
from livetally_stream.log.base import Positions
from livetally_stream.queries.scores import results_of
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.queues.inbox import Barrier, is_replaying

WAIT_SECONDS = 25.0  # under the 30 s after which many clients and proxies give up

_HURRY_SECONDS = 1.0  # between reminders to a project's owner that requests are waiting
_LOOK_SECONDS = 0.25  # in case a notice of a commit is lost


class _Waiter(NamedTuple):
    barrier: Barrier
    edits: Sequence[Edit]
    results: asyncio.Future[dict[str, Any] | None]


class Waiters:
    """Holds requests, such as those with `wait=true`, until workers have processed their records.

    After each commit to a project, one read of Redis serves all its waiting requests.
    """

    def __init__(self, service: Service, notices: CommitNotices, stop: threading.Event) -> None:
        self._service, self._notices, self._stop = service, notices, stop
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[str, list[_Waiter]] = {}
        self._news: dict[str, asyncio.Event] = {}
        self._hurried = dict[str, float]()
        self._tasks: set[asyncio.Task[None]] = set()

    async def once_counted(
        self,
        project: str,
        positions: Positions,
        edits: Sequence[Edit] = (),
        seconds: float | None = None,
    ) -> dict[str, Any] | None:
        """Wait until the workers have counted the log up to `positions`, and return the results.

        The results are the new states of the items that `edits` changed, and each answer's score.
        Returns None after `seconds` (25 by default), or if the results are too large to return.
        """
        waiter = _Waiter(Barrier(positions), edits, self._loop.create_future())
        if project not in self._waiting:
            self._waiting[project], self._news[project] = [], asyncio.Event()
            self._tasks.add(task := asyncio.create_task(self._serve(project)))
            task.add_done_callback(self._tasks.discard)
        self._waiting[project].append(waiter)
        self._news[project].set()  # its commit may have come already
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds or WAIT_SECONDS):
                return await waiter.results
        return None

    async def _serve(self, project: str) -> None:
        waiting, news = self._waiting[project], self._news[project]
        self._notices.callbacks[project] = partial(self._loop.call_soon_threadsafe, news.set)
        while waiting:
            # A listener that has only just begun may not have subscribed yet, so look again soon.
            listened = self._notices.keep_listening()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(listened, _LOOK_SECONDS)):
                    await news.wait()
            news.clear()
            try:
                answers = await run_reserved("waiting", self._look, project, [*waiting])
                for waiter, results in answers:
                    if not waiter.results.done():
                        waiter.results.set_result(results)
            except Exception as error:
                for waiter in filter(lambda it: not it.results.done(), waiting):
                    waiter.results.set_exception(error)
            waiting[:] = [waiter for waiter in waiting if not waiter.results.done()]
        del self._waiting[project], self._news[project], self._notices.callbacks[project]

    def _look(
        self, project: str, waiting: list[_Waiter]
    ) -> list[tuple[_Waiter, dict[str, Any] | None]]:
        """Return the waiting requests whose records are now counted, each with its results."""
        if self._stop.is_set():
            return [(waiter, None) for waiter in waiting]
        # The records are durable, so an outage must not look like a failure to take them.
        with suppress(UnavailableError):
            opened = self._service.open(project)
            if is_replaying(opened.checkpoint):  # the items may lack answers from other partitions
                return []
            ready = [waiter for waiter in waiting if waiter.barrier.is_passed(opened.checkpoint)]
            if len(ready) < len(waiting):
                self._hurry(opened)
            if any(waiter.edits for waiter in ready):
                results = results_of(opened, [it.edits for it in ready])
                opened.check_intact()
                return [*zip(ready, results, strict=True)]
            return [(waiter, {"items": [], "scores": []}) for waiter in ready]
        return []

    def _hurry(self, opened: OpenProject) -> None:
        """Ask the project's worker to update annotators without delay, for the next few seconds."""
        name, now = opened.project.name, time.monotonic()
        if now - self._hurried.get(name, -math.inf) > _HURRY_SECONDS:
            opened.store.note_awaited()
            self._hurried[name] = now


async def has_caught_up(request: Request, project: str, seconds: float | None = None) -> bool:
    """Wait until every record accepted before this call is counted. Returns False on timeout."""
    service = request.app.state.service
    ends = await run_in_threadpool(lambda: service.log.ends(service.projects.get(project).topic))
    return bool(await request.app.state.waiters.once_counted(project, ends, seconds=seconds))


async def caught_up(request: Request, project: str) -> None:
    if not await has_caught_up(request, project):
        raise UnavailableError(f"project {project} has annotations still to count; try again later")
