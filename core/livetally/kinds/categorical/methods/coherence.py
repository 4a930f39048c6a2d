"""A vote on labels, weighted by agreement with others: Bernaschina (2014), section 3.3.1."""

import numpy as np

from livetally.arrays import Floats, Ints, ratio, sum_by
from livetally.kinds.categorical import TIE_MARGIN, top_classes
from livetally.kinds.categorical.methods.voting import (
    LabelMethod,
    accuracy,
    override_with_gold,
    pin_gold,
    smoothed_shares,
)
from livetally.mapreduce import MapReduce
from livetally.methods.base import MIN_WEIGHT, Step, on_other_items, score_contributions
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths
from livetally.methods.coherence import CoherenceOptions, weights_converged

PRIOR_ITEMS = 2
MIN_SMOOTHING = 0.1


class LabelCoherence(LabelMethod):
    """A vote weighted by how well each annotator agrees with the others (eq. 3.16).

    An answer's coherence is (K·p − 1) / (K − 1) for K classes: 1 at full agreement, and 0 at
    chance. p measures its agreement with the item's other answers, as the table shows. Σc is the
    annotator's summed coherence on their other items, `count` is the number of those items, and m
    is the project's mean coherence.

        variant  p                                       weight
        tuned    the weighted share of the others who    (Σc + 2m) / (count + 2)
                 gave the same label
        paper    1 if the label is the others' winner,   Σc / count, or 1 on a first item
                 else 0 (eq. 3.18, for two classes)

    The probabilities are the vote shares after one more voter, of weight m or at least 0.1, spreads
    a vote evenly over the classes.
    """

    name = "coherence"
    options_type = CoherenceOptions
    options: CoherenceOptions
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        total, count = statistics.project
        mean = max(total / count, MIN_WEIGHT) if count else 1.0
        sums, counts = on_other_items(block, statistics, old).T
        if self.options.variant == "paper":
            weights, compare = ratio(sums, counts, 1.0), _agrees_with_winner
        else:
            weights = (sums + PRIOR_ITEMS * mean) / (counts + PRIOR_ITEMS)
            compare = _share_in_agreement
        # Eq. 3.18 allows negative weights, which would flip or void eq. 3.16.
        weights = np.maximum(weights, MIN_WEIGHT)
        votes = self.votes(block, weights)
        # An answer is rated by its likeliest label, and left out of the vote that rates it.
        whole = self._whole_votes(block, weights)
        agreement = override_with_gold(block, compare(block, whole, weights))
        shares = pin_gold(block, smoothed_shares(votes, smoothing=max(mean, MIN_SMOOTHING)))
        return Step(shares, score_contributions(block, self.above_chance(agreement)), weights)

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        rescaled = starting._replace(quality=self.above_chance(starting.quality))
        return super().starting_rows(rescaled, project)

    def _whole_votes(self, block: Block[Ints], weights: Floats) -> Floats:
        classes = self.kind.class_count
        cells = sum_by(block.item * classes + block.values, weights, block.item_count * classes)
        return cells.reshape(-1, classes)

    def quality(self, statistics: Statistics) -> Floats:
        (sums, counts), classes = statistics.annotators.T, self.kind.class_count
        return accuracy(((classes - 1) * sums + counts) / classes, counts)

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> MapReduce[bool]:
        return weights_converged(previous, step)


def _share_in_agreement(block: Block[Ints], votes: Floats, weights: Floats) -> Floats:
    others = votes.sum(axis=1)[block.item] - weights
    agreeing = votes[block.item, block.values] - weights
    return ratio(agreeing, others, 0.0)


def _agrees_with_winner(block: Block[Ints], votes: Floats, weights: Floats) -> Floats:
    # Leaving an answer out lowers only its own class, so only the best other class can beat it.
    first, _ = top_classes(votes)
    rest = votes.copy()
    rest[np.arange(block.item_count), first] = -np.inf
    second, _ = top_classes(rest)
    rival = np.where(block.values == first[block.item], second[block.item], first[block.item])
    lead = votes[block.item, block.values] - weights - votes[block.item, rival]
    wins: Floats = np.where(np.abs(lead) <= TIE_MARGIN, block.values < rival, lead > 0) * 1.0
    return wins
