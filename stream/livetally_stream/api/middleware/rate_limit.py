"""Limits how many requests each caller may make in a window of time."""

import math
import threading
import time
from collections.abc import MutableMapping
from dataclasses import dataclass

from cachetools import TTLCache
from fastapi import HTTPException


@dataclass
class _Window:
    ends: float
    requests: int = 0


class RateLimit:
    """Counts each caller's requests in a fixed window, which opens at their first request.

    The `limits` package would start a thread for nearly every request, to expire its windows.
    """

    def __init__(self, seconds: int = 1) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._windows: MutableMapping[str, _Window] = TTLCache(math.inf, seconds)

    def check(self, caller: str, most: int, cause: str) -> None:
        """Count a request, and raise 429 if the caller has made over `most` in this window.

        `most=0` means no limit. `cause` completes the error's message, as in "over 20 <cause>".
        """
        with self._lock:
            try:
                window = self._windows[caller]
            except KeyError:
                window = self._windows[caller] = _Window(time.monotonic() + self._seconds)
            window.requests = requests = window.requests + 1
        if 0 < most < requests:
            retry_after = {"Retry-After": str(max(math.ceil(window.ends - time.monotonic()), 1))}
            raise HTTPException(429, f"over {most:,} {cause}", retry_after)
