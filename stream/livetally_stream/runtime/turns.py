"""Lets a bounded number of requests do costly work at once, while the others wait in line."""

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from anyio import Semaphore


class Turns:
    """Gives up to `in_all` turns at once, and up to `for_each` of them under any one key.

    A request joins the common line only once its key has room. So however many wait under one
    key, they stand before no other key's.
    """

    def __init__(self, in_all: int, for_each: int) -> None:
        self._common, self._for_each = Semaphore(in_all), for_each
        self._by_key = WeakValueDictionary[Hashable, Semaphore]()

    @asynccontextmanager
    async def turn(self, key: Hashable) -> AsyncIterator[None]:
        own = self._by_key.setdefault(key, Semaphore(self._for_each))
        async with own, self._common:
            yield
