"""Listens for Redis's notices of commits, to wake the requests that are waiting for a change."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable

from livetally_stream.service import Service
from livetally_stream.service.watching import follow_commits

_LINGER_SECONDS = 30.0  # of listening, after the last request that needed it


class CommitNotices:
    """Counts each project's commits to Redis, and calls back the requests that wait for them.

    It listens only while a request is waiting or `/v1/changes` is open, and for 30 s afterwards,
    since each notice wakes a thread of this process.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self.counts = Counter[str]()  # by project, and under "" for all of them
        self.callbacks: dict[str, Callable[[], object]] = {}  # by project; they run on any thread
        self._listener: asyncio.Task[None] | None = None
        self._began = self._last_needed = 0.0

    def keep_listening(self) -> float:
        """Listen for commits for the next 30 s. Returns the seconds since listening began."""
        self._last_needed = time.monotonic()
        if not self._listener or self._listener.done():
            self._listener, self._began = asyncio.create_task(self._listen()), self._last_needed
        return self._last_needed - self._began

    async def _listen(self) -> None:
        """Run the listening thread until it is no longer needed, or the event loop ends."""
        stop = threading.Event()
        arguments = self._service, stop, self._hear
        (thread := threading.Thread(target=follow_commits, args=arguments, name="listen")).start()
        try:
            while (left := self._last_needed + _LINGER_SECONDS - time.monotonic()) > 0:
                await asyncio.sleep(left)
        except asyncio.CancelledError:
            stop.set()
            await asyncio.to_thread(thread.join)  # before the connection to Redis is closed
            raise
        stop.set()

    def _hear(self, project: str) -> None:
        self.counts.update((project, ""))
        if callback := self.callbacks.get(project):
            callback()
