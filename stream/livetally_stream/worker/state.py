"""The engine's `State` for the owner of some partitions: its caches, and behind them Redis."""

from collections.abc import Collection, Iterable, Sequence

from livetally.engine.items import Item, Reference
from livetally.engine.state import Update
from livetally.methods.block import Statistics
from livetally_stream.adapters.redis.items import decode_reference
from livetally_stream.adapters.redis.keys import by_home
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
        self.partitions: Collection[int] = writer.homes.keys()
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

    def by_home(self, ids: Iterable[str]) -> dict[int, list[str]]:
        return by_home(ids, self._opened.meta.partitions)

    def items(self, partition: int, ids: Sequence[str]) -> list[Item]:
        return self._caches[partition].get(ids)

    def references(self, partition: int, ids: Collection[str]) -> dict[str, Reference]:
        records = self._connection.fields(self._homes[partition].references, ids)
        found = (decode_reference(record) if record else Reference() for record in records)
        return dict(zip(ids, found, strict=True))

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        return (self.annotators or self._opened).statistics(annotators)

    def keep(self, update: Update) -> None:
        """Cache the items of a committed update. A resync's do not push out the hot ones."""
        for home, change in update.changes.items():
            cache = self._caches[home]
            (cache.keep if update.share.is_live else cache.replace)(change.ids, change.records)

    def trim(self, most_bytes: int) -> None:
        for cache in self._caches.values():
            cache.trim(most_bytes // len(self._caches))
        if self.annotators and not most_bytes:
            self.annotators.forget()
