"""Reads a project's items, whichever partition each is in."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from livetally.engine.items import Item, Reference, decode_item
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.keys import PartitionKeys, by_home

decode_reference = msgspec.msgpack.Decoder(Reference).decode

_CHUNK = 1000


class ItemStore:
    def __init__(self, connection: Connection, project: str, partitions: int) -> None:
        self._connection = connection
        self.keys = [PartitionKeys.of(project, partition) for partition in range(partitions)]

    def get(self, names: Collection[str]) -> dict[str, Item]:
        """Read the items that are stored, deleted ones included, in the order given."""
        homes = by_home(names, len(self.keys))
        found = self._connection.each([("HMGET", self.keys[at].items, *homes[at]) for at in homes])
        records = dict(zip(chain(*homes.values()), chain(*found), strict=True))
        return {name: decode_item(records[name]) for name in names if records[name]}

    def states(self, names: Collection[str]) -> list[dict[str, Any]]:
        return [item.state(name) for name, item in self.get(names).items()]

    def with_annotation_ids(self, ids: Sequence[str]) -> dict[str, list[str]]:
        """Return the items on which each of these annotation ids has been used."""
        found = self._connection.each([("HMGET", it.references, *ids) for it in self.keys if ids])
        return {
            name: [item for own in found if own[at] for item in decode_reference(own[at]).items]
            for at, name in enumerate(ids)
        }

    def ids(self, after: str = "", chunk: int = _CHUNK, prefix: str = "") -> Iterator[list[str]]:
        """Yield every id in order, a chunk at a time."""
        share = min(chunk, 2 * chunk // len(self.keys) + 10)
        merged = heapq.merge(
            *(self._connection.members(keys.item_ids, after, share, prefix) for keys in self.keys)
        )
        while names := list(islice(merged, chunk)):
            yield names

    def scan(self, partition: int) -> Iterator[dict[str, Item]]:
        """Yield a partition's items in no order, each as it was at some moment, and a few twice."""
        cursor = None
        while cursor != 0:
            cursor, records = self._connection.redis.hscan(
                self.keys[partition].items, cursor or 0, count=_CHUNK
            )
            names, items = map(bytes.decode, records), map(decode_item, records.values())
            yield dict(zip(names, items, strict=True))

    def commit_counts(self) -> list[int]:
        """Return how many commits each partition has had."""
        found = self._connection.each([("HGET", keys.meta, "commits") for keys in self.keys])
        return [int(count or 0) for count in found]
