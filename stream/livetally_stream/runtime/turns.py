"""Lets a bounded number of requests do costly work at once, while the others wait in line."""

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from anyio import Semaphore


class Turns:
    """Lets up to `in_all` tasks run at once, and up to `for_each` of them for any one key.

    A task joins the common queue only once its key has room. So many tasks waiting under one key,
    such as one project's, do not hold up other keys.
    """

    def __init__(self, in_all: int, for_each: int) -> None:
        self._common, self._for_each = Semaphore(in_all), for_each
        self._by_key = WeakValueDictionary[Hashable, Semaphore]()

    @asynccontextmanager
    async def turn(self, key: Hashable) -> AsyncIterator[None]:
        own = self._by_key.setdefault(key, Semaphore(self._for_each))
        async with own, self._common:
            yield
