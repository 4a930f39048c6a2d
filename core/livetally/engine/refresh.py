"""Replaces items' contributions and outcomes, and works out each partition's share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, chain, compress, islice, pairwise
from typing import Any

import numpy as np

from livetally.arrays.dictionary import take
from livetally.engine.announcing import set_outcome
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import Answers
from livetally.engine.items import Item
from livetally.engine.shares import Share
from livetally.engine.state import Change, State
from livetally.kinds.base import Outcome
from livetally.methods.block import Block, Contributions, Statistics


class Refresh:
    """One update of some items. `before` and `after` list them partition by partition."""

    def __init__(
        self,
        state: State,
        partitions: Mapping[int, dict[str, Item]],
        before: Answers,
        after: Answers,
        annotators: list[str],
    ) -> None:
        self._state, self._partitions, self._annotators = state, partitions, annotators
        self._items = [*chain.from_iterable(items.values() for items in partitions.values())]
        self.table = AnswerTable(state.model, after, annotators)
        self._old_table = (
            self.table if before is after else AnswerTable(state.model, before, annotators)
        )
        self._old = self._old_table.read_contributions(self._items, state.generation)

    def starting_point(self, statistics: Statistics) -> tuple[Statistics, Contributions]:
        """Return the statistics and old contributions that a method's `update` takes.

        What an item contributed as gold would go on vouching for that value once it is withdrawn,
        so that is left out of both.
        """
        old, contributions = self._old_table, self._old
        if unpinned := old.gold.keys() - self.table.gold.keys():
            rows = np.isin(old.places, [*unpinned])[:, None]
            own = Contributions(
                contributions.items * rows, contributions.annotations * rows[old.block.item]
            )
            statistics = Statistics(
                *map(np.subtract, statistics, old.model.method.total(old.block, own))
            )
            contributions = Contributions(*map(np.subtract, contributions, own))
        return statistics, self.table.carried_over(old, contributions)

    def finish(
        self, contributions: Contributions, outcomes: Sequence[Outcome], news: Collection[str] = ()
    ) -> dict[int, Change]:
        """Write the results into the items. Those in `news` are announced even if unchanged."""
        state, kind = self._state, self._state.model.kind
        self.table.write_contributions(self._items, state.generation, contributions)
        announce = (
            set_outcome(item, outcome, kind, state.epoch, name in news)
            for name, item, outcome in zip(self.table.items, self._items, outcomes, strict=True)
        )
        shares = self._shares(contributions)
        return {
            partition: Change(items, [*compress(items, [*islice(announce, len(items))])], share)
            for (partition, items), share in zip(self._partitions.items(), shares, strict=True)
        }

    def _shares(self, contributions: Contributions) -> Iterator[Share]:
        """Yield each partition's new contributions less its old ones.

        A method's `total` is linear, so one call on both, with the old negated, gives that.
        """
        model = self._state.model
        ends = [0, *accumulate(map(len, self._partitions.values()))]
        negated = Contributions(*map(np.negative, self._old))
        old, new = _split(self._old_table, negated, ends), _split(self.table, contributions, ends)
        for (*were, old_values), (*are, new_values) in zip(old, new, strict=True):
            counts, annotator, *amounts = map(np.concatenate, zip(were, are, strict=True))
            involved, rows = np.unique(annotator, return_inverse=True)
            values = [*old_values, *new_values]
            block = Block(model.kind, counts, rows, len(involved), values, None, {})
            added = model.method.total(block, Contributions(*amounts))
            answers = np.bincount(rows[len(old_values) :], minlength=len(involved))
            answers -= np.bincount(rows[: len(old_values)], minlength=len(involved))
            # Most annotators on a settled item contribute what they did before.
            moved = np.flatnonzero(answers | added.annotators.any(axis=1))
            yield Share.of(
                self._state.generation,
                take(self._annotators, involved[moved]),
                answers[moved],
                added._replace(annotators=added.annotators[moved]),
            )


def _split(
    table: AnswerTable, contributions: Contributions, ends: Sequence[int]
) -> Iterator[tuple[Any, ...]]:
    """Yield the counts, annotators, contributions and values between each two of these places."""
    block = table.block
    rows = table.places.searchsorted(ends)
    spans = zip(pairwise(rows.tolist()), pairwise(block.offsets[rows].tolist()), strict=True)
    for items, answers in ((slice(*own), slice(*of_answers)) for own, of_answers in spans):
        yield (
            block.counts[items],
            block.annotator[answers],
            contributions.items[items],
            contributions.annotations[answers],
            block.packed[answers],
        )
