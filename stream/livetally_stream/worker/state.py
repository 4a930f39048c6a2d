"""The engine's `State` for the owner of some partitions: its caches, and behind them Redis."""

from collections.abc import Collection, Mapping, Sequence

from livetally.engine.items import Item, Reference
from livetally.engine.state import Change
from livetally.methods.block import Statistics
from livetally_stream.adapters.redis.items import decode_reference
from livetally_stream.adapters.redis.writer import ProjectWriter
from livetally_stream.service import OpenProject
from livetally_stream.worker.annotators import AnnotatorWriter
from livetally_stream.worker.cache import ItemCache


class OwnedState:
    def __init__(self, opened: OpenProject, writer: ProjectWriter) -> None:
        meta, self._opened, self._homes = writer.meta, opened, writer.homes
        self.model = opened.model
        self.banned: Collection[str] = opened.project.bans
        self.generation, self.epoch, self.calibration = (
            meta.generation,
            meta.epoch,
            meta.calibration,
        )
        self._connection = opened.store.connection
        self._caches = {
            home: ItemCache(self._connection, keys, is_empty=writer.is_empty(home))
            for home, keys in writer.homes.items()
        }
        self.annotators = None
        if 0 in writer.homes:
            self.annotators = AnnotatorWriter(
                opened.annotators, opened.store.keys, self.model, meta
            )

    @property
    def cached_bytes(self) -> int:
        return sum(cache.size for cache in self._caches.values())

    def items(self, partition: int, ids: Collection[str]) -> dict[str, Item]:
        return self._caches[partition].get(ids)

    def references(self, partition: int, ids: Collection[str]) -> dict[str, Reference]:
        records = self._connection.fields(self._homes[partition].references, ids)
        found = (decode_reference(record) if record else Reference() for record in records)
        return dict(zip(ids, found, strict=True))

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        return (self.annotators or self._opened).statistics(annotators)

    def keep(self, changes: Mapping[int, Change], records: Mapping[int, list[bytes]]) -> None:
        """Cache the items of changes that have been committed."""
        for home, change in changes.items():
            self._caches[home].keep(change.items, records[home])

    def trim(self, most_bytes: int) -> None:
        for cache in self._caches.values():
            cache.trim(most_bytes // len(self._caches))
        if self.annotators and not most_bytes:
            self.annotators.forget()
