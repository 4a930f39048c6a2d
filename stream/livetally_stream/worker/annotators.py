"""The one writer of a project's annotators: whoever owns its first partition."""

import time
from collections.abc import Collection, Sequence
from itertools import chain, compress

import msgspec
import numpy as np

from livetally.annotators import Review
from livetally.arrays import Bools, Floats, Ints
from livetally.engine.live.shares import Share, add_up
from livetally.engine.live.shuffling import Credits
from livetally.methods.block import Statistics
from livetally_stream.service import OpenProject
from livetally_stream.store.annotators import (
    ACTIVE,
    ANNOUNCED_QUALITY,
    CHECKED,
    EPOCH,
    QUALITY,
    STATISTICS,
    VERSION,
    N,
    annotator_state,
    as_rows,
    project_statistics,
    review_of,
)
from livetally_stream.store.commit import Commit, interleaved
from livetally_stream.store.games.statements import Statements
from livetally_stream.store.meta import Meta
from livetally_stream.store.queues.outbox import Events

QUALITY_TOLERANCE = 0.01

_CACHE_BYTES = 64 * 2**20
_BYTES_BESIDE_A_RECORD = 250


class Reviews(msgspec.Struct, array_like=True):
    """What a resync found out about some annotators."""

    reviews: dict[str, Review]
    confusions: dict[str, bytes]  # as JSON, or empty


class AnnotatorWriter:
    """Adds the partitions' shares to the annotators' records, and says which states to announce."""

    def __init__(self, opened: OpenProject, meta: Meta) -> None:
        self._store, self._points, self._keys = opened.annotators, opened.points, opened.store.keys
        self._statements = Statements(opened.store.connection, opened.store.keys)
        self._model, self._method = opened.model, opened.model.method
        self._generation, self._epoch = meta.generation, meta.epoch
        self._project = project_statistics(meta.fields.get("statistics"), self._method.widths)
        self._records: dict[str, bytes | None] = {}
        self._reviews: dict[str, Review] = {}
        self._name_bytes = 0
        self._credits = Credits(self._model.kind)
        self.banned: Collection[str] = ()

    def statistics(self, names: Sequence[str]) -> Statistics:
        return Statistics(np.ascontiguousarray(self._rows(names)[:, STATISTICS:]), self._project)

    def add(self, commit: Commit, shares: Sequence[Share]) -> list[Events]:
        """Put the shares' sum in a commit. Returns the events that follow."""
        names, answers, added = add_up(shares, self._generation, self._method.widths)
        rows = self._rows(names)
        was_active = np.count_nonzero(rows[:, N])
        rows[:, N] += answers
        rows[:, STATISTICS:] += added.annotators
        rows[answers != 0, ANNOUNCED_QUALITY] = -1  # a new count goes out with the next quality
        self._project = self._project + added.project
        commit.set({"statistics": self._project.astype("<f8").tobytes()})
        active = int(np.count_nonzero(rows[:, N]) - was_active)
        commit.increase({"annotations": int(answers.sum()), "annotators": active})
        _rank(commit, self._keys.by_count, names, rows, N, answers != 0)
        self._pay(commit, shares, names, answers, rows[:, N].astype(int))

        live = {*chain.from_iterable(share.annotators for share in shares if share.is_live)}
        rated = np.fromiter(map(live.__contains__, names), bool, len(names))
        answered = compress(names, (rated & (answers > 0)).tolist())
        commit.score_or_remove(self._keys.last_answered, dict.fromkeys(answered, int(time.time())))
        states = self._rate(commit, names, rows, rated)
        return [Events.of("annotator", [*states], states.values())]

    def review(self, commit: Commit, found: Reviews) -> list[Events]:
        """Put a resync's reviews in a commit, with the qualities as they now are."""
        keys, names = self._keys, [*found.reviews]
        rows = self._rows(names)
        changed = {name: it for name, it in found.reviews.items() if it != self._reviews[name]}
        reflagged = [name for name, it in changed.items() if it.flag != self._reviews[name].flag]
        self._reviews |= changed
        rows[[name in changed for name in names], ANNOUNCED_QUALITY] = -1
        encoded = {name: msgspec.json.encode(it) * (it != Review()) for name, it in changed.items()}
        commit.set_or_delete(keys.reviews, encoded)
        commit.set_or_delete(keys.confusions, found.confusions)
        commit.add_members(keys.flagged, [name for name in reflagged if changed[name].flag])
        commit.add("ZREM", keys.flagged, [name for name in reflagged if not changed[name].flag])

        states = self._rate(commit, names, rows, np.ones(len(names), bool))
        return [
            Events.of("annotator", [*states], states.values()),
            Events.of("flag", reflagged, map(states.__getitem__, reflagged)),
        ]

    def forget(self) -> None:
        self._credits = Credits(self._model.kind)
        self._records, self._reviews, self._name_bytes = {}, {}, 0

    def _pay(
        self, commit: Commit, shares: Sequence[Share], names: list[str], added: Ints, counts: Ints
    ) -> None:
        """Put the shares' points in a commit, with the players' statements that are due."""
        current = (share for share in shares if share.generation == self._generation)
        payouts = [payout for share in current for payout in share.payouts]
        paid = self._points.pay(commit, payouts, self._credits)
        changes = zip(names, added.tolist(), counts.tolist(), strict=True)
        self._statements.issue(commit, paid, {who: (new, n) for who, new, n in changes if new})

    def _rate(
        self, commit: Commit, names: list[str], rows: Floats, rated: Bools
    ) -> dict[str, object]:
        """Update the quality of those rated, and write all rows. Returns the states to announce."""
        statistics = Statistics(np.ascontiguousarray(rows[rated, STATISTICS:]), self._project)
        rated_names = [*compress(names, rated.tolist())]
        rows[rated, QUALITY], rows[rated, CHECKED] = self._model.rate(rated_names, statistics)
        _rank(commit, self._keys.by_quality, names, rows, QUALITY, rated)
        moved = np.abs(rows[:, QUALITY] - rows[:, ANNOUNCED_QUALITY]) > QUALITY_TOLERANCE
        news = rated & (moved | (rows[:, EPOCH] != self._epoch))
        rows[news, ANNOUNCED_QUALITY] = rows[news, QUALITY]
        rows[news, VERSION] += 1
        rows[news, EPOCH] = self._epoch

        self._list(commit, names, rows)
        records = rows.view(f"V{8 * rows.shape[1]}").ravel().tolist()
        commit.add("HSET", self._keys.annotators, interleaved(names, records))
        self._records.update(zip(names, records, strict=True))
        headers = zip(compress(names, news.tolist()), rows[news, :STATISTICS].tolist(), strict=True)
        return {
            name: annotator_state(name, header, self._reviews[name]) for name, header in headers
        }

    def _list(self, commit: Commit, names: list[str], rows: Floats) -> None:
        """Keep each in the right set of ids: active, if they have an answer in force or a ban."""
        was, now = rows[:, ACTIVE] > 0, rows[:, N] > 0
        if not now.all():
            now[~now] = [name in self.banned for name in compress(names, (~now).tolist())]
        is_stored = np.fromiter(map(bool, map(self._records.__getitem__, names)), bool, len(names))
        active, inactive = self._keys.annotator_ids, self._keys.inactive_ids
        commit.move(inactive, active, names, now & ~was, is_stored)
        commit.move(active, inactive, names, ~now & (was | ~is_stored), was)
        rows[:, ACTIVE] = now

    def _rows(self, names: Sequence[str]) -> Floats:
        """Return a copy of these annotators' records as a table, reading any that is not held."""
        width = self._method.widths.annotator
        size = len(self._records) * (8 * width + _BYTES_BESIDE_A_RECORD) + self._name_bytes
        if size > _CACHE_BYTES:
            self.forget()
        if missing := [name for name in names if name not in self._records]:
            self._name_bytes += sum(map(str.__sizeof__, missing))
            records, reviews = self._store.records(missing)
            self._records.update(zip(missing, records, strict=True))
            self._reviews.update(zip(missing, map(review_of, reviews), strict=True))
        return as_rows([*map(self._records.__getitem__, names)], self._generation, width)


def _rank(commit: Commit, key: str, names: list[str], rows: Floats, by: int, chosen: Bools) -> None:
    """Update the chosen annotators' places in a sorted set, which holds only those with answers."""
    active = chosen & (rows[:, N] > 0)
    scores = rows[active, by].tolist()
    commit.add("ZADD", key, interleaved(scores, [*compress(names, active.tolist())]))
    commit.add("ZREM", key, [*compress(names, (chosen & ~active).tolist())])
