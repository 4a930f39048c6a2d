"""Opens the API's listening socket, and serves the application on it with uvicorn."""

import ipaddress
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import uvicorn

from livetally.errors import SettingsError
from livetally_stream.api.app import create_app
from livetally_stream.api.http_protocol import GuardedProtocol
from livetally_stream.errors import UnavailableError
from livetally_stream.service import Service

# A load balancer must be the one to close an idle connection. Most wait for 60 s, Google's for 600.
KEEP_ALIVE_SECONDS = 620

_STALLED_MS = 120_000  # a client that reads nothing for this long loses its connection
_OPEN_FILES = 65_536


def listen(host: str, port: int) -> socket.socket:
    """Bind the socket. Do it first, so that a port in use fails before anything has started."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UnavailableError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another with --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit these
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_MS)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_exposure(service: Service, address: str) -> None:
    """Refuse to listen beyond loopback without a token."""
    has_token = service.config.admin_token or service.control.tokens
    if not has_token and not ipaddress.ip_address(address).is_loopback:
        raise SettingsError(
            f"anyone could reach {address}, and there is no token; make one with "
            "`livetally token create`, or set LIVETALLY_ADMIN_TOKEN"
        )


def run_api(service: Service, listener: socket.socket, stop: threading.Event) -> None:
    """Serve the API on the socket until `stop` is set."""
    _raise_open_file_limit()
    service.watch(stop)
    config = uvicorn.Config(
        create_app(service, stop),
        http=GuardedProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    with ThreadPoolExecutor() as threads:  # off the main thread, uvicorn leaves the signals to us
        running = threads.submit(server.run, [listener])
        running.add_done_callback(lambda _: stop.set())
        stop.wait()
        server.should_exit = True
    running.result()


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
