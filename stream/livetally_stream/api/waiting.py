"""Requests that answer only once the workers have caught up."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import anyio
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from livetally_stream.adapters.log import Positions, lag
from livetally_stream.errors import UnavailableError
from livetally_stream.service import OpenProject

T = TypeVar("T")

WAIT_SECONDS = 25.0  # under the 30 s after which many clients and proxies give up


async def once_counted(
    request: Request,
    project: str,
    positions: Positions,
    read: Callable[[OpenProject], T],
    seconds: float | None = None,
) -> T | None:
    """What `read` gives once the log is counted up to these positions; None if that takes long."""

    def attempt() -> T | None:
        # The records are durable, so an outage must not look like a failure to take them.
        with suppress(UnavailableError):
            opened = request.app.state.service.open(project)
            if not lag(opened.meta.positions, positions):
                return read(opened)
        return None

    deadline, pause = time.monotonic() + (seconds or WAIT_SECONDS), 0.002
    while time.monotonic() < deadline and not request.app.state.stop.is_set():
        if (result := await run_in_threadpool(attempt)) is not None:
            return result
        await anyio.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return None


async def has_caught_up(request: Request, project: str, seconds: float | None = None) -> bool:
    """Wait until all that was acknowledged before this call is counted."""
    service = request.app.state.service
    ends = await run_in_threadpool(lambda: service.log.ends(service.projects.get(project).topic))
    return bool(await once_counted(request, project, ends, lambda opened: True, seconds))


async def caught_up(request: Request, project: str) -> None:
    if not await has_caught_up(request, project):
        raise UnavailableError(f"project {project} has annotations still to count; try again later")
