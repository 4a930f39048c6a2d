"""Reads a project's items, whichever partition each is in."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice, pairwise
from typing import Any, NamedTuple

from livetally.engine.store.items import BLANK, Item, ItemState, decode_item
from livetally.records.pairs import is_pair
from livetally_stream.errors import FencedError
from livetally_stream.store.keys import PartitionKeys, by_home
from livetally_stream.store.server.chunks import Records, record_chunks
from livetally_stream.store.server.connection import Connection
from livetally_stream.store.server.sorted_sets import bounds, members

_CHUNK = 1000


class IdRange(NamedTuple):
    first: str
    end: str | None  # the first id that is not in it, if there is any


class Chunk(dict[str, Item]):
    """Items that were read from Redis together, by id. An unknown id maps to `BLANK`."""

    def __init__(self, records: Records) -> None:
        items = [decode_item(it) if it else BLANK for it in records.values()]
        super().__init__(zip(records, items, strict=True))
        self.sizes = [len(it) if it else 0 for it in records.values()]  # as stored

    def stored(self) -> dict[str, Item]:
        return self if all(self.sizes) else dict(compress(self.items(), self.sizes))

    def states(self) -> list[dict[str, Any]]:
        """Return the stored items' states as the API gives them.

        The hidden items that hold a pairwise project's comparisons are left out.
        """
        return [item.state(name) for name, item in self.stored().items() if not is_pair(name)]

    def last_decisions(self) -> list[ItemState]:
        return [state for name, item in self.items() if (state := item.as_decided(name))]


class ItemStore:
    def __init__(self, connection: Connection, project: str, partitions: int, largest: int) -> None:
        self._connection, self._largest = connection, largest
        self.keys = [PartitionKeys.of(project, partition) for partition in range(partitions)]

    def chunks(self, names: Iterable[str]) -> Iterator[Chunk]:
        """Read items in the order given, a bounded number of bytes at a time."""

        def by_key(some: Sequence[str]) -> dict[str, Sequence[str]]:
            if len(self.keys) == 1:
                return {self.keys[0].items: some} if some else {}
            return {self.keys[at].items: own for at, own in by_home(some, len(self.keys)).items()}

        return map(Chunk, record_chunks(self._connection, names, by_key, self._largest))

    def each(self, names: Iterable[str]) -> Iterator[tuple[str, Item]]:
        """Yield the items that are stored, deleted ones included, in the order given."""
        for chunk in self.chunks(names):
            yield from chunk.stored().items()

    def get(self, names: Iterable[str]) -> dict[str, Item]:
        """Read the stored items with these ids. All are held in memory, so ask for only a few."""
        return dict(self.each(names))

    def states(self, names: Iterable[str]) -> list[dict[str, Any]]:
        """Read these items' states as the API gives them.

        All are held in memory, so ask for few.
        """
        return [state for chunk in self.chunks(names) for state in chunk.states()]

    def ids(
        self, after: str = "", chunk: int = _CHUNK, prefix: str = "", *, absent: bool = True
    ) -> Iterator[list[str]]:
        """Yield the item ids that follow `after` and start with `prefix`, in order, in chunks.

        With `absent=False`, leave out the items that have neither an estimate nor metadata.
        """
        share = min(chunk, 2 * chunk // len(self.keys) + 10)
        sets, within = (_id_sets(keys, absent) for keys in self.keys), bounds(after, prefix)
        pages = (members(self._connection, own, within, share) for own in sets)
        merged = heapq.merge(*map(chain.from_iterable, pages))
        while names := list(islice(merged, chunk)):
            yield names

    def count(self) -> int:
        return sum(self._connection.each([("HLEN", keys.items) for keys in self.keys]))

    def ranges(self, count: int) -> list[IdRange]:
        """Divide all possible item ids into `count` ranges that hold about equally many items."""
        if count == 1:
            return [IdRange("", None)]
        key = self.keys[0].item_ids  # ids are spread by their hash, so one partition is a sample
        size = self._connection.redis.zcard(key)
        ranks = (size * number // count for number in range(1, count))
        cuts = chain(*self._connection.each([("ZRANGE", key, rank, rank) for rank in ranks]))
        edges = ["", *sorted(map(bytes.decode, cuts)), None]
        return [IdRange(first or "", end) for first, end in pairwise(edges)]

    def scan(self, ids: IdRange) -> Iterator[Chunk]:
        """Yield the items in a range of ids, in chunks and in no order.

        This is not a snapshot: each chunk is read at a different moment. One round trip lists the
        next ids of every partition, so a small project needs few round trips.
        """
        end = b"+" if ids.end is None else f"({ids.end}".encode()
        starts = dict.fromkeys(self.keys, f"[{ids.first}".encode())  # of the unfinished partitions
        while starts:
            calls = [(_id_sets(keys), [start, end, _CHUNK]) for keys, start in starts.items()]
            found = zip(starts, self._connection.run_each("members", calls), strict=True)
            pages = {keys: sorted(chain(*sets))[:_CHUNK] for keys, sets in found}
            starts = {keys: b"(" + page[-1] for keys, page in pages.items() if len(page) == _CHUNK}
            for chunk in self.chunks(map(bytes.decode, chain(*pages.values()))):
                if not all(chunk.sizes):  # the partition has just been cleared
                    raise FencedError
                yield chunk

    def commit_counts(self) -> list[int]:
        """Return how many commits each partition has had."""
        found = self._connection.each([("HGET", keys.checkpoint, "commits") for keys in self.keys])
        return [int(count or 0) for count in found]


def _id_sets(keys: PartitionKeys, absent: bool = True) -> list[str]:
    return [keys.item_ids, keys.absent_ids] if absent else [keys.item_ids]
