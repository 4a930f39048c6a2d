"""Server-sent events that say only that something has changed, at most once a second."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from livetally.errors import LivetallyError
from livetally_stream.api.access import TheToken
from livetally_stream.api.middleware.reconnecting import STREAM_HEADERS
from livetally_stream.api.routes.events import KEEP_ALIVE_SECONDS, EventStream, TokenInUrl
from livetally_stream.control.tokens import Token
from livetally_stream.service import Service

router = APIRouter(tags=["events"])

_LOOK_SECONDS = 0.1
_PAUSE_SECONDS = 1.0  # after each event
_STATUS_SECONDS = 2.0  # for what no commit announces, such as a growing lag


@router.get("/v1/changes", response_class=EventStream, status_code=200)
async def follow_changes(
    request: Request,
    granted: TheToken,
    project: Annotated[
        str,
        Query(
            description="The project to follow. By default, it follows all that the token may read."
        ),
    ] = "",
    token: TokenInUrl = "",
) -> EventStream:
    """Subscribe to empty `change` events, which tell a page when to read again.

    One event comes at first. Another comes whenever what the other routes show may have changed,
    but at most once a second, however fast annotations arrive.
    """
    changes = _changes(request, granted, granted.project or project)
    return EventStream(changes, headers=STREAM_HEADERS)


async def _changes(request: Request, token: Token, project: str) -> AsyncIterator[bytes]:
    state, caller = request.app.state, request.scope["caller"]
    service: Service = state.service
    told, status = None, None
    spoke = checked = -_STATUS_SECONDS
    while not state.stop.is_set() and caller.token == token:
        servers = service.health.servers()  # reading the status would wait for a down server
        if project and all(servers.values()) and time.monotonic() - checked >= _STATUS_SECONDS:
            status, checked = await run_in_threadpool(_status, service, project), time.monotonic()
        state.notices.keep_listening()
        now = state.notices.counts[project], service.control.position, servers
        if (now, status) != told:
            told, spoke = (now, status), time.monotonic()
            yield b"event: change\ndata: {}\n\n"
            await asyncio.sleep(_PAUSE_SECONDS)
        elif time.monotonic() - spoke > KEEP_ALIVE_SECONDS:
            spoke = time.monotonic()
            yield b": keep-alive\n"
        await asyncio.sleep(_LOOK_SECONDS)


def _status(service: Service, project: str) -> object:
    try:
        return service.status(project)
    except LivetallyError as error:
        return str(error)
