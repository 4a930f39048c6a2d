"""Server-sent events, resumable by `Last-Event-ID`."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from livetally.errors import LivetallyError
from livetally.records.fields import parse_id
from livetally_stream.api.middleware.reconnecting import EVENT_STREAM, STREAM_HEADERS
from livetally_stream.api.parameters import inapplicable
from livetally_stream.api.reads import each_in_turn
from livetally_stream.control.actions import described
from livetally_stream.errors import BusyError
from livetally_stream.publish.filters import OF_ITEMS, EventFilter
from livetally_stream.publish.subscribers import NO_CURSOR, EventFeeds, event
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.checkpoint import bytes_up_to
from livetally_stream.store.items.reader import Chunk
from livetally_stream.store.queues.inbox import is_replaying

logger = logging.getLogger(__name__)
router = APIRouter(tags=["events"])

KEEP_ALIVE_SECONDS = 10.0

# An outbox entry's id and then, if it was not sent to its end, how many of its events were.
_CURSOR = re.compile(r"(\d{1,18}-\d{1,18})(?:\.(\d{1,9}))?", re.ASCII)
_STATES_AT_ONCE = 200
_KEEP_ALIVE = b": keep-alive\n"  # some take a blank line for an empty event
_REPLAY_SECONDS = 0.5  # between looks at a project that is being replayed
_SKIPPED_BYTES = 2**20  # after which a subscriber whose filter lets nothing through gets a cursor

_Type = Literal["estimate", "decision", "annotator", "flag", "action", "rejected", "resync"]
_State = Literal["open", "settled", "disputed", "deleted"]
TokenInUrl = Annotated[
    str,
    Query(
        description="The access token, for a browser's `EventSource`, which cannot set a header."
    ),
]


class EventStream(StreamingResponse):
    media_type = EVENT_STREAM

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope["app"].state
        if state.traffic.subscribers >= (most := state.service.config.max_subscribers):
            raise BusyError(f"this replica has {most:,} subscribers, which is its limit")
        state.traffic.subscribers += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            state.traffic.subscribers -= 1


@router.get("/{project}/events", response_class=EventStream, status_code=200)
async def follow_events(
    project: str,
    request: Request,
    last_event_id: Annotated[
        str, Header(description="Resume after the event that had this id.")
    ] = "",
    snapshot: Annotated[bool, Query(description="Start with every current state.")] = False,
    token: TokenInUrl = "",
    type: Annotated[tuple[_Type, ...], Query(description="Keep only events of this type.")] = (),
    state: Annotated[
        tuple[_State, ...],
        Query(description="Keep only the events of items whose new state is this."),
    ] = (),
    item: Annotated[tuple[str, ...], Query(description="Keep only the events of this item.")] = (),
) -> StreamingResponse:
    """Subscribe to a project's estimates, decisions and other events, as server-sent events.

    A subscriber that has missed something gets `reset`, then every current state, and then `ready`.
    With `Accept: text/event-stream`, a 429 or a 5xx comes as an `unavailable` event instead, so
    that a browser reconnects.
    """
    wanted = EventFilter({*type}, {*state}, {parse_id(it, "item") for it in item})
    if (state or item) and not any(map(wanted.allows_type, OF_ITEMS)):
        raise inapplicable(
            "state" if state else "item", "unless type includes estimate or decision"
        )
    subscriber = _Subscriber(request, project, wanted)
    # Read before the headers go out, so that nothing after them is missed.
    head = await subscriber.head()
    cursor = last_event_id or (NO_CURSOR if snapshot else head)
    return EventStream(subscriber.stream(cursor, head), headers=STREAM_HEADERS)


class _Subscriber:
    """Sends one client its events, by reading the project's stored events (its outbox).

    It reads at the client's pace, so a slow client costs only the memory of the text being sent.
    """

    def __init__(self, request: Request, project: str, wanted: EventFilter) -> None:
        state, self._filter = request.app.state, wanted
        self._service: Service = state.service
        self._feeds: EventFeeds = state.feeds
        self._request = request
        self._stop, self._caller, self._project = state.stop, request.scope["caller"], project

    async def head(self) -> str:
        return (await self._open()).checkpoint.outbox_head

    async def stream(self, cursor: str, head: str) -> AsyncIterator[bytes]:
        self._feeds.subscribers[self._project] += 1
        try:
            # A new subscriber is sent its cursor before anything can fail, so that it can resume.
            async for text in self._follow(cursor, is_head=cursor == head):
                yield text
            while self._may_go_on():
                # A client that is cut off halfway starts the snapshot again.
                yield event("reset", {}, NO_CURSOR)
                while is_replaying((opened := await self._open()).checkpoint):
                    if not self._may_go_on():
                        return
                    yield _KEEP_ALIVE
                    await asyncio.sleep(_REPLAY_SECONDS)
                async for text in self._snapshot(opened):
                    yield text
                if self._may_go_on():  # or the snapshot was cut short
                    async for text in self._follow(opened.checkpoint.outbox_head):
                        yield text
        except LivetallyError as error:  # the client reconnects, and resumes
            logger.warning("closed a subscription: %s", error, extra={"project": self._project})
        finally:
            self._feeds.subscribers[self._project] -= 1

    async def _open(self) -> OpenProject:
        return await run_in_threadpool(self._service.open, self._project)

    def _may_go_on(self) -> bool:
        return not self._stop.is_set() and self._caller.token is not None

    async def _follow(self, cursor: str, is_head: bool = False) -> AsyncIterator[bytes]:
        """Yield the events after a cursor.

        It ends if the cursor is unknown, or if the outbox has dropped events that were not yet
        sent. The caller then sends a snapshot.
        """
        parts = _CURSOR.fullmatch(cursor)
        if not parts:
            return
        last_id, sent = parts[1], int(parts[2]) if parts[2] else None
        rest = b"" if is_head else await self._feeds.rest_of(self._project, last_id, sent)
        if rest is None:
            return
        yield event("ready", {}, cursor) + self._filter.apply(rest)
        spoke, told = time.monotonic(), last_id
        while (part := await self._feeds.following(self._project, last_id)) and self._may_go_on():
            text, last_id = self._filter.apply(part.text), part.last_id
            if not text and bytes_up_to(last_id) - bytes_up_to(told) > _SKIPPED_BYTES:
                text = event("ready", {}, last_id)  # or its cursor would drop out of the outbox
            if text or time.monotonic() - spoke > KEEP_ALIVE_SECONDS:
                yield text or _KEEP_ALIVE
                spoke, told = time.monotonic(), last_id if text else told
            elif part.text:  # filtered out; kept parts come with no wait, so let others run
                await asyncio.sleep(0)

    async def _snapshot(self, opened: OpenProject) -> AsyncIterator[bytes]:
        """Yield every current state as an event.

        Raises FencedError if Redis lost data meanwhile, so that no `ready` follows a partial
        snapshot.
        """
        wanted = self._filter

        def items() -> Iterator[Chunk]:
            ids = (
                [sorted(wanted.items)] if wanted.items else opened.items.ids(chunk=_STATES_AT_ONCE)
            )
            return chain.from_iterable(map(opened.items.chunks, ids))

        def framed(kind: str, states: Iterable[object]) -> bytes:
            return wanted.apply(b"".join(event(kind, state, NO_CURSOR) for state in states))

        for kind, chunks in (
            ("estimate", map(Chunk.states, items())),
            ("decision", map(Chunk.last_decisions, items() if opened.checkpoint.decided else ())),
            ("annotator", map(opened.annotators.states, opened.annotators.ids())),
            ("action", _standing_actions(self._service, self._project)),
        ):
            texts = map(partial(framed, kind), chunks if wanted.allows_type(kind) else ())
            async for text in each_in_turn(self._request, texts):
                if not self._may_go_on():
                    return
                yield text or _KEEP_ALIVE
        await run_in_threadpool(opened.check_intact)


def _standing_actions(service: Service, project: str) -> Iterator[list[dict[str, Any]]]:
    """Yield the actions in force, in chunks.

    Actions are bans, pauses and the like. They are read afresh from the log, since an action may
    already have been sent as an event before this API replica has read it.
    """
    actions, now = service.projects.get(project, fresh=True).actions, time.time()
    standing = (described(it) for it in actions if actions.is_in_force(it, now))
    while some := [*islice(standing, _STATES_AT_ONCE)]:
        yield some
