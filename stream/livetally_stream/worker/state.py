"""Gives the engine a worker's items and statistics, from the worker's caches or from Redis."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np

from livetally.engine.live.shuffling import Credits
from livetally.engine.live.state import Update
from livetally.engine.store.items import BLANK, Item, decode_item
from livetally.methods.block import Statistics
from livetally_stream.control.project import Project
from livetally_stream.service import OpenProject
from livetally_stream.store.items import references
from livetally_stream.store.keys import by_home
from livetally_stream.store.writer import ProjectWriter
from livetally_stream.worker.annotators import Annotators
from livetally_stream.worker.cache import ItemCache, bytes_of


class OwnedState:
    def __init__(self, opened: OpenProject, writer: ProjectWriter) -> None:
        checkpoint, self._opened, self._homes = writer.checkpoint, opened, writer.homes
        self.model, self._writer = opened.model, writer
        self.generation, self.epoch = checkpoint.generation, checkpoint.epoch
        self.calibration = OpenProject(opened.project, opened.store, checkpoint).calibration
        self.partitions: Collection[int] = writer.homes.keys()
        self._connection = opened.store.connection
        self._caches = {
            home: ItemCache(self._connection, keys, is_empty=writer.is_empty(home))
            for home, keys in writer.homes.items()
        }
        self._room, self.largest_item = math.inf, checkpoint.largest_item
        self.credits = Credits(self.model.kind)
        self.annotators = Annotators(opened, self.credits) if 0 in writer.homes else None
        self.follow(opened.project)

    def follow(self, project: Project) -> None:
        """Adopt the project's latest bans and webhooks, which can change while this worker runs."""
        self.project = project
        self.banned: Collection[str] = project.bans
        if self.annotators:
            self.annotators.banned = project.bans

    @property
    def holds_decisions(self) -> bool:
        return bool(self._writer.checkpoint.decision_hold) or self.project.is_restoring

    @property
    def cached_bytes(self) -> int:
        return sum(cache.size for cache in self._caches.values())

    def by_home(self, ids: Iterable[str]) -> dict[int, list[str]]:
        return by_home(ids, self._opened.checkpoint.partitions)

    def items(self, partition: int, ids: Sequence[str]) -> list[Item]:
        records = self._caches[partition].get(ids, self._room, self.largest_item)
        self._room -= bytes_of(records)
        return [decode_item(record) if record else BLANK for record in records]

    @contextmanager
    def loading_at_most(self, most_bytes: float) -> Iterator[None]:
        """Make `items` raise TooManyBytesError once the `with` block loads over `most_bytes`."""
        self._room = most_bytes
        try:
            yield
        finally:
            self._room = math.inf

    def withdrawn(self, partition: int, ids: Collection[str]) -> Collection[str]:
        return references.withdrawn(self._connection, self._homes[partition], ids)

    def items_using(self, partition: int, ids: Collection[str]) -> Iterable[str]:
        found = references.items_using(self._connection, [self._homes[partition]], ids)
        return chain.from_iterable(found.values())

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        """Return the annotators' statistics, each with those of any ids merged into theirs.

        After a merge, answers move from the old id to the new one. Without the old id's statistics
        they would be weighted as a newcomer's, and a known cheat's answers could then settle items.
        """
        source, former = self.annotators or self._opened, self.project.actions.former_ids
        if not former or former.keys().isdisjoint(annotators):
            return source.statistics(annotators)
        pairs = [(at, id) for at, name in enumerate(annotators) for id in former.get(name, ())]
        places, ids = zip(*pairs, strict=True)
        rows, project = source.statistics(annotators)
        np.add.at(rows := rows.copy(), [*places], source.statistics(ids).annotators)
        return Statistics(rows, project)

    def keep(self, update: Update) -> None:
        """Cache the items of a committed update.

        A resync's update only refreshes items that are already cached, so it evicts no busy item.
        """
        for home, change in update.changes.items():
            cache = self._caches[home]
            (cache.keep if update.share.is_live else cache.replace)(change.ids, change.records)

    def trim(self, most_bytes: int) -> None:
        for cache in self._caches.values():
            cache.trim(most_bytes // len(self._caches))
        if not most_bytes:
            self.credits.forget()
            if self.annotators:
                self.annotators.forget()
