"""The FastAPI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Lifespan

from livetally.errors import LivetallyError
from livetally_stream.api import access, documentation, schemas
from livetally_stream.api.batches import SharedWork
from livetally_stream.api.commit_notices import CommitNotices
from livetally_stream.api.direct import DirectRouter
from livetally_stream.api.middleware.gate import Gate
from livetally_stream.api.middleware.rate_limit import RateLimit
from livetally_stream.api.middleware.reconnecting import Reconnecting
from livetally_stream.api.middleware.traffic import Timing, Traffic
from livetally_stream.api.parameters import check_parameters
from livetally_stream.api.problems import explain_error, explain_invalid
from livetally_stream.api.reads import Lines
from livetally_stream.api.routes import (
    actions,
    agreement,
    annotations,
    annotators,
    audits,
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
    privacy,
    probes,
    projects,
    static,
    webhooks,
)
from livetally_stream.api.waiting import Waiters
from livetally_stream.client.protocol import POSITION_HEADER, RELEASE_HEADER
from livetally_stream.ingest.retries import IdempotencyKeys
from livetally_stream.publish.subscribers import EventFeeds
from livetally_stream.service import Service
from livetally_stream.store.server.async_connection import AsyncConnection

_OF_A_PROJECT = (
    annotations,
    projects,
    items,
    annotators,
    actions,
    agreement,
    audits,
    events,
    files,
    export,
    backups,
    history,
    label_studio,
    webhooks,
    players,
    privacy,
)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": meaning}
    for status, meaning in documentation.COMMON_ERRORS.items()
}


def create_app(service: Service, stop: threading.Event) -> ASGIApp:
    """Make the application, inside its middleware. Its streams end once `stop` is set."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        redis = AsyncConnection(service.connection)
        app.state.feeds, app.state.batches = EventFeeds(redis), SharedWork(service)
        app.state.visitors = RateLimit(seconds=60)
        app.state.notices = CommitNotices(service)
        app.state.waiters = Waiters(service, app.state.notices, stop)
        app.state.lines, app.state.idempotency_keys = (
            Lines(),
            IdempotencyKeys(redis, service.health),
        )
        try:
            yield
        finally:
            stop.set()
            await app.state.feeds.aclose()
            await redis.aclose()

    app = create_routes(lifespan)
    app.state.service, app.state.stop, app.state.traffic = service, stop, Traffic()

    # The middleware goes around the application, so that the direct routes pass through it too.
    served: ASGIApp = DirectRouter(app, [*annotations.router.routes, *play.router.routes])
    served = Gate(served, service)
    if service.config.cors_origin:
        served = CORSMiddleware(
            served,
            allow_origins=service.config.cors_origin,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[
                "Retry-After",
                "Content-Disposition",
                "ETag",
                POSITION_HEADER,
                RELEASE_HEADER,
            ],
        )
    return Reconnecting(Timing(served, app.state.traffic))


def create_routes(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """Make the application's routes and their documentation, with no service behind them yet."""
    app = FastAPIOffline(
        title="livetally",
        summary="Trustworthy answers from a live stream of noisy crowd annotations.",
        description=documentation.DESCRIPTION,
        openapi_tags=[
            {"name": name, "description": text} for name, text in documentation.TOPICS.items()
        ],
        version=version("livetally"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            LivetallyError: explain_error,
            RequestValidationError: explain_invalid,
            ClientDisconnect: lambda *_: Response(status_code=400),
        },
    )
    guarded = [
        *(("/v1/projects", routes.router) for routes in _OF_A_PROJECT),
        *(("", routes.router) for routes in (access, changes, metrics)),
        ("", projects.kinds_router),
        ("", privacy.everywhere_router),
    ]
    checked = [Depends(check_parameters)]
    include = partial(app.include_router, dependencies=checked, responses=_PROBLEMS)
    include(play.router, prefix="/v1/projects")  # these check access themselves
    for prefix, router in guarded:
        include(router, prefix=prefix, dependencies=[Depends(access.authorised), *checked])
    include(players.visitors_router, prefix="/v1/projects")
    app.include_router(probes.router, dependencies=checked)
    app.include_router(static.router)
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        documentation.complete(document := generate())
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return app
