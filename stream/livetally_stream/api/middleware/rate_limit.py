"""Limits on how often each caller may ask."""

import math
import time

from fastapi import HTTPException
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter


class RateLimit:
    """A fixed window of some seconds. Memory holds only the callers of the last one."""

    def __init__(self, seconds: int = 1) -> None:
        self._seconds = seconds
        # The moving window never forgets a caller, and the async storage visits every caller on
        # every request: 200 µs with 1,500 callers, against 45 µs here.
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def check(self, caller: str, most: int, cause: str) -> None:
        """Count a request, and raise 429 if the window has had its most. A most of 0 allows all."""
        limit = RateLimitItemPerSecond(most, self._seconds)
        if most and not self._limiter.hit(limit, caller):
            left = self._limiter.get_window_stats(limit, caller).reset_time - time.time()
            retry_after = {"Retry-After": str(max(math.ceil(left), 1))}
            raise HTTPException(429, f"over {most:,} {cause}", retry_after)
