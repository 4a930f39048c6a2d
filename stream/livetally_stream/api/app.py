"""The FastAPI application, and the server that runs it."""

import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from livetally.errors import InputError, LivetallyError, SettingsError
from livetally_stream.api import (
    annotations,
    annotators,
    dashboard,
    events,
    files,
    items,
    operations,
    projects,
    schemas,
    webhooks,
)
from livetally_stream.errors import ConflictError, NotFoundError, UnavailableError
from livetally_stream.service import Service
from livetally_stream.store.outbox import OutboxReader

_REFRESH_SECONDS = 1.0
_STATUS_OF = {NotFoundError: 404, ConflictError: 409, InputError: 422, SettingsError: 422}


def create_app(service: Service, stop: threading.Event) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.outbox = OutboxReader(service.connection)
        yield
        await app.state.outbox.close()

    app = FastAPI(
        title="livetally",
        summary="Trustworthy answers from a live stream of noisy crowd annotations.",
        version=version("livetally"),
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={LivetallyError: _explain, RequestValidationError: _explain_invalid},
    )
    app.state.service, app.state.stop = service, stop
    for routes in (projects, annotations, items, annotators, events, files, webhooks):
        app.include_router(
            routes.router,
            prefix="/v1/projects",
            responses={status: {"model": schemas.Problem} for status in (404, 422, 503)},
        )
    app.include_router(operations.router)
    app.include_router(dashboard.router)
    return app


def listen(host: str, port: int) -> socket.socket:
    """Binding comes first, so that a port in use fails before anything else has started."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UnavailableError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another with --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_api(service: Service, listener: socket.socket, stop: threading.Event) -> None:
    """The API role."""
    config = uvicorn.Config(
        create_app(service, stop), log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)

    def serve() -> None:
        try:
            server.run([listener])
        finally:
            stop.set()

    def follow_projects() -> None:
        """So that what another replica has banned or deleted is soon known here."""
        while not stop.wait(_REFRESH_SECONDS):
            with suppress(LivetallyError):  # requests and /readyz report it
                service.projects.refresh()

    threading.Thread(target=follow_projects, name="projects", daemon=True).start()
    # Off the main thread, uvicorn leaves the signals to us.
    thread = threading.Thread(target=serve, name="api")
    thread.start()
    stop.wait()
    server.should_exit = True
    thread.join()


async def _explain(request: Request, error: LivetallyError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, _STATUS_OF.get(type(error), 503))


async def _explain_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    detail = "; ".join(faults).encode(errors="backslashreplace").decode()
    if isinstance(error.body, bytes):
        detail = "send the body as JSON, with the header Content-Type: application/json"
    return JSONResponse({"detail": detail}, 422)
