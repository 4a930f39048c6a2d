"""Bernaschina (2014), chapter 3, for labels."""

from typing import Literal

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.labels import TIE_MARGIN, leaders
from livetally.methods.base import Block, Contributions, Statistics, Step, Widths
from livetally.methods.voting import LabelMethod, accuracy, hedged_shares, scored

MIN_WEIGHT = 1e-6  # eq. 3.18 allows negative weights, which would flip or void eq. 3.16
TAU = 1e-6
PRIOR_ITEMS = 2


class CoherenceOptions(msgspec.Struct, frozen=True):
    variant: Literal["tuned", "paper"] = "tuned"


class LabelCoherence(LabelMethod):
    """A weighted vote in which nothing vouches for itself.

    An annotation's coherence is its agreement with the other answers on its item (eq. 3.2), scaled
    so that 1 is full agreement and 0 is chance. Its weight is its annotator's mean coherence on
    other items (eq. 3.3).

    `paper` counts agreement with the others' winner as all or nothing (eq. 3.18). `tuned` takes
    the weighted share of the others who agree, and starts each annotator off with two items of the
    project's mean coherence.
    """

    name = "coherence"
    options_type = CoherenceOptions
    options: CoherenceOptions
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        total, count = statistics.project
        mean = total / count if count else 1.0
        sums, counts = (statistics.annotators[block.annotator] - old.annotations).T
        if self.options.variant == "paper":
            weights = np.divide(sums, counts, out=np.ones_like(sums), where=counts > 0)
            agreement = _sides_with_winner
        else:
            weights = (sums + PRIOR_ITEMS * mean) / (counts + PRIOR_ITEMS)
            agreement = _share_in_agreement
        weights = np.maximum(weights, MIN_WEIGHT)
        votes, classes = self.votes(block, weights), self.kind.class_count
        coherence = (classes * agreement(block, votes, weights) - 1) / (classes - 1)
        shares = hedged_shares(votes, doubt=max(mean, MIN_WEIGHT))
        return Step(shares, scored(block, coherence), weights)

    def quality(self, annotators: Floats) -> Floats:
        (sums, counts), classes = annotators.T, self.kind.class_count
        return accuracy(((classes - 1) * sums + counts) / classes, counts)

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> bool:
        """Eq. 3.4."""
        assert previous.weights is not None
        assert step.weights is not None
        return bool(np.abs(step.weights - previous.weights).sum() < TAU * previous.weights.sum())


def _share_in_agreement(block: Block[Ints], votes: Floats, weights: Floats) -> Floats:
    others = votes.sum(axis=1)[block.item] - weights
    allies = votes[block.item, block.values] - weights
    share: Floats = np.divide(allies, others, out=np.zeros_like(others), where=others > 0)
    return share


def _sides_with_winner(block: Block[Ints], votes: Floats, weights: Floats) -> Floats:
    # Leaving an answer out lowers only its own class, so only the best other class can beat it.
    first, _ = leaders(votes)
    rest = votes.copy()
    rest[np.arange(block.item_count), first] = -np.inf
    second, _ = leaders(rest)
    rival = np.where(block.values == first[block.item], second[block.item], first[block.item])
    lead = votes[block.item, block.values] - weights - votes[block.item, rival]
    wins: Floats = np.where(np.abs(lead) <= TIE_MARGIN, block.values < rival, lead > 0) * 1.0
    return wins
