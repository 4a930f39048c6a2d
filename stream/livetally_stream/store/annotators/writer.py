"""Caches and writes annotators' records.

Only the worker that owns partition 0 writes the records, so its cache is never stale.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat

import msgspec
import numpy as np

from livetally.annotators import Review
from livetally.arrays import Bools, Floats
from livetally.methods.block import Widths
from livetally_stream.store.annotators.reader import (
    ACTIVE,
    QUALITY,
    STATISTICS,
    AnnotatorStore,
    N,
    as_rows,
    project_statistics,
    review_of,
)
from livetally_stream.store.commit import Commit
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
        self._places: dict[str, int] = {}  # in the next two arrays, which have room for more
        self._table = np.zeros((0, STATISTICS + self._width))
        self._is_stored = np.zeros(0, bool)
        self.reviews: dict[str, Review] = {}  # of at least the annotators last passed to `rows`
        self._name_bytes = 0

    def rows(self, names: Sequence[str]) -> Floats:
        """Return a copy of these annotators' records as a table, reading any uncached ones."""
        size = self._table.nbytes + len(self._places) * _BYTES_BESIDE_A_RECORD + self._name_bytes
        if size > _CACHE_BYTES:
            self.forget()
        places = np.fromiter(map(self._places.get, names, repeat(-1)), np.intp, len(names))
        if (is_missing := places < 0).any():
            places[is_missing] = self._read(_chosen(names, is_missing))
        self._last_places = places
        return self._table.take(places, axis=0)

    def write_project(self, commit: Commit, statistics: Floats) -> None:
        """Add a command to `commit` that stores the statistics of the project as a whole."""
        self.project = statistics
        commit.add("SET", self._keys.statistics, [statistics.astype("<f8").tobytes()])

    def write_rows(
        self, commit: Commit, names: list[str], rows: Floats, banned: Collection[str]
    ) -> None:
        """Add commands to `commit` that store new rows for the annotators last passed to `rows()`.

        The sorted sets that list annotators are updated too. Nothing is sent for a record or a
        score that has not changed.
        """
        keys, places = self._keys, self._last_places
        old, is_new = self._table.take(places, axis=0), ~self._is_stored[places]
        had_answers, has_answers = old[:, N] > 0, rows[:, N] > 0
        for key, column in ((keys.by_count, N), (keys.by_quality, QUALITY)):
            moved = has_answers & (~had_answers | (rows[:, column] != old[:, column]))
            commit.set_scores(key, _chosen(names, moved), rows[moved, column].tolist())
            commit.add("ZREM", key, _chosen(names, had_answers & ~has_answers))

        # Lists show the active annotators: those who have an answer or a ban.
        was, now = old[:, ACTIVE] > 0, has_answers.copy()
        now[~has_answers] = [name in banned for name in _chosen(names, ~has_answers)]
        rows[:, ACTIVE] = now
        commit.add_members(keys.annotator_ids, _chosen(names, now & ~was))
        commit.add_members(keys.inactive_ids, _chosen(names, ~now & (was | is_new)))
        commit.add("ZREM", keys.inactive_ids, _chosen(names, now & ~was & ~is_new))
        commit.add("ZREM", keys.annotator_ids, _chosen(names, was & ~now))

        changed = is_new | (rows != old).any(axis=1)
        records = rows[changed].view(f"V{8 * rows.shape[1]}").ravel().tolist()
        commit.set_fields(keys.annotators, _chosen(names, changed), records)
        self._table[places], self._is_stored[places] = rows, True

    def note_answered(self, commit: Commit, names: Iterable[str]) -> None:
        commit.score_or_remove(self._keys.last_answered, dict.fromkeys(names, int(time.time())))

    def write_reviews(
        self, commit: Commit, reviews: Mapping[str, Review], confusions: Mapping[str, bytes]
    ) -> None:
        """Add commands to `commit` that replace annotators' reviews and confusion matrices.

        A review is what a full recomputation (resync) found out about an annotator. A matrix that
        is given as empty bytes is deleted.
        """
        self.reviews |= reviews
        encoded = {name: msgspec.json.encode(it) * (it != Review()) for name, it in reviews.items()}
        commit.set_or_delete(self._keys.reviews, encoded)
        commit.set_or_delete(self._keys.confusions, confusions)
        flags = {name: 0 if it.flag else None for name, it in reviews.items()}
        commit.score_or_remove(self._keys.flagged, flags)

    def _read(self, names: list[str]) -> range:
        """Read these annotators' records into the cache, and return their row numbers."""
        records, reviews = self._reader.records(names)
        start, end = len(self._places), len(self._places) + len(names)
        if end > len(self._table):
            more = end + end // 4 - len(self._table)
            self._table = np.pad(self._table, ((0, more), (0, 0)))
            self._is_stored = np.pad(self._is_stored, (0, more))
        self._table[start:end] = as_rows(records, self._generation, self._width)
        self._is_stored[start:end] = [*map(bool, records)]
        self._places.update(zip(names, range(start, end), strict=True))
        self.reviews.update(zip(names, map(review_of, reviews), strict=True))
        self._name_bytes += sum(map(str.__sizeof__, names))
        return range(start, end)


def _chosen(names: Sequence[str], mask: Bools) -> list[str]:
    return [*map(names.__getitem__, mask.nonzero()[0].tolist())]
