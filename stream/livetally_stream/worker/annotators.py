"""Keeps a project's annotators up to date, in the worker that owns the project's partition 0."""

from collections.abc import Collection, Sequence
from itertools import chain, compress

import msgspec
import numpy as np

from livetally.annotators import Review
from livetally.arrays import Bools, Floats, Ints
from livetally.arrays.dictionary import take
from livetally.engine.live.shares import Share, ShareSum
from livetally.engine.live.shuffling import Credits
from livetally.methods.block import Statistics
from livetally_stream.service import OpenProject
from livetally_stream.store.annotators.reader import (
    ANNOUNCED_QUALITY,
    CHECKED,
    EPOCH,
    QUALITY,
    STATISTICS,
    VERSION,
    N,
    annotator_state,
)
from livetally_stream.store.annotators.writer import AnnotatorWriter
from livetally_stream.store.commit import Commit
from livetally_stream.store.games.statements import Statements
from livetally_stream.store.queues.outbox import Events

QUALITY_TOLERANCE = 0.01


class ReviewChunk(msgspec.Struct, array_like=True):
    """The assessments of a group of annotators, made by a full recomputation (resync)."""

    reviews: dict[str, Review]
    confusions: dict[str, bytes]  # as JSON, or empty


class Annotators:
    """Applies changes in statistics ("shares") to annotators' records, and rates the annotators.

    It also pays their points, and returns the events that tell subscribers of the changes.
    """

    def __init__(self, opened: OpenProject, credits: Credits) -> None:
        self._model, self._widths = opened.model, opened.model.method.widths
        self._generation, self._epoch = opened.generation, opened.checkpoint.epoch
        self._writer = AnnotatorWriter(opened.store, self._generation, self._widths)
        self._points = opened.points
        self._statements = Statements(opened.store.connection, opened.store.keys)
        # Players are shown nothing until items that are not gold settle, which takes a settle rule.
        self._issues_statements = bool(self._model.rule) or self._statements.are_in_use()
        self._credits = credits
        self.banned: Collection[str] = ()
        # This owner's own shares count at once, although they wait in the inbox to be added.
        self.own_shares: list[Share] = []
        self._own_sum = ShareSum(self._generation, self._widths)

    def statistics(self, names: Sequence[str]) -> Statistics:
        unadded = self._own_sum.statistics(names)
        stored = self._writer.rows(names)[:, STATISTICS:]
        return Statistics(stored + unadded.annotators, self._writer.project + unadded.project)

    def note_own(self, share: Share) -> None:
        """Remember a change to annotators' statistics that this worker has queued in Redis.

        The method `statistics` then includes the change, even before it reaches the stored records.
        """
        self.own_shares.append(share)
        self._own_sum.add(share)

    def add(self, commit: Commit, shares: Sequence[Share]) -> list[Events]:
        """Add commands to `commit` that apply all the queued changes to annotators' statistics.

        Returns the events for the annotators whose published state changes as a result.
        """
        is_summed = shares is self.own_shares
        added = self._own_sum if is_summed else ShareSum(self._generation, self._widths, shares)
        self.own_shares, self._own_sum = [], ShareSum(self._generation, self._widths)
        names, answers, writer = added.names, added.answers, self._writer
        rows = writer.rows(names)
        was_active = np.count_nonzero(rows[:, N])
        rows[:, N] += answers
        rows[:, STATISTICS:] += added.annotators
        rows[answers != 0, ANNOUNCED_QUALITY] = -1  # so that the new count is announced
        writer.write_project(commit, writer.project + added.project)
        active = int(np.count_nonzero(rows[:, N]) - was_active)
        commit.increase(annotations=int(answers.sum()), annotators=active)
        self._pay(commit, shares, names, answers, rows[:, N].astype(int))

        live = {*chain.from_iterable(share.annotators for share in shares if share.is_live)}
        rated = np.fromiter(map(live.__contains__, names), bool, len(names))
        writer.note_answered(commit, compress(names, (rated & (answers > 0)).tolist()))
        states = self._rate(commit, names, rows, rated)
        return [Events.of("annotator", [*states], states.values())]

    def review(self, commit: Commit, found: ReviewChunk) -> list[Events]:
        """Add commands to `commit` that store a resync's findings and rate those annotators.

        Returns the events for the changed annotators and flags.
        """
        names = [*found.reviews]
        rows, were = self._writer.rows(names), self._writer.reviews
        changed = {name: it for name, it in found.reviews.items() if it != were[name]}
        reflagged = [name for name, it in changed.items() if it.flag != were[name].flag]
        rows[[name in changed for name in names], ANNOUNCED_QUALITY] = -1
        self._writer.write_reviews(commit, changed, found.confusions)
        states = self._rate(commit, names, rows, np.ones(len(names), bool))
        return [
            Events.of("annotator", [*states], states.values()),
            Events.of("flag", reflagged, map(states.__getitem__, reflagged)),
        ]

    def forget(self) -> None:
        """Empty the cache of annotators' records, to free memory."""
        self._writer.forget()

    def _pay(
        self, commit: Commit, shares: Sequence[Share], names: list[str], added: Ints, counts: Ints
    ) -> None:
        """Add commands to `commit` that pay annotators the points in these updates (`shares`).

        The delayed copy of the points that players see is updated too.
        """
        current = (share for share in shares if share.generation == self._generation)
        payouts = [share.payouts for share in current if share.payouts]
        paid = self._points.pay(commit, payouts, self._credits)
        if not self._issues_statements:
            return
        rows = added.nonzero()[0]
        changes = zip(added[rows].tolist(), counts[rows].tolist(), strict=True)
        self._statements.issue(commit, paid, dict(zip(take(names, rows), changes, strict=True)))

    def _rate(
        self, commit: Commit, names: list[str], rows: Floats, rated: Bools
    ) -> dict[str, object]:
        """Recompute the quality of the rows marked in `rated`, and add every row to `commit`.

        Returns, by annotator, the states that have changed enough to be sent to subscribers.
        """
        writer = self._writer
        statistics = Statistics(np.ascontiguousarray(rows[rated, STATISTICS:]), writer.project)
        rated_names = [*compress(names, rated.tolist())]
        rows[rated, QUALITY], rows[rated, CHECKED] = self._model.rate(rated_names, statistics)
        moved = np.abs(rows[:, QUALITY] - rows[:, ANNOUNCED_QUALITY]) > QUALITY_TOLERANCE
        announced = rated & (moved | (rows[:, EPOCH] != self._epoch))
        rows[announced, ANNOUNCED_QUALITY] = rows[announced, QUALITY]
        rows[announced, VERSION] += 1
        rows[announced, EPOCH] = self._epoch
        writer.write_rows(commit, names, rows, self.banned)
        headers = rows[announced, :STATISTICS].tolist()
        return {
            name: annotator_state(name, header, writer.reviews[name])
            for name, header in zip(compress(names, announced.tolist()), headers, strict=True)
        }
