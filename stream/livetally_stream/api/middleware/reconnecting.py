"""Keeps a browser's `EventSource` reconnecting through a temporary failure.

A browser gives up for good on any status but 200, and reconnects when a stream ends. So in place
of a 429 or a 5xx, it is sent a stream that holds one `unavailable` event.
"""

import random
import re

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livetally_stream.publish.subscribers import NO_CURSOR, event

EVENT_STREAM = "text/event-stream"
STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
NOTICE_HEADERS = {"Content-Type": EVENT_STREAM, **STREAM_HEADERS}

_STREAM_PATH = re.compile(r"/v1/(changes|projects/[^/]+/events)")
_RETRY_MS = (1000, 3000)  # a range, so that pages return apart


def is_stream_route(method: str, path: str) -> bool:
    return method == "GET" and _STREAM_PATH.fullmatch(path) is not None


def is_subscriber(method: str, path: str, accept: str) -> bool:
    """Tell whether a request asks for events as `EventSource` does, with its `Accept` header."""
    return EVENT_STREAM in accept and is_stream_route(method, path)


def outage_notice(cause: str, last_event_id: str) -> bytes:
    """Return a complete event stream whose one `unavailable` event tells a browser to reconnect.

    The event's id is `last_event_id`, so the browser resumes where it left off. A subscriber that
    had no id gets a `reset` event when it reconnects, to warn it that it may have missed events
    since this response.
    """
    retry = b"retry: %d\n" % random.randint(*_RETRY_MS)
    return retry + event("unavailable", {"detail": cause}, last_event_id or NO_CURSOR)


class Reconnecting:
    """Middleware that turns a 429 or 5xx on an event stream into a 200 with an event.

    A browser's `EventSource` then reconnects, where it would otherwise give up. This middleware
    wraps all the others, so that the metrics count the true status, and the response keeps the
    failure's CORS headers.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET":
            return await self._app(scope, receive, send)
        asked, has_failed = Headers(scope=scope), False
        if not is_subscriber(scope["method"], scope["path"], asked.get("Accept", "")):
            return await self._app(scope, receive, send)

        async def send_or_replace(message: Message) -> None:
            nonlocal has_failed
            if message["type"] == "http.response.start" and _is_temporary(message["status"]):
                has_failed, message["status"] = True, 200
                headers = MutableHeaders(scope=message)
                del headers["Content-Length"]
                headers.update(NOTICE_HEADERS)
            elif has_failed:  # a failure's body comes in one piece
                cause = _cause_in(message["body"])
                message["body"] = outage_notice(cause, asked.get("Last-Event-ID", ""))
            await send(message)

        return await self._app(scope, receive, send_or_replace)


def _is_temporary(status: int) -> bool:
    return status == 429 or status >= 500


def _cause_in(body: bytes) -> str:
    """Return the `detail` of a JSON error body, or the whole body if it is plain text."""
    try:
        return str(msgspec.json.decode(body)["detail"])
    except msgspec.DecodeError:
        return body.decode()
