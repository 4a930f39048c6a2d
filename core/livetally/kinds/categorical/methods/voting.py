"""The base class and helpers of the methods for single labels."""

from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints, renumbered, row_sums, softmax, sum_by
from livetally.decisions.calibration import design_effect, observed_correlation
from livetally.kinds.categorical import Categorical
from livetally.kinds.categorical.votes import vote_table, votes_of
from livetally.mapreduce import MapReduce, total, total_by
from livetally.methods.base import Conclusions, Method, Step, mean_contributions
from livetally.methods.block import Block, Contributions, Gold, Statistics

# A newcomer is taken to have been right twice and wrong once.
PRIOR_RIGHT = 2.0
PRIOR_ANSWERS = 3.0
TOLERANCE = 1e-3
TRUTHS_TRIED = 3


class LabelMethod(Method[Ints, Floats]):
    """The base of the methods for single labels, which give each item class probabilities.

    An annotator's `quality` is (right + 2) / (answers + 3), so a newcomer has 2/3. `right` counts
    each answer by how far it agrees with the estimate.
    """

    kind: Categorical

    def conclude(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Conclusions:
        return self.kind.conclusions(self.posteriors(block, step, correlation), logits=step.logits)

    def posteriors(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Floats:
        """Return the probabilities to publish, which allow for correlated errors."""
        if step.logits is None:
            return step.belief
        fixed = getattr(self.options, "correlation", None)
        return softmax(tempered(block, step.logits, correlation if fixed is None else fixed))

    def has_posteriors(self, step: Step[Floats]) -> bool:
        return step.logits is not None and getattr(self.options, "correlation", None) is None

    def correlation(self, block: Block[Ints], step: Step[Floats]) -> MapReduce[float]:
        """Estimate the correlation of errors from how often annotators err on the same item.

        Only part of the correlation can be observed. Errors are judged against the estimate, so an
        error that most of an item's annotators share looks like a right answer. So an observed
        correlation r gives 0.1 + 5r, kept within 0.1 to 0.5.
        """
        if (likely := self.likely_truths(block, step)) is None:
            return (yield from super().correlation(block, step))
        observed = yield from correlation_of_errors(block, self.kind.class_count, *likely)
        return float(np.clip(0.1 + 5 * observed, 0.1, 0.5))

    def likely_truths(self, block: Block[Ints], step: Step[Floats]) -> tuple[Ints, Floats] | None:
        """Return each item's few likeliest classes, and their probabilities.

        Both arrays have a column for each item, with its likeliest class in row 0. Returns None if
        this method does not adjust its confidences for correlation between annotators' errors.
        """
        return None if step.logits is None else likeliest_classes(step.belief)

    def quality(self, statistics: Statistics) -> Floats:
        """Return each annotator's smoothed accuracy.

        The first two columns of their statistics must count right answers and all scored answers.
        """
        return accuracy(statistics.annotators[:, 0], statistics.annotators[:, 1])

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> MapReduce[bool]:
        return probabilities_converged(previous.belief, step.belief)

    def votes(self, block: Block[Ints], weights: Floats | None = None) -> Floats:
        """Sum the weight behind each class of each item."""
        return vote_table(self.kind, block, weights)

    def vote_shares(self, block: Block[Ints]) -> Floats:
        """Return each class's share of each item's answers.

        An answer given as probabilities casts less than a whole vote for the classes that it
        favours. The remainder of its vote is spread over all classes.
        """
        shares = self.votes(block) / block.counts[:, None]
        if votes_of(self.kind, block).share is not None:
            shares += (1 - row_sums(shares)).clip(0)[:, None] / self.kind.class_count
        return shares

    def above_chance(self, right: Floats) -> Floats:
        """Rescale an accuracy so that 0 is chance and 1 is perfect."""
        return (self.kind.class_count * right - 1) / (self.kind.class_count - 1)

    def initial_probabilities(self, block: Block[Ints]) -> MapReduce[Floats]:
        """Return each item's class probabilities before the first iteration of a fit.

        They are the plain shares of the vote. If there is gold, or if annotators were given
        qualities in advance, each vote is instead weighted by the accuracy that those suggest for
        its annotator.
        """
        if not (yield total(len(block.known))) and not block.starting:
            return self.vote_shares(block)
        checks = yield from block.sums_by_annotator(*gold_checks(block).annotations.T)
        if block.starting:
            checks = checks + np.array([block.starting.right, block.starting.worth])
        evidence = log_odds(self.kind.class_count, accuracy(*checks))[block.annotator]
        return pin_gold(block, softmax(self.votes(block, evidence)))


def likeliest_classes(probabilities: Floats) -> tuple[Ints, Floats]:
    """Return each item's few likeliest classes, and their probabilities.

    Both arrays have a column for each item, with its likeliest class in row 0.
    """
    left, items = probabilities.copy(), np.arange(len(probabilities))
    classes = np.zeros((min(TRUTHS_TRIED, left.shape[1]), len(left)), np.intp)
    for rank in classes:
        rank[:] = left.argmax(axis=1)
        left[items, rank] = -1
    return classes, probabilities[items, classes]


def correlation_of_errors(
    block: Block[Ints], classes: int, truths: Ints, odds: Floats
) -> MapReduce[float]:
    """Measure the correlation between different annotators' errors on the same item.

    The truth is unknown, so each of an item's likeliest classes (`truths`) is taken as the truth in
    turn, weighted by its probability (`odds`).
    """
    odds *= block.checkable
    cell, cells = renumbered(truths[:, block.item] + block.annotator * classes)
    hits = [truth[block.item] == block.values for truth in truths]
    tally = np.zeros((len(cells), 2))
    for own, hit, share in zip(cell, hits, odds, strict=True):
        weights = share[block.item]
        tally[:, 0] += sum_by(own, weights * hit, len(cells))
        tally[:, 1] += sum_by(own, weights, len(cells))
    keys = block.shared.keys[cells // classes] * classes + cells % classes
    expected = accuracy(*(yield total_by(keys, tally)).T)
    together = pairs = 0.0
    for own, hit, share in zip(cell, hits, odds, strict=True):
        residuals = hit - expected[own]
        sums, squares = (sum_by(block.item, it, len(share)) for it in (residuals, residuals**2))
        together += (share * (sums**2 - squares)).sum()
        pairs += (share * squares * (block.counts - 1)).sum()
    return observed_correlation(*(yield total((together, pairs))))


def whole_correlation(block: Block[Ints], classes: int, posteriors: Floats) -> MapReduce[float]:
    """Estimate the full correlation of annotators' errors, from the part that can be observed.

    The fewer answers an item has, the less of the correlation shows. For an observed correlation r,
    where a typical answer is on an item with m answers, the result is 5r + (0.5 + 20r) / m, kept
    within 0.1 to 0.7.
    """
    observed = yield from correlation_of_errors(block, classes, *likeliest_classes(posteriors))
    answers, squares = yield total((block.counts.sum(), (block.counts**2).sum()))
    hidden = (0.5 + 20 * observed) * answers / max(squares, 1)
    return float(np.clip(5 * observed + hidden, 0.1, 0.7))


def log_odds(classes: int, right: Floats) -> Floats:
    """Return the log odds that one answer adds to its class, given its annotator's accuracy.

    The annotator's errors are taken to be spread evenly over the other classes.
    """
    return np.log(right * (classes - 1.0) / (1.0 - right))


def probabilities_converged(previous: Floats, probabilities: Floats) -> MapReduce[bool]:
    moves = probabilities - previous
    moved, items = yield total((np.abs(moves, out=moves).sum(), len(previous)))
    return bool(moved < TOLERANCE * items)


def tempered(block: Block[Any], logits: Floats, correlation: float) -> Floats:
    """Scale each item's logits down to allow for correlated errors. The winner stays the same."""
    return logits / design_effect(block.counts, correlation)[:, None]


def smoothed_shares(votes: Floats, smoothing: float) -> Floats:
    """Return each class's share of the vote, after spreading `smoothing` extra votes evenly."""
    smoothed: Floats = (votes + smoothing / votes.shape[1]) / (
        votes.sum(axis=1, keepdims=True) + smoothing
    )
    return smoothed


def accuracy(right: Floats, answers: Floats) -> Floats:
    """Return the smoothed accuracy (right + 2) / (answers + 3), so that a newcomer has 2/3."""
    return (right + PRIOR_RIGHT) / (answers + PRIOR_ANSWERS)


def pin_gold(block: Block[Ints], probabilities: Floats) -> Floats:
    """Return the probabilities, with those of gold items made certain."""
    if block.gold is None:
        return probabilities
    probabilities = probabilities.astype(float)  # a copy
    probabilities[[*block.known]] = 0
    probabilities[block.item[block.gold.rows], block.gold.pairs[1::2]] = 1
    return probabilities


def right_on_gold(gold: Gold[Ints]) -> Floats:
    """Return 1 for each right annotation on a gold item, and 0 for each wrong one."""
    return np.where(gold.pairs[::2] == gold.pairs[1::2], 1.0, 0.0)


def override_with_gold(block: Block[Ints], scores: Floats) -> Floats:
    """Replace, in place, the scores of annotations on gold items with 1 if right, or else 0."""
    if block.gold is not None:
        scores[block.gold.rows] = right_on_gold(block.gold)
    return scores


def gold_checks(block: Block[Ints]) -> Contributions:
    """Score each answer against gold, as a row (right, checked) to be summed by annotator.

    The row is (1, 1) for a right answer, (0, 1) for a wrong one, and (0, 0) if the item has no
    gold.
    """
    rows = np.zeros((len(block.item), 2))
    if block.gold is not None:
        rows[block.gold.rows] = mean_contributions(right_on_gold(block.gold))
    return Contributions(np.zeros((block.item_count, 0)), rows)
