"""A worker's in-memory cache of items. It is never stale, since only this worker writes them.

The cache holds records as the bytes that Redis stores. Decoded items would take several times the
memory.
"""

from collections.abc import Iterable, Sequence
from itertools import compress, islice

from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.server.chunks import fields_of
from livetally_stream.store.server.connection import Connection

CACHE_BYTES = 64 * 2**20
"""For all of a worker's projects together."""

_BYTES_BESIDE_A_RECORD = 120  # the object that holds it, and its entry in the table


class TooManyBytesError(Exception):
    """The requested items are too large to load at once, so the caller must ask for fewer."""

    def __init__(self, mean_bytes: float) -> None:
        self.mean_bytes = mean_bytes  # of the items that were seen


class CacheSizes(dict[str, int]):
    """The bytes of cached items that each of a worker's projects holds, by project name."""

    def allowance(self, project: str) -> int:
        """Return the bytes that a project may cache.

        That is what the other projects leave free, or an equal part of the cache if that is more.
        """
        others = [size for name, size in list(self.items()) if name != project]
        return max(CACHE_BYTES - sum(others), CACHE_BYTES // (len(others) + 1))


class ItemCache:
    """Caches the encoded records of one partition's most recently edited items."""

    def __init__(self, connection: Connection, keys: PartitionKeys, *, is_empty: bool) -> None:
        self._connection, self._key = connection, keys.items
        self._records: dict[str, bytes] = {}  # oldest first
        self._is_whole = is_empty  # then a miss is a new item, and needs no lookup
        self.size = 0

    def get(self, ids: Sequence[str], most_bytes: float, largest: int) -> list[bytes | None]:
        """Return these items' records from the cache or else Redis, with None for a new item.

        Raises TooManyBytesError as soon as the records exceed `most_bytes`. `largest` is an upper
        bound on one record's size.
        """
        records = [*map(self._records.get, ids)]
        size, count = bytes_of(records), len(ids)
        if not self._is_whole and None in records:
            missing = [name for name, record in zip(ids, records, strict=True) if record is None]
            read: list[bytes | None] = []
            for chunk in fields_of(self._connection, self._key, missing, largest):
                read += chunk.values()
                size, count = size + bytes_of(chunk.values()), len(ids) - len(missing) + len(read)
                if size > most_bytes:
                    break
            found = iter(read)
            records = [record or next(found, None) for record in records]
        if size > most_bytes:
            raise TooManyBytesError(size / count)
        return records

    def keep(self, ids: Sequence[str], records: Sequence[bytes]) -> None:
        """Cache records that have just been committed, as the most recently used."""
        held, size = self._records, self.size
        for id, record in zip(ids, records, strict=True):  # one pass, for the processor's cache
            if (old := held.pop(id, None)) is None:
                size += len(record) + id.__sizeof__() + _BYTES_BESIDE_A_RECORD
            else:
                size += len(record) - len(old)
            held[id] = record
        self.size = size

    def replace(self, ids: Sequence[str], records: Sequence[bytes]) -> None:
        """Update those of these records that are already cached, and ignore the others."""
        held = [*map(self._records.__contains__, ids)]
        ids, records = [*compress(ids, held)], [*compress(records, held)]
        self.size += bytes_of(records) - bytes_of(map(self._records.__getitem__, ids))
        self._records.update(zip(ids, records, strict=True))

    def trim(self, most_bytes: int) -> None:
        """Drop the oldest records until the rest fit."""
        while self.size > most_bytes:
            self._is_whole = False
            for id in [*islice(self._records, len(self._records) // 16 + 1)]:
                self.size -= len(self._records.pop(id)) + id.__sizeof__() + _BYTES_BESIDE_A_RECORD


def bytes_of(records: Iterable[bytes | None]) -> int:
    return sum(map(len, filter(None, records)))
