"""Dawid-Skene with one accuracy for each annotator. Its cost does not grow with the classes."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, sum_by
from livetally.arrays.dictionary import DictionaryColumn
from livetally.decisions.calibration import independent_answers
from livetally.kinds.categorical.methods.voting import (
    TOLERANCE,
    TRUTHS_TRIED,
    LabelMethod,
    log_odds,
)
from livetally.kinds.categorical.posteriors import Cells, Posteriors
from livetally.kinds.categorical.probabilities import moved_to
from livetally.kinds.categorical.votes import votes_of
from livetally.kinds.classes import MAX_LISTED
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Conclusions, Options, Step
from livetally.methods.block import Block, Contributions, Statistics, Widths


class DawidSkeneOptions(Options, frozen=True, omit_defaults=True):
    correlation: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # by default, measured


class _Belief(NamedTuple):
    shares: Floats  # per cell, with gold made certain
    posteriors: Posteriors | None  # none at the start of a batch


class OneCoin(LabelMethod):
    """Dawid-Skene in which annotator j is right with probability q_j, and otherwise errs evenly.

        P(t | item) ∝ π_t · exp(Σ log odds of q_j), over the annotators j who answered t

    q_j is the annotator's `quality`. A class's *gain* on an item is how much the votes for that
    class raise its probability. The class prior π_t is 1 plus the sum of class t's gains over the
    items. EM converges to the same prior as if it summed P(t | item), since the rest of that sum is
    proportional to π_t. But a class with no vote on an item has no gain there, so the cost grows
    with the number of answers and not of classes.

    Each answer stores three numbers for the running sums: the probability that its label is right,
    a count of 1, and its share of that label's gain.
    """

    name = "dawid-skene"
    options_type = DawidSkeneOptions
    stored_as = "<f4"  # which holds a fixed-point probability exactly

    @property
    def widths(self) -> Widths:
        return Widths(item=0, annotation=3, annotator=2, project=self.kind.class_count)

    def prevalence(self, statistics: Statistics) -> Floats:
        return 1 + statistics.project.clip(0)

    def start(self, block: Block[Ints]) -> Step[Any]:
        shares = self.cell_votes(block, 1 / block.counts[block.item])
        return self._step(block, shares, np.zeros(len(shares)), None)

    def update(self, block: Block[Ints], statistics: Statistics, old: Contributions) -> Step[Any]:
        cells, weights = (
            self._cells(block),
            log_odds(self.kind.class_count, self.quality(statistics)),
        )
        votes = self.cell_votes(block, weights[block.annotator])
        found = Posteriors(cells, votes, self.prevalence(statistics))
        return self._step(block, found.given, found.without_votes(cells.item, cells.label), found)

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        right, checked, gains = contributions.annotations.T
        sums = [sum_by(block.annotator, it, block.annotator_count) for it in (right, checked)]
        return Statistics(np.column_stack(sums), sum_by(block.values, gains, self.kind.class_count))

    def converged(self, previous: Step[Any], step: Step[Any]) -> MapReduce[bool]:
        moves = step.belief.shares - previous.belief.shares
        # the classes with no vote move the other way
        of_others = step.belief.posteriors.cells.per_item(moves)
        moved, items = yield total((np.abs(moves).sum() + np.abs(of_others).sum(), len(of_others)))
        return bool(moved < TOLERANCE * items)

    def conclude(self, block: Block[Ints], step: Step[Any], correlation: float) -> Conclusions:
        kind, plain, answers = self.kind, step.belief.posteriors, block.counts.astype(float)
        if self.options.correlation is not None:
            correlation = self.options.correlation
        power = independent_answers(answers, correlation) / answers
        found = Posteriors(plain.cells, self.final_votes(block, plain), plain.prior, power)
        winners, confidences, ties = found.winners(len(kind.classes))
        chance = 1 / kind.class_count

        def listed(rows: Ints, as_structs: bool, calibrated: Floats | None) -> list[Any]:
            if len(kind.classes) <= MAX_LISTED:
                own = moved_to(found.dense(rows), winners[rows], calibrated, chance)
                return kind.listed(own, as_structs)
            labels, own = found.likeliest(rows, MAX_LISTED)
            first = (labels == winners[rows, None]).argmax(axis=1)
            return kind.listed_by_rank(labels, moved_to(own, first, calibrated, chance))

        def table(calibrated: Floats) -> Floats:
            return moved_to(found.dense(np.arange(len(winners))), winners, calibrated, chance)

        estimates = DictionaryColumn(kind.ranked, winners)
        return Conclusions(estimates, confidences, ties > 1, 0, listed, None, chance, None, table)

    def has_posteriors(self, step: Step[Any]) -> bool:
        return self.options.correlation is None and step.belief.posteriors is not None

    def final_votes(self, block: Block[Ints], found: Posteriors) -> Floats:
        """Return the votes (summed log odds) to estimate from. A subclass may adjust them."""
        return found.votes

    def likely_truths(self, block: Block[Ints], step: Step[Any]) -> tuple[Ints, Floats] | None:
        if (found := step.belief.posteriors) is None:
            return None
        truths, odds = found.likeliest(np.arange(block.item_count), TRUTHS_TRIED)
        if block.gold is not None:
            items = block.item[block.gold.rows]
            truths[items, 0], odds[items] = block.gold.pairs[1::2], np.arange(odds.shape[1]) == 0
        return truths.T.copy(), odds.T.copy()

    def _cells(self, block: Block[Ints]) -> Cells:
        votes = votes_of(self.kind, block)
        return block.kept(Cells, lambda: Cells.of(votes.item, votes.label, self.kind.class_count))

    def cell_votes(self, block: Block[Ints], weights: Floats) -> Floats:
        return self._cells(block).sums(votes_of(self.kind, block).weighed(weights))

    def _step(
        self, block: Block[Ints], shares: Floats, unvoted: Floats, posteriors: Posteriors | None
    ) -> Step[Any]:
        cells = self._cells(block)
        if block.gold is not None:
            known = np.full(block.item_count, -1)
            known[block.item[block.gold.rows]] = block.gold.pairs[1::2]
            is_gold = block.is_gold[cells.item]
            shares = np.where(is_gold, cells.label == known[cells.item], shares)
            unvoted = unvoted * ~is_gold
        of_answer = cells.of_answer[votes_of(self.kind, block).first]
        voters = np.bincount(of_answer, minlength=len(shares)).clip(1)
        gains = (shares - unvoted).clip(0) / voters
        of_cells = np.array([fixed_point(shares), np.ones(len(shares)), fixed_point(gains)])
        rows = (of_cells * block.checkable[cells.item]).take(of_answer, axis=1).T
        contributions = Contributions(np.zeros((block.item_count, 0)), rows)
        return Step(_Belief(shares, posteriors), contributions)
