"""An event loop on a thread of its own, behind blocking calls."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


class LoopThread:
    """anyio's portal does the same, but adds 0.3 ms to each call."""

    def __init__(self, name: str) -> None:
        self.loop, self._lock, self._is_closed = uvloop.new_event_loop(), threading.Lock(), False
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine, and return its result. Closing the loop cancels it."""
        with self._lock:
            if self._is_closed:
                coroutine.close()
                raise ConnectionError("the connection is closed")
            future = asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        return future.result()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._stop.wait())
