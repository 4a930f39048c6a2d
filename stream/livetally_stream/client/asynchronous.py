"""The asynchronous client. It mirrors blocking.py, method for method."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self

import anyio
import httpx
from httpx_sse import EventSource

from livetally_stream.client import protocol
from livetally_stream.client.protocol import Event, Json
from livetally_stream.config import DEFAULT_URL


class AsyncClient:
    """`Client`, for use with `await`."""

    def __init__(
        self, url: str = DEFAULT_URL, *, token: str | None = None, timeout: float = 60.0
    ) -> None:
        self._url = url
        with protocol.reaching(url):
            self._http = httpx.AsyncClient(
                base_url=url, headers=protocol.headers_for(token), timeout=timeout
            )
        self._requests = protocol.Requests(self._http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def create_project(
        self,
        project: str,
        kind: str,
        method: str | None = None,
        *,
        classes: Sequence[object] | None = None,
        positive: object = None,
        options: Mapping[str, object] | None = None,
        settle: Mapping[str, object] | None = None,
    ) -> Json:
        request = self._requests.create_project(
            project, kind, method, classes, positive, options, settle
        )
        return await self._call(request)

    async def project(self, project: str) -> Json:
        return await self._call(self._requests.get(project))

    async def send(self, project: str, data: Any, *, wait: bool = False) -> Json:
        requests = self._requests.send(project, data, wait)
        return protocol.merge_receipts(
            [(at, await self._call(request)) for at, request in requests]
        )

    async def item(self, project: str, item: str | int, *, answers: bool = False) -> Json:
        return await self._call(self._requests.get(project, "items", item, answers=answers or None))

    async def annotator(self, project: str, annotator: str | int) -> Json:
        return await self._call(self._requests.get(project, "annotators", annotator))

    def items(self, project: str, *, state: str | None = None) -> AsyncIterator[Json]:
        return self._pages(project, "items", state=state)

    def annotators(self, project: str, *, only: str | None = None) -> AsyncIterator[Json]:
        return self._pages(project, "annotators", only=only)

    def annotations(self, project: str) -> AsyncIterator[Json]:
        return self._pages(project, "annotations")

    async def register(self, project: str, items: Iterable[str | int] | Mapping[Any, Any]) -> Json:
        requests = self._requests.register(project, items)
        return protocol.merge_receipts(
            [(at, await self._call(request)) for at, request in requests]
        )

    async def next_items(
        self, project: str, annotator: str | int, *, limit: int = 1, gold: int = 0
    ) -> list[Json]:
        request = self._requests.get(project, "next", annotator=annotator, limit=limit, gold=gold)
        return list((await self._call(request))["items"])

    async def ban(self, project: str, annotator: str | int) -> None:
        await self._call(self._requests.act("PUT", project, "bans", annotator))

    async def unban(self, project: str, annotator: str | int) -> None:
        await self._call(self._requests.act("DELETE", project, "bans", annotator))

    async def delete_item(self, project: str, item: str | int) -> None:
        await self._call(self._requests.act("DELETE", project, "items", item))

    async def delete_project(self, project: str) -> None:
        await self._call(self._requests.act("DELETE", project))

    async def status(self, project: str) -> Json:
        return await self._call(self._requests.get(project, "status"))

    async def resync(
        self, project: str, *, wait: bool = False, timeout: float = protocol.PATIENCE_SECONDS
    ) -> Json:
        deadline = time.monotonic() + timeout
        await self._call(self._requests.act("POST", project, "resync"))
        while not (status := await self.status(project))["exact"] and wait:
            protocol.check_patience(project, deadline)
            await anyio.sleep(protocol.POLL_SECONDS)
        return status

    def subscribe(
        self, project: str, *, cursor: str | None = None, snapshot: bool = False
    ) -> "AsyncSubscription":
        return AsyncSubscription(self._follow(project, protocol.Position(cursor), snapshot))

    async def _call(self, request: httpx.Request) -> Json:
        deadline = time.monotonic() + protocol.PATIENCE_SECONDS
        while True:
            with protocol.reaching(self._url):
                response = await self._http.send(request)
            if (pause := protocol.pause_asked(response, deadline)) is None:
                return protocol.answer(response)
            await anyio.sleep(pause)

    async def _pages(self, project: str, plural: str, **query: Any) -> AsyncIterator[Json]:
        cursor = ""
        while cursor is not None:
            page = await self._call(self._requests.page(project, plural, cursor, query))
            for state in page[plural]:
                yield state
            cursor = page["next"]

    async def _follow(
        self, project: str, position: protocol.Position, snapshot: bool
    ) -> AsyncGenerator[Event | None, None]:
        while not self._http.is_closed:
            request = self._requests.events(project, position.cursor, snapshot)
            with position.outlasting_outages(), protocol.reaching(self._url):
                async with aclosing(await self._http.send(request, stream=True)) as response:
                    if not protocol.is_event_stream(response):
                        await response.aread()
                        raise protocol.refusal(response)
                    async with aclosing(EventSource(response).aiter_sse()) as raw_events:
                        async for raw in raw_events:
                            yield position.advance(raw)
            await anyio.sleep(position.next_pause())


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
