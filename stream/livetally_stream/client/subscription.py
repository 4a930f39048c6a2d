"""Subscriptions to a project's events.

The blocking and the asynchronous subscription are separate classes, because the blocking one
connects in its constructor, where an asynchronous one could not wait.
"""

import json
from collections.abc import AsyncGenerator, Generator
from dataclasses import dataclass
from itertools import chain
from typing import Self

from httpx_sse import ServerSentEvent

from livetally_stream.client.protocol import Json


@dataclass(frozen=True)
class Event:
    """One event of a subscription. See docs/reference/events.md.

    Attributes:
        type: `estimate`, `decision`, `annotator`, `flag`, `action`, `rejected` or `resync`. A
            snapshot's events lie between a `reset` and a `ready`.
        data: The event's data as a dict, such as an item's state.
        cursor: The event's place in the stream. Give it to `subscribe` to resume after this event.
    """

    type: str
    data: Json
    cursor: str


class Position:
    """A subscription's cursor, kept across its connections."""

    def __init__(self, cursor: str | None) -> None:
        self.cursor = cursor
        self.has_connected = self._in_snapshot = False

    def advance(self, raw: ServerSentEvent) -> Event | None:
        """Move the cursor and return the event, or None if it only marks a new connection."""
        if not raw.data:
            return None
        self.cursor, self.has_connected = raw.id, True
        if raw.event == "ready" and not self._in_snapshot:
            return None
        if raw.event in ("reset", "ready"):
            self._in_snapshot = raw.event == "reset"
        return Event(raw.event, json.loads(raw.data), raw.id)


class Subscription:
    """An iterator of events, connected from the moment it is made. Close it, or use `with`."""

    def __init__(self, source: Generator[Event | None, None, None]) -> None:
        self._source = source
        self._events = filter(None, chain([next(source)], source))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        self._source.close()


class AsyncSubscription:
    """Events for `async for`. It connects on entering `async with`, or else when first read."""

    def __init__(self, source: AsyncGenerator[Event | None, None]) -> None:
        self._source = source
        self._first: Event | None = None

    async def __aenter__(self) -> Self:
        self._first = await anext(self._source)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        event, self._first = self._first, None
        while event is None:
            event = await anext(self._source)
        return event

    async def aclose(self) -> None:
        await self._source.aclose()
