"""Belief propagation: Liu, Peng and Ihler (2012)."""

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, softmax, sum_by
from livetally.kinds.categorical.methods.voting import LabelMethod, log_odds, pin_gold
from livetally.kinds.categorical.votes import votes_of
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

_POINTS = 24  # which integrate exactly over an annotator's first 45 answers


def _quadrature() -> tuple[Floats, Floats]:
    """Return the Gauss-Legendre points from 0 to 1, and their log weights under Beta(2, 1)."""
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    return (points + 1) / 2, np.log(weights * (points + 1))


_ACCURACIES, _LOG_PRIOR = _quadrature()


class BeliefPropagation(LabelMethod):
    """Weighs votes by annotators' accuracies, integrated out under a Beta(2, 1) prior.

    For annotator j with accuracy q, item i and K classes, over which errors are spread evenly:

        μ[i→j]      = P(j's label is item i's class | the item's other answers)
        P_j(q | ¬i) ∝ q · Π (q · μ + (1 − q) · (1 − μ) / (K − 1)), over j's other items

    j's vote on i has the log odds of the mean of P_j(q | ¬i). The paper multiplies out polynomials.
    Here the product is kept as its logarithm at 24 fixed values of q, which is a sum, and so can be
    updated live. Each answer stores three numbers for those running sums: the probability that its
    label is right, a count of 1, and μ.
    """

    name = "belief-propagation"
    stored_as = "<f4"  # which holds a fixed-point probability exactly
    widths = Widths(item=0, annotation=3, annotator=2 + _POINTS, project=0)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        logs = statistics.annotators[block.annotator, 2:] - self._log_factors(old)
        weights = log_odds(self.kind.class_count, softmax(logs + _LOG_PRIOR) @ _ACCURACIES)
        logits = self.votes(block, weights)
        posteriors, votes = pin_gold(block, softmax(logits)), votes_of(self.kind, block)
        own = posteriors[block.item, block.values]
        without = own * np.exp(-votes.weighed(weights)[votes.first])
        messages = without / (without + 1 - own)
        rows = fixed_point(np.column_stack([own, np.ones(len(own)), messages]))
        rows *= block.checkable[block.item, None]
        return Step(posteriors, Contributions(old.items, rows), weights, logits)

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        rows = np.hstack([contributions.annotations[:, :2], self._log_factors(contributions)])
        return Statistics(sum_by(block.annotator, rows, block.annotator_count), np.zeros(0))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        rows = super().starting_rows(starting, project)
        counts = np.column_stack([starting.right, starting.worth - starting.right])
        rows[:, 2:] = counts @ np.log([_ACCURACIES, 1 - _ACCURACIES])
        return rows

    def _log_factors(self, contributions: Contributions) -> Floats:
        _, counted, messages = contributions.annotations.T[:, :, None]
        wrong = (1 - _ACCURACIES) / (self.kind.class_count - 1)
        return fixed_point(np.log(wrong + messages * (_ACCURACIES - wrong))) * counted
