"""Runs the reads whose cost grows with a project, a few at a time, while other requests queue."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import TypeVar

import anyio
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from livetally.errors import LivetallyError
from livetally_stream import limits
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.runtime.turns import Turns

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Lines:
    """The queues that limit how many costly reads, jobs and downloads this process runs at once."""

    def __init__(self) -> None:
        self.reads = Turns(limits.READS_AT_ONCE, for_each=1)  # by project and route
        self.jobs = Turns(limits.JOBS_AT_ONCE, for_each=1)  # by project
        self.downloads = Turns(limits.DOWNLOADS_AT_ONCE, limits.DOWNLOADS_OF_A_PROJECT)


async def read_in_turn(request: Request, read: Callable[[], T]) -> T:
    """Wait for a free slot for costly reads, and then call `read` on a thread.

    A long `read` should call `check_wanted` now and then, so that it stops if it is cancelled.
    """
    key = request.path_params["project"], request.scope["route"].name
    async with request.app.state.lines.reads.turn(key):
        return await run_reserved("reads", read)


async def json_in_turn(request: Request, read: Callable[[], object]) -> Response:
    """Run a costly `read` once a slot is free, and return its result as a JSON response.

    The result is encoded on the same thread, so as not to block the event loop.
    """
    route = request.scope["route"]

    def encoded() -> str:
        found = route.response_model.model_validate(read())
        exclude_unset = route.response_model_exclude_unset
        return str(found.model_dump_json(by_alias=True, exclude_unset=exclude_unset))

    async with until_hang_up(request):
        return Response(await read_in_turn(request, encoded), media_type="application/json")


async def each_in_turn(request: Request, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Yield a download's pieces, taking a slot for costly reads only while making each piece.

    So a slow client holds no slot while it receives.
    """
    while (piece := await read_in_turn(request, lambda: next(pieces, None))) is not None:
        yield piece


class Download(StreamingResponse):
    """A streamed file that is generated as it is sent.

    The first piece is made before the headers go, so an early failure still gets an error status. A
    download holds a page of rows between pieces, so only a few may be open at once.
    """

    def __init__(
        self, request: Request, pieces: Iterator[bytes], media_type: str, filename: str
    ) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
        super().__init__(each_in_turn(request, pieces), 200, headers, media_type)
        self._request = request
        self.resources = ExitStack()  # closed however the download ends

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, pieces = self._request, aiter(self.body_iterator)
        turn = request.app.state.lines.downloads.turn(request.path_params["project"])
        with self.resources:
            async with AsyncExitStack() as stack:
                async with until_hang_up(request):
                    await stack.enter_async_context(turn)
                    first = await anext(pieces, b"")
                await send(
                    {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                )
                await self._send_body(send, first, pieces)

    async def _send_body(self, send: Send, first: object, rest: AsyncIterator[object]) -> None:
        """Send the download's body. The status is already sent, so a failure only cuts it off."""
        body = {"type": "http.response.body", "more_body": True}
        try:
            async with until_hang_up(self._request):
                await send(body | {"body": first})
                async for piece in rest:
                    await send(body | {"body": piece})
        except ClientDisconnect:
            pass
        except LivetallyError as error:
            # The body is left with no end, which clients report.
            logger.error("a download was cut short: %s", error)
        else:
            await send(body | {"more_body": False})


@asynccontextmanager
async def until_hang_up(request: Request) -> AsyncIterator[None]:
    """Cancel the `with` block, and raise ClientDisconnect, if the client disconnects.

    Read the request's body before entering, since this discards anything unread.
    """
    with anyio.CancelScope() as scope, on_hang_up(request, scope.cancel):
        yield
        return
    raise ClientDisconnect


@contextmanager
def on_hang_up(request: Request, then: Callable[[], object]) -> Iterator[None]:
    """Call `then` if the client disconnects during the `with` block.

    Read the request's body before entering, since this discards anything unread.
    """

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        then()

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
