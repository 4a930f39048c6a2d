"""The FastAPI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from livetally.errors import InputError, LivetallyError, SettingsError
from livetally_stream.api import access, schemas
from livetally_stream.api.batches import SharedWork
from livetally_stream.api.middleware.gate import Gate
from livetally_stream.api.middleware.rate_limit import RateLimit
from livetally_stream.api.middleware.traffic import Timing, Traffic
from livetally_stream.api.parameters import check_parameters
from livetally_stream.api.reads import Lines
from livetally_stream.api.routes import (
    agreement,
    annotations,
    annotators,
    backups,
    changes,
    events,
    export,
    files,
    history,
    items,
    label_studio,
    metrics,
    play,
    players,
    probes,
    projects,
    static,
    webhooks,
)
from livetally_stream.api.waiting import Waiters
from livetally_stream.client.protocol import POSITION_HEADER
from livetally_stream.errors import (
    BusyError,
    ConflictError,
    NotFoundError,
    StaleError,
    TooLargeError,
)
from livetally_stream.ingest.retries import IdempotencyKeys
from livetally_stream.publish.subscribers import Feeds
from livetally_stream.service import Service
from livetally_stream.service.watching import follow_commits

_STATUS_OF = {
    NotFoundError: 404,
    StaleError: 412,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    SettingsError: 422,
    BusyError: 429,
}
_OF_A_PROJECT = (
    annotations,
    projects,
    items,
    annotators,
    agreement,
    events,
    files,
    export,
    backups,
    history,
    label_studio,
    webhooks,
    players,
)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem} for status in (400, 401, 403, 404, 409, 413, 422, 429, 503)
}


def create_app(service: Service, stop: threading.Event) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.feeds, app.state.batches = Feeds(service.connection), SharedWork(service)
        app.state.visitors = RateLimit(seconds=60)
        app.state.waiters = waiters = Waiters(service, stop)
        app.state.lines, app.state.idempotency_keys = Lines(), IdempotencyKeys(service)
        app.state.commits = commits = changes.Commits()

        def on_commit(project: str) -> None:
            waiters.notify(project)
            commits.add(project)

        listener = threading.Thread(
            target=follow_commits, args=(service, stop, on_commit), name="listen"
        )
        listener.start()
        try:
            yield
        finally:
            stop.set()
            await run_in_threadpool(listener.join)

    app = FastAPIOffline(
        title="livetally",
        summary="Trustworthy answers from a live stream of noisy crowd annotations.",
        version=version("livetally"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            LivetallyError: _explain,
            RequestValidationError: _explain_invalid,
            ClientDisconnect: lambda *_: Response(status_code=400),
        },
    )
    app.state.service, app.state.stop, app.state.traffic = service, stop, Traffic()
    guarded = [
        *(("/v1/projects", routes.router) for routes in _OF_A_PROJECT),
        *(("", routes.router) for routes in (access, changes, metrics)),
        ("", projects.kinds_router),
    ]
    checked = [Depends(check_parameters)]
    include = partial(app.include_router, dependencies=checked, responses=_PROBLEMS)
    # First, since routes are tried in turn. These check access themselves.
    include(play.router, prefix="/v1/projects")
    for prefix, router in guarded:
        include(router, prefix=prefix, dependencies=[Depends(access.authorised), *checked])
    include(players.visitors_router, prefix="/v1/projects")
    app.include_router(probes.router, dependencies=checked)
    app.include_router(static.router)

    app.add_middleware(Gate, service=service)
    if service.config.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.config.cors_origin,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Content-Disposition", "ETag", POSITION_HEADER],
        )
    app.add_middleware(Timing, traffic=app.state.traffic)
    return app


async def _explain(request: Request, error: LivetallyError) -> JSONResponse:
    status = next((code for sort, code in _STATUS_OF.items() if isinstance(error, sort)), 503)
    return _problem(str(error), status)


async def _explain_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    if isinstance(error.body, bytes):
        return _problem(
            "send the body as JSON, with the header Content-Type: application/json", 422
        )
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return _problem("; ".join(faults)[:2000], 422)


def _problem(detail: str, status: int) -> JSONResponse:
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return JSONResponse(
        {"detail": detail.encode(errors="backslashreplace").decode()}, status, headers
    )
