"""Caches and writes annotators' records. Only the owner of partition 0 does, so none is stale."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress

import msgspec
import numpy as np

from livetally.annotators import Review
from livetally.arrays import Bools, Floats
from livetally.methods.block import Widths
from livetally_stream.store.annotators.reader import (
    ACTIVE,
    QUALITY,
    AnnotatorStore,
    N,
    as_rows,
    project_statistics,
    review_of,
)
from livetally_stream.store.commit import Commit, interleaved
from livetally_stream.store.project import ProjectStore

_CACHE_BYTES = 64 * 2**20
_BYTES_BESIDE_A_RECORD = 250


class AnnotatorWriter:
    """Gives out annotators' records as rows of numbers, and writes back the changed rows."""

    def __init__(self, store: ProjectStore, generation: int, widths: Widths) -> None:
        self._reader, self._keys = AnnotatorStore(store.connection, store.keys), store.keys
        self._generation, self._width = generation, widths.annotator
        self.project = project_statistics(store.connection.redis.get(store.keys.statistics), widths)
        self.forget()

    def forget(self) -> None:
        self._records: dict[str, bytes | None] = {}
        self.reviews: dict[str, Review] = {}  # of at least the annotators last passed to `rows`
        self._name_bytes = 0

    def rows(self, names: Sequence[str]) -> Floats:
        """Return a copy of these annotators' records as a table, reading any that is not held."""
        size = len(self._records) * (8 * self._width + _BYTES_BESIDE_A_RECORD) + self._name_bytes
        if size > _CACHE_BYTES:
            self.forget()
        if missing := [name for name in names if name not in self._records]:
            self._name_bytes += sum(map(str.__sizeof__, missing))
            records, reviews = self._reader.records(missing)
            self._records.update(zip(missing, records, strict=True))
            self.reviews.update(zip(missing, map(review_of, reviews), strict=True))
        return as_rows([*map(self._records.__getitem__, names)], self._generation, self._width)

    def write_project(self, commit: Commit, statistics: Floats) -> None:
        """Replace the project's own row of statistics."""
        self.project = statistics
        commit.add("SET", self._keys.statistics, [statistics.astype("<f8").tobytes()])

    def write_rows(
        self, commit: Commit, names: list[str], rows: Floats, banned: Collection[str]
    ) -> None:
        """Replace the records that were last read. Lists show who has an answer or a ban."""
        active, inactive = self._keys.annotator_ids, self._keys.inactive_ids
        was, now = rows[:, ACTIVE] > 0, rows[:, N] > 0
        if not now.all():
            now[~now] = [name in banned for name in _chosen(names, ~now)]
        is_new = np.array([self._records[name] is None for name in names], bool)
        commit.add_members(active, _chosen(names, now & ~was))
        commit.add_members(inactive, _chosen(names, ~now & (was | is_new)))
        commit.add("ZREM", inactive, _chosen(names, now & ~was & ~is_new))
        commit.add("ZREM", active, _chosen(names, was & ~now))
        rows[:, ACTIVE] = now
        records = rows.view(f"V{8 * rows.shape[1]}").ravel().tolist()
        commit.add("HSET", self._keys.annotators, interleaved(names, records))
        self._records.update(zip(names, records, strict=True))

    def rank(self, commit: Commit, names: list[str], rows: Floats, by: int, chosen: Bools) -> None:
        """Update the chosen annotators' places by QUALITY or by N. Only those with answers rank."""
        key = self._keys.by_quality if by == QUALITY else self._keys.by_count
        ranked = chosen & (rows[:, N] > 0)
        commit.add("ZADD", key, interleaved(rows[ranked, by].tolist(), _chosen(names, ranked)))
        commit.add("ZREM", key, _chosen(names, chosen & ~ranked))

    def note_answered(self, commit: Commit, names: Iterable[str]) -> None:
        commit.score_or_remove(self._keys.last_answered, dict.fromkeys(names, int(time.time())))

    def write_reviews(
        self, commit: Commit, reviews: Mapping[str, Review], confusions: Mapping[str, bytes]
    ) -> None:
        """Replace some reviews and confusion matrices. An empty matrix is deleted."""
        self.reviews |= reviews
        encoded = {name: msgspec.json.encode(it) * (it != Review()) for name, it in reviews.items()}
        commit.set_or_delete(self._keys.reviews, encoded)
        commit.set_or_delete(self._keys.confusions, confusions)
        flags = {name: 0 if it.flag else None for name, it in reviews.items()}
        commit.score_or_remove(self._keys.flagged, flags)


def _chosen(names: list[str], mask: Bools) -> list[str]:
    return [*compress(names, mask.tolist())]
