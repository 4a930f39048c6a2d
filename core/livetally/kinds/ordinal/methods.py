"""The methods for `ordinal`. Those defined here estimate a median class, not the likeliest."""

from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints, ratio, softmax, sum_by
from livetally.kinds.categorical import TIE_MARGIN, top_classes
from livetally.kinds.categorical.methods.auto import Auto
from livetally.kinds.categorical.methods.auto.candidates import CandidateStep
from livetally.kinds.categorical.methods.auto.statistics import Candidate
from livetally.kinds.categorical.methods.dawid_skene import MAX_CLASSES_FOR_CONFUSION, DawidSkene
from livetally.kinds.categorical.methods.majority import Majority
from livetally.kinds.categorical.methods.voting import (
    accuracy,
    log_odds,
    pin_gold,
    smoothed_shares,
    tempered,
    whole_correlation,
)
from livetally.kinds.categorical.votes import vote_table
from livetally.kinds.ordinal import Ordinal
from livetally.mapreduce import MapReduce
from livetally.methods.base import Conclusions, Method, Options, Step
from livetally.methods.block import Block, Contributions, Statistics
from livetally.methods.coherence import CoherenceWeighting

_HALF_COHERENCE = 0.2  # the distance, as a share of the scale, at which coherence is 1/2
_LEAST_LOG_ODDS = 0.1  # so that a class with more weight is always the likelier


class OrdinalAuto(Auto):
    """The `auto` method for ratings, which estimates each item as the median of its posterior.

    The model (Dawid-Skene, a weighted average or a vote) is chosen as for unordered labels.

    The median has the least expected absolute error. If the model is a vote, the estimate is the
    weighted median of the answers. Past 20 classes, `WeightedMedian` runs instead.
    """

    kind: Ordinal

    @classmethod
    def suited_to(cls, kind: Any) -> type[Method[Any, Any]]:
        return cls if kind.class_count <= MAX_CLASSES_FOR_CONFUSION else _LongScaleAuto

    def conclude(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Conclusions:
        assert isinstance(step, CandidateStep)
        assert step.logits is not None
        votes, is_vote = self.votes(block), step.candidate != Candidate.DAWID_SKENE
        # A vote's logits are in proportion to the weight behind each class.
        shares = step.logits.clip(0) if is_vote else softmax(step.logits)
        # Doubt about a lone answer must not move it towards the middle of the scale.
        likeliest, _ = top_classes(step.logits)
        is_candidate = (votes > 0) | (np.arange(votes.shape[1]) == likeliest[:, None])
        return at_medians(
            self.kind, shares * is_candidate, self.posteriors(block, step, correlation)
        )


class WeightedMedian(CoherenceWeighting[Ints]):
    """The weighted median of the ratings, trusting annotators who rate near the others.

    An answer's coherence (agreement with others) is 0.2 / (0.2 + D), where D is its distance from
    the others' weighted mean, as a fraction of the rating scale's length.
    """

    kind: Ordinal
    options_type = Options

    def checked_coherences(self, block: Block[Ints], weights: Floats, unit: float) -> Floats:
        places = self.kind.place[block.values].astype(float)
        sums, totals = (
            sum_by(block.item, it, block.item_count)[block.item] - it
            for it in (weights * places, weights)
        )
        others = ratio(sums, totals, places)
        if block.gold is not None:
            others[block.gold.rows] = self.kind.place[block.gold.pairs[1::2]]
        apart = np.abs(places - others) / (self.kind.class_count - 1)
        return _HALF_COHERENCE / (_HALF_COHERENCE + apart)

    def quality(self, statistics: Statistics) -> Floats:
        return accuracy(*statistics.annotators.T)

    def update(self, block: Block[Ints], statistics: Statistics, old: Contributions) -> Step[float]:
        """Update the weights, and add the logits from which confidence is computed.

        An item's logit for a class is the weighted vote for that class, times the weighted mean of
        its annotators' log odds of being right.
        """
        step = super().update(block, statistics, old)
        if self.weighted and step.weights is not None:
            odds = log_odds(self.kind.class_count, self.quality(statistics)).clip(_LEAST_LOG_ODDS)
            sums, weights = (
                sum_by(block.item, it, block.item_count)
                for it in (odds[block.annotator] * step.weights, step.weights)
            )
            step.logits = self._votes(block, step) * (sums / weights)[:, None]
        return step

    def correlation(self, block: Block[Ints], step: Step[float]) -> MapReduce[float]:
        if step.logits is None:
            return (yield from super().correlation(block, step))
        posteriors = pin_gold(block, softmax(step.logits))
        return (yield from whole_correlation(block, self.kind.class_count, posteriors))

    def conclude(self, block: Block[Ints], step: Step[float], correlation: float) -> Conclusions:
        votes = self._votes(block, step)
        if step.logits is None:
            return at_medians(self.kind, votes, smoothed_shares(votes, smoothing=1.0))
        return at_medians(self.kind, votes, softmax(tempered(block, step.logits, correlation)))

    def _votes(self, block: Block[Ints], step: Step[float]) -> Floats:
        """Return the weight behind each class, scaled so that an item's answers average 1."""
        assert step.weights is not None
        means = sum_by(block.item, step.weights, block.item_count) / block.counts
        return vote_table(self.kind, block, step.weights / means[block.item])


class Median(WeightedMedian):
    name = "median"
    weighted = False


class _LongScaleAuto(WeightedMedian):
    """`auto` for scales of over 20 classes, too many for confusion matrices: a weighted median."""

    name = "auto"
    options_type = Auto.options_type


def at_medians(kind: Ordinal, weights: Floats, probabilities: Floats) -> Conclusions:
    """Estimate each item as its weighted median class.

    If the weight splits evenly between two classes, the likelier wins, and then the higher.
    """
    if not len(weights):
        return kind.conclusions(probabilities)
    ordered = weights[:, kind.scale]
    below, half = ordered.cumsum(axis=1), ordered.sum(axis=1)[:, None] / 2
    is_median = (below >= half - TIE_MARGIN) & (below - ordered <= half + TIE_MARGIN)
    is_median &= (ordered > 0) | (half == 0)
    last, leading = top_classes(np.where(is_median, probabilities[:, kind.scale], -1)[:, ::-1])
    return kind.conclusions(probabilities, chosen=(kind.scale[::-1][last], leading))


METHODS = (WeightedMedian, OrdinalAuto, DawidSkene, Median, Majority)
