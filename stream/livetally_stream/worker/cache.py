"""The items that an owner holds in memory. It is their only writer, so they are never stale."""

from collections.abc import Sequence
from itertools import compress, islice, repeat

from livetally.engine.items import BLANK, Item, decode_item
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.keys import PartitionKeys

CACHE_BYTES = 128 * 2**20
"""For all of a worker's projects together."""

_BYTES_BESIDE_A_RECORD = 200  # its id, and the objects and table entries that hold the two


class CacheSizes(dict[str, int]):
    """The bytes that each of a worker's projects holds."""

    def allowance(self, project: str) -> int:
        """Return what the others leave, or an equal part if that is more."""
        others = [size for name, size in list(self.items()) if name != project]
        return max(CACHE_BYTES - sum(others), CACHE_BYTES // (len(others) + 1))


class ItemCache:
    """The records of one partition's most recently edited items."""

    def __init__(self, connection: Connection, keys: PartitionKeys, *, is_empty: bool) -> None:
        self._connection, self._key = connection, keys.items
        self._records: dict[str, bytes] = {}  # oldest first
        self._is_whole = is_empty  # then a miss is a new item, and needs no lookup
        self.size = 0

    def get(self, ids: Sequence[str]) -> list[Item]:
        """Return these items, reading those that are not held."""
        records = [*map(self._records.get, ids)]
        if not self._is_whole and None in records:
            missing = [name for name, record in zip(ids, records, strict=True) if record is None]
            read = iter(self._connection.fields(self._key, missing))
            records = [record or next(read) for record in records]
        return [decode_item(record) if record else BLANK for record in records]

    def keep(self, ids: Sequence[str], records: Sequence[bytes]) -> None:
        """Hold records that have just been committed, as the most recent."""
        self._drop(ids)
        self._records.update(zip(ids, records, strict=True))
        self.size += _size(records)

    def replace(self, ids: Sequence[str], records: Sequence[bytes]) -> None:
        """Update the records that are held, but take in no others."""
        held = [*map(self._records.__contains__, ids)]
        ids, records = [*compress(ids, held)], [*compress(records, held)]
        self.size += _size(records) - _size([*map(self._records.__getitem__, ids)])
        self._records.update(zip(ids, records, strict=True))

    def trim(self, most_bytes: int) -> None:
        """Drop the oldest records until the rest fit."""
        while self.size > most_bytes:
            self._is_whole = False
            self._drop([*islice(self._records, len(self._records) // 16 + 1)])

    def _drop(self, ids: Sequence[str]) -> None:
        self.size -= _size([*filter(None, map(self._records.pop, ids, repeat(None)))])


def _size(records: Sequence[bytes]) -> int:
    return sum(map(len, records)) + _BYTES_BESIDE_A_RECORD * len(records)
