"""A small HTTP server for /healthz and /readyz, in processes with no API or before it starts."""

import json
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from livetally_stream import limits
from livetally_stream.api.middleware.reconnecting import (
    NOTICE_HEADERS,
    is_subscriber,
    outage_notice,
)
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.health import Health

_STARTING = "this process is waiting for the log or Redis; its own log says why"


def listen_for_probes(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UnavailableError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


@contextmanager
def serving_probes(
    listener: socket.socket | None,
    health: Health | None,
    delay: float = 0.0,
    origins: Collection[str] = (),
) -> Iterator[None]:
    """Answer /healthz and /readyz on `listener` in the `with` block, after `delay` seconds.

    The socket stays open afterwards. `health=None` means that the process is still starting:
    /healthz passes, and every other request gets 503. A request for server-sent events instead gets
    an event that tells it to reconnect. `origins` are the web origins that CORS allows to read the
    responses.
    """
    if listener is None:
        yield
        return

    def respond(path: str) -> tuple[int, dict[str, Any]]:
        if health is None:
            return (200, {"healthy": True}) if path == "/healthz" else (503, {"detail": _STARTING})
        checks = {"/healthz": health.check_alive, "/readyz": health.check_ready}
        try:
            return (200, checks[path]()) if path in checks else (404, {"detail": "Not Found"})
        except UnavailableError as error:
            return 503, {"detail": str(error)}

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):  # its client has given up
                super().handle()

        def do_GET(self) -> None:
            path, asked = self.path.partition("?")[0], self.headers
            status, answer = respond(path)
            headers, body = {"Content-Type": "application/json"}, json.dumps(answer).encode()
            if status == 503 and is_subscriber(self.command, path, asked.get("Accept", "")):
                status, headers = 200, dict(NOTICE_HEADERS)
                body = outage_notice(answer["detail"], asked.get("Last-Event-ID", ""))
            if status == 503:
                headers["Retry-After"] = "1"
            if allowed := {asked.get("Origin"), "*"}.intersection(origins):
                headers["Access-Control-Allow-Origin"] = str(allowed.pop())
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)
            # Closing with a body unread would reset the connection, and lose the response.
            self.connection.shutdown(socket.SHUT_WR)
            for _ in range(limits.BODY_BYTES // 2**10):
                if not self.rfile.read(2**10):
                    break

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *_: object) -> None:
            pass

    server, done = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False), threading.Event()
    server.socket.close()
    server.socket, server.timeout = listener, 0.25

    def serve() -> None:
        done.wait(delay)
        while not done.is_set():
            server.handle_request()

    thread = threading.Thread(target=serve, name="probes", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
