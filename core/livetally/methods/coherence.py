"""The coherence method of Bernaschina (2014), chapter 3, and its unweighted baselines.

Annotators who agree with the others get more weight. An annotation's *coherence* is its agreement
with the estimate made without it (eq. 3.2), and its weight comes from its annotator's coherence on
other items (eq. 3.3). Each kind supplies only its weighted aggregate (eq. 3.5) and its similarity
(eq. 3.13).

Weights start at 1. They are floored at 1e-6, because the printed equations allow negative weights,
which flip a vote or divide by zero. A batch has converged when the weights' relative change is
under 1e-6 (eq. 3.4). Votes and medians can cycle, so it also stops at a cap of sweeps.

The source is Bernaschina (2014), "A context-independent algorithm for annotation aggregation in a
crowdsourcing environment". Equation numbers throughout `livetally.kinds` refer to it.
"""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

from livetally.arrays import Floats, ratio, sum_by
from livetally.decisions.calibration import USUAL_CORRELATION, independent_answers
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import (
    MIN_WEIGHT,
    Conclusions,
    Method,
    Options,
    ProbabilityLister,
    Step,
    on_other_items,
    score_contributions,
)
from livetally.methods.block import Block, Column, Contributions, Statistics, Widths

TAU = 1e-6
SHARPNESS = 4
UNKNOWN = 0.5  # the coherence, and the confidence, of an answer with nothing to compare it with

_CORRELATION_A_SCATTER = 1.75

Proportion: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=1)]


class CoherenceOptions(Options, frozen=True):
    variant: Literal["tuned", "paper"] = "tuned"


class VoteOptions(Options, frozen=True):
    threshold: Proportion = 0.5


class ThresholdOptions(Options, frozen=True):
    threshold: Proportion | None = None


class WeightedVoteOptions(CoherenceOptions, frozen=True):
    threshold: Proportion | None = None


class Consensus(NamedTuple):
    estimates: list[Any]  # per item
    similarities: Floats  # per annotation: its similarity to its item's estimate
    ties: list[bool] | None = None
    probabilities: list[dict[str, float]] | None = None
    details: list[dict[str, Any]] | None = None


def weights_converged(
    previous: Step[Any], step: Step[Any], tolerance: float = TAU
) -> MapReduce[bool]:
    """Return whether the annotations' weights have stopped changing between two sweeps.

    The test is eq. 3.4 of Bernaschina (2014): their relative L1 change is under `tolerance`.
    """
    assert previous.weights is not None
    assert step.weights is not None
    moved, size = yield total(
        (np.abs(step.weights - previous.weights).sum(), previous.weights.sum())
    )
    return bool(moved < tolerance * size)


class CoherenceWeighting(Method[Column, float]):
    """Weighs each annotation by its annotator's coherence (agreement) on other items.

    Let Σc and `count` be the sum and number of those coherences, and m the project's mean
    coherence. The option `variant` chooses the weight:

        tuned   ((Σc + m) / ((count + 1) · m))⁴
        paper   Σc / count (eq. 3.12), or m if the annotator has no other item

    `quality` is (Σc + m) / (count + 1) over all of an annotator's items, and so can be compared
    only within a project. `Step.belief` holds the scale by which distances between answers are
    divided.
    """

    name = "coherence"
    options_type: ClassVar[type[Options]] = CoherenceOptions
    max_sweeps = 40  # votes and medians can cycle for ever, by amounts too small to matter
    tolerance: ClassVar[float] = TAU
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    @abstractmethod
    def checked_coherences(self, block: Block[Column], weights: Floats, unit: float) -> Floats:
        """Score each annotation from 0 to 1 against its item's gold, or else the other answers."""

    @property
    def tuned(self) -> bool:
        return self.weighted and getattr(self.options, "variant", "tuned") == "tuned"

    def unit(self, block: Block[Column], statistics: Statistics) -> float:
        """Return the scale to divide distances by, for kinds whose similarity depends on scale."""
        return 0.0

    def update(
        self, block: Block[Column], statistics: Statistics, old: Contributions
    ) -> Step[float]:
        unit, weights = self.unit(block, statistics), self._weights(block, statistics, old)
        rows = score_contributions(block, self.checked_coherences(block, weights, unit)).annotations
        return Step(unit, Contributions(old.items, rows), weights)

    def quality(self, statistics: Statistics) -> Floats:
        (sums, counts), (amount, count) = statistics.annotators[:, :2].T, statistics.project[:2]
        quality: Floats = (sums + (amount / count if count else UNKNOWN)) / (counts + 1)
        return quality

    def converged(self, previous: Step[float], step: Step[float]) -> MapReduce[bool]:
        return weights_converged(previous, step, self.tolerance)

    def sharpened(self, relative: Floats, usual: float) -> Floats:
        """Turn annotators' mean agreements, as multiples of the project's mean, into weights."""
        return relative**SHARPNESS

    def _weights(self, block: Block[Column], statistics: Statistics, old: Contributions) -> Floats:
        amount, count = statistics.project[:2]
        if not self.weighted or amount <= 0:
            return np.ones(len(block.item))
        sums, counts = on_other_items(block, statistics, old)[:, :2].T
        if self.tuned:
            weights = self.sharpened((sums * count / amount + 1) / (counts + 1), amount / count)
        else:
            weights = ratio(sums, counts, amount / count)  # eq. 3.12 is silent on a first item
        return np.maximum(weights, MIN_WEIGHT)


class LeaveOneOut(CoherenceWeighting[Column]):
    """Weights annotators by agreement; a subclass scores each answer against its item's others.

    Gold needs no code in the subclass: an answer and its gold are scored as an item of two answers.
    """

    @abstractmethod
    def coherences(self, values: Column, weights: Floats, unit: float) -> Floats:
        """Return each annotation's agreement, from 0 to 1, with the estimate made without it."""

    def checked_coherences(self, block: Block[Column], weights: Floats, unit: float) -> Floats:
        coherences = self.coherences(block.values, weights, unit)
        if block.gold is not None:
            even = np.ones(2 * len(block.gold.rows))
            coherences[block.gold.rows] = self.coherences(block.gold.pairs, even, unit)[::2]
        return coherences.clip(0, 1)


class Coherence(LeaveOneOut[Column]):
    """Weights each annotator by how near their answers are to the others' (Bernaschina, 2014).

    The estimate is the kind's weighted average, and is less sure the more the answers scatter.
    The confidence is 1 less a standard error: the answers' weighted dissimilarity to the estimate,
    over the square root of the number of independent answers that they are worth. An item with a
    single answer has 0.5.
    """

    has_many_right_values: ClassVar[bool] = False

    @abstractmethod
    def consensus(self, values: Column, weights: Floats, unit: float) -> Consensus:
        """Combine each item's answers into an estimate, using these weights."""

    def agreed(self, block: Block[Column], step: Step[float]) -> Consensus:
        """Combine each item's answers into an estimate, with the weights from a method's update."""
        assert step.weights is not None
        return self.consensus(block.values, step.weights, step.belief)

    def conclude(self, block: Block[Column], step: Step[float], correlation: float) -> Conclusions:
        assert step.weights is not None
        found = self.agreed(block, step)
        confidences = _confidences(block, step.weights, found.similarities, correlation)
        tied = np.array(found.ties or [False] * block.item_count, bool)
        listing = found.probabilities and listing_of(found.probabilities)
        return Conclusions(
            found.estimates, confidences, tied, step.belief, listing or None, found.details
        )

    def correlation(self, block: Block[Column], step: Step[float]) -> MapReduce[float]:
        """Estimate how strongly annotators' errors correlate.

        Where many values can be right, as with text and objects, this is 1.75 times the answers'
        mean dissimilarity, kept within 0.3 to 1. The reason is that such answers do not converge:
        if translations share only half their words, more of them do not reveal a single right text.
        Other kinds take the default, 0.3.
        """
        if not self.has_many_right_values:
            return (yield from super().correlation(block, step))
        coherence, count = yield total(step.contributions.annotations[:, :2].sum(axis=0))
        scatter = 1 - coherence / count if count else 0
        return float(np.clip(_CORRELATION_A_SCATTER * scatter, USUAL_CORRELATION, 1))


def listing_of(probabilities: list[dict[str, float]]) -> ProbabilityLister:
    """Return a function that looks up items' class probabilities in these ready-made dicts."""
    return lambda rows, *_: [probabilities[row] for row in rows.tolist()]


def _confidences(
    block: Block[Any], weights: Floats, similarities: Floats, correlation: float
) -> Floats:
    """Return each item's confidence: 1 minus the standard error of its answers' dissimilarity.

    Dissimilarity is measured from the estimate. An item with fewer than two effective answers is
    padded to two, with answers whose similarity is `UNKNOWN` (0.5).
    """
    shares = weights / sum_by(block.item, weights, block.item_count)[block.item]
    effective_answers = 1 / sum_by(block.item, shares**2, block.item_count)
    unlike = sum_by(block.item, shares * (1 - similarities), block.item_count)
    missing = np.maximum(2 - effective_answers, 0)
    scatter = (effective_answers * unlike + missing * (1 - UNKNOWN)) / (
        effective_answers - 1 + missing
    )
    confidences: Floats = 1 - scatter.clip(0, 1) / np.sqrt(
        independent_answers(effective_answers, correlation)
    )
    return confidences.clip(0, 1)
