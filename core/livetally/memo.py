"""A cache of a function's results, bounded by bytes."""

import sys
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

_BYTES_AN_ENTRY = 100  # its place in the dict


class Memo(dict[Key, Result]):
    """A cache that gives `function(key)` as `memo[key]`, and empties when it reaches its size.

    `functools.lru_cache` bounds only the number of entries, but the entries come from users' data
    and can be of any size. The cachetools package is several times slower on a hit than this dict,
    which matters when every word of a text is looked up. Threads may share a memo.

    >>> lengths = Memo(len, 1000)
    >>> [lengths["a" * n] for n in (3, 400, 500, 5000)], [*lengths.values()]
    ([3, 400, 500, 5000], [500])
    """

    def __init__(
        self,
        function: Callable[[Key], Result],
        most_bytes: int = 2**21,
        size_of: Callable[[Key, Result], int] | None = None,
    ) -> None:
        """Set up the cache. `size_of` may estimate an entry's bytes, in place of measuring it."""
        self._function, self._size_of = function, size_of or _measured
        self._most_bytes, self._bytes = most_bytes, 0

    def __missing__(self, key: Key) -> Result:
        result = self._function(key)
        size = _BYTES_AN_ENTRY + self._size_of(key, result)
        if size <= self._most_bytes:
            if self._bytes + size > self._most_bytes:
                self.clear()
                self._bytes = 0
            self[key] = result
            self._bytes += size
        return result


def _measured(key: object, result: object) -> int:
    return _deep_size(key) + _deep_size(result)


def _deep_size(value: object) -> int:
    parts: Iterable[object] = ()
    if isinstance(value, tuple | list | dict):
        parts = value.items() if isinstance(value, dict) else value
    return sys.getsizeof(value) + sum(map(_deep_size, parts))
