"""Server-sent events, resumable by `Last-Event-ID`."""

import logging
import re
import threading
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import iterate_in_threadpool, run_in_threadpool
from fastapi.responses import StreamingResponse

from livetally.errors import LivetallyError
from livetally_stream.api.dependencies import TheService
from livetally_stream.service import Service
from livetally_stream.store.outbox import Entry, OutboxReader

logger = logging.getLogger(__name__)
router = APIRouter(tags=["events"])

KEEP_ALIVE_SECONDS = 10.0

# An outbox entry's id and then, if it was not sent to its end, how many of its events were.
_CURSOR = re.compile(r"(\d{1,18}-\d{1,18})(?:\.(\d{1,9}))?", re.ASCII)
# Some clients split lines as Python does, on these too.
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/{project}/events", response_class=_EventStream, status_code=200)
async def follow_events(
    project: str,
    service: TheService,
    request: Request,
    last_event_id: Annotated[str, Header(description="Resume after this event.")] = "",
    snapshot: Annotated[bool, Query(description="Start with every current state.")] = False,
) -> StreamingResponse:
    """`estimate`, `annotator`, `flag`, `rejected` and `resync` events.

    A subscriber that has missed something gets `reset`, every current state, and then `ready`.
    """
    subscriber = _Subscriber(service, request.app.state.outbox, project)
    # Read before the headers go out, so that nothing after them is missed.
    head = await subscriber.head()
    start = last_event_id or (None if snapshot else head)
    return _EventStream(
        subscriber.stream(start, request.app.state.stop),
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
    )


class _Subscriber:
    """Reads the outbox at its client's pace, so a slow client costs no memory."""

    def __init__(self, service: Service, outbox: OutboxReader, project: str) -> None:
        self._service, self._outbox, self._project = service, outbox, project

    async def head(self) -> str:
        return (await run_in_threadpool(self._service.open, self._project)).meta.outbox_head

    async def stream(self, cursor: str | None, stop: threading.Event) -> AsyncIterator[str]:
        try:
            while not stop.is_set():
                if cursor:
                    async for text in self._follow(cursor, stop):
                        yield text
                if not stop.is_set():
                    cursor = await self.head()
                    async for text in self._snapshot():
                        yield text
        except LivetallyError as error:  # the client reconnects, and resumes
            logger.warning("closed a subscription to %s: %s", self._project, error)

    async def _follow(self, cursor: str, stop: threading.Event) -> AsyncIterator[str]:
        """Ends at once if the cursor is unknown, and later if the outbox loses what follows it."""
        parts = _CURSOR.fullmatch(cursor)
        entry = await self._outbox.entry(self._project, parts[1]) if parts else None
        if not parts or not entry:
            return
        yield _event("ready", {}, cursor) + (_events(entry, int(parts[2])) if parts[2] else "")
        last_id, spoke = entry.id, time.monotonic()
        while not stop.is_set():
            entries = await self._outbox.following(self._project, last_id)
            if entries is None:
                return
            for entry in entries:
                yield _events(entry)
                last_id, spoke = entry.id, time.monotonic()
            if time.monotonic() - spoke > KEEP_ALIVE_SECONDS:
                yield ": keep-alive\n"  # some clients take a blank line for an empty event
                spoke = time.monotonic()

    async def _snapshot(self) -> AsyncIterator[str]:
        # Its id is no cursor, so a client cut off halfway starts the snapshot again.
        yield _event("reset", {}, "reset")
        store = self._service.store(self._project)
        for kind, chunks in (
            ("estimate", map(store.item_states, store.item_ids())),
            ("annotator", map(store.annotator_states, store.annotator_ids())),
        ):
            async for states in iterate_in_threadpool(chunks):
                yield "".join(_event(kind, state, "reset") for state in states)


def _events(entry: Entry, skip: int = 0) -> str:
    return "".join(
        _event(kind, data, entry.id if sent == len(entry.events) else f"{entry.id}.{sent}")
        for sent, (kind, data) in enumerate(entry.events[skip:], skip + 1)
    )


def _event(kind: str, data: Any, cursor: str) -> str:
    text = msgspec.json.encode(data).decode()
    if not text.isascii():
        text = _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"id: {cursor}\nevent: {kind}\ndata: {text}\n\n"
