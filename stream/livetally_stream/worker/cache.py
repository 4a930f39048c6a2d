"""The items that an owner holds in memory. It is their only writer, so they are never stale."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from livetally.engine.items import Item
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.items import decode_item
from livetally_stream.adapters.redis.keys import PartitionKeys

CACHE_BYTES = 256 * 2**20
"""For all of a worker's projects together."""

# What an item takes in memory, measured on labels: a fixed part, and a multiple of its record.
_ITEM_BYTES, _EXPANSION = 900, 5


class CacheSizes(dict[str, int]):
    """The bytes that each of a worker's projects holds."""

    def allowance(self, project: str) -> int:
        """Return what the others leave, or an equal part if that is more."""
        others = [size for name, size in list(self.items()) if name != project]
        return max(CACHE_BYTES - sum(others), CACHE_BYTES // (len(others) + 1))


class ItemCache:
    """One partition's most recently written items."""

    def __init__(self, connection: Connection, keys: PartitionKeys, *, is_empty: bool) -> None:
        self._connection, self._key = connection, keys.items
        self._items: dict[str, Item] = {}  # oldest first
        self._sizes: dict[str, int] = {}
        self._is_whole = is_empty  # then a miss is a new item, and needs no lookup
        self._read: dict[str, Item] = {}  # since the last commit
        self.size = 0

    def get(self, names: Collection[str]) -> dict[str, Item]:
        """Return these items, reading those that are not held. One never stored is blank."""
        held, read = self._items.get, self._read.get
        found = {name: held(name) or read(name) for name in names}
        if missing := [name for name, item in found.items() if item is None]:
            records = (
                [None] * len(missing)
                if self._is_whole
                else self._connection.fields(self._key, missing)
            )
            items = [decode_item(record) if record else Item() for record in records]
            self._read.update(zip(missing, items, strict=True))
            found.update(zip(missing, items, strict=True))
        return found  # type: ignore[return-value]

    def keep(self, items: Mapping[str, Item], records: Sequence[bytes]) -> None:
        """Hold items that have just been committed, as the most recent."""
        held, sizes = self._items, self._sizes
        for (name, item), record in zip(items.items(), records, strict=True):
            size = _ITEM_BYTES + _EXPANSION * len(record)
            self.size += size - sizes.get(name, 0)
            held.pop(name, None)
            held[name], sizes[name] = item, size

    def trim(self, most_bytes: int) -> None:
        """Drop what was only read, and then the oldest items until the rest fit."""
        self._read = {}
        while self.size > most_bytes:
            self._is_whole = False
            for name in list(islice(self._items, len(self._items) // 16 + 1)):
                del self._items[name]
                self.size -= self._sizes.pop(name)
