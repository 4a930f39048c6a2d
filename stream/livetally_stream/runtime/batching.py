"""Groups requests that arrive together into one batch, so that they share the work."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from livetally_stream.errors import UnavailableError

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")


class Batches(Generic[RequestT, ResultT]):
    """Runs one batch of requests at a time for each project. Later requests join the next."""

    def __init__(self, run: Callable[[str, list[RequestT]], Awaitable[Sequence[ResultT]]]) -> None:
        self._run = run
        self._waiting: dict[str, list[tuple[RequestT, asyncio.Future[ResultT]]]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def submit(self, project: str, request: RequestT) -> ResultT:
        result: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(project, []).append((request, result))
        if project not in self._tasks:
            self._tasks[project] = asyncio.create_task(self._serve(project))
        return await result

    async def _serve(self, project: str) -> None:
        while batch := self._waiting.pop(project, None):
            try:
                results = await self._run(project, [request for request, _ in batch])
            except Exception as error:
                if isinstance(error, UnavailableError):  # or those behind would wait as long again
                    batch += self._waiting.pop(project, ())
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                continue
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
        del self._tasks[project]
