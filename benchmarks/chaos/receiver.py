"""A webhook's receiver that often fails, and checks the events that it is sent."""

import random
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, NamedTuple

import standardwebhooks

Outage = Literal["fails", "is busy", "hangs"]

_FAILURE_RATE = 0.02  # with no outage: of refusing an event, and again of losing the reply


class Event(NamedTuple):
    """What identifies an event, whatever id it was sent under."""

    subject: str  # "item:ID", "annotator:ID", or "" for a reset
    epoch: int  # 0 for a decision, whose number holds in every epoch
    version: int = 0  # or the decision's number


class Deliveries:
    """Notes the events that have arrived, and any flaw in their order or their repeats."""

    def __init__(self) -> None:
        self.taken: dict[Event, dict[str, Any]] = {}  # the body of each that was not refused
        self.counts: Counter[str] = Counter()
        self.flaws: list[str] = []
        self._bodies: dict[str, dict[str, Any]] = {}  # by id, whether taken or refused
        self._highest: dict[tuple[str, int], int] = {}  # version, by subject and epoch

    def note(self, id: str, body: dict[str, Any], *, is_taken: bool) -> None:
        if body["type"] == "action":  # the ban that an erasure's fault makes
            return
        data = body["data"]
        subject = "".join(f"{it}:{data[it]}" for it in ("item", "annotator") if it in data)
        event = Event(subject, data["epoch"], data.get("version", 0))
        is_new = id not in self._bodies
        if "decision" in data:  # one that is sent again from the log has a new timestamp
            event, self._bodies[id] = Event(subject, 0, data["decision"]), body
        elif self._bodies.setdefault(id, body) != body:
            self.flaws.append(f"{id} was {self._bodies[id]}, and then {body}")
        # An event that has been taken may come again at any time, from a sender that was paused.
        highest = self._highest.get(event[:2], -1)
        if subject and event.version < highest and event not in self.taken:
            self.flaws.append(f"{body} after version {highest}")
        if subject and is_new and event.version == highest:
            self.flaws.append(f"{body} under a second id")
        self._highest[event[:2]] = max(highest, event.version)
        outcome = "refused" if not is_taken else "repeated" if event in self.taken else "taken"
        self.counts[f"webhook events {outcome}"] += 1
        if is_taken:
            self.taken.setdefault(event, body)

    def lacks(self, wanted: Mapping[Event, str]) -> list[str]:
        """List the events that have not been taken with these types."""
        return [
            f"no `{type}` event for {event}"
            for event, type in wanted.items()
            if self.taken.get(event, {}).get("type") != type
        ]


class Receiver(ThreadingHTTPServer):
    """Listens from its creation until it is closed. Give it the webhook's `secret`."""

    request_queue_size = 128

    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.address, self.url = address, f"http://{address}:{self.server_port}/"
        self.secret, self.deliveries = "", Deliveries()
        self._outage: Outage | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    @contextmanager
    def failing(self, outage: Outage) -> Iterator[None]:
        self._outage = outage
        try:
            yield
        finally:
            with self._changed:
                self._outage = None
                self._changed.notify_all()

    def receive(self, content: bytes, headers: dict[str, str]) -> HTTPStatus | None:
        """Check and note one post. Returns the status to answer, or None to hang up instead."""
        body, draw = standardwebhooks.Webhook(self.secret).verify(content, headers), random.random()
        with self._changed:
            status = HTTPStatus.NO_CONTENT
            if self._outage == "is busy":
                status = HTTPStatus.TOO_MANY_REQUESTS
            elif self._outage == "fails" or draw < _FAILURE_RATE:
                status = HTTPStatus.INTERNAL_SERVER_ERROR
            is_taken = status == HTTPStatus.NO_CONTENT
            self.deliveries.note(headers["webhook-id"], body, is_taken=is_taken)
            self._changed.wait_for(lambda: self._outage != "hangs")
        return None if draw > 1 - _FAILURE_RATE else status

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(error := sys.exception(), OSError):  # senders are killed and cut off
            self.deliveries.flaws.append(repr(error))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", -1))
        is_whole = length >= 0 and len(content := self.rfile.read(length)) == length
        if not is_whole or not (status := self.server.receive(content, dict(self.headers))):
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
