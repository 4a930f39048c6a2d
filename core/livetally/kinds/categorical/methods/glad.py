"""GLAD, which models annotators' abilities and items' difficulty: Whitehill and others (2009)."""

from dataclasses import replace

import numpy as np

from livetally.arrays import Floats, Ints, sigmoid, softmax, sum_by
from livetally.kinds.categorical.methods.batch_fitted import BatchFittedMethod
from livetally.kinds.categorical.methods.voting import pin_gold, probabilities_converged
from livetally.mapreduce import MapReduce
from livetally.methods.base import Conclusions, Solution, Step
from livetally.methods.block import Block, Contributions, Statistics

PRIOR_ABILITY = 1.0
_LIVE_STEPS = 5
_FEWEST_SWEEPS = 10  # the posteriors can stall while the parameters are still moving


class Glad(BatchFittedMethod):
    """Models both each annotator's ability α and each item's ease β.

    Annotator j is right on item i with probability sigmoid(α_j · β_i), and otherwise errs evenly.
    The priors are α ~ N(1, 1) and log β ~ N(0, 1). Each sweep of EM takes one Newton step on each.
    Live updates are a rough approximation: they hold α as the last batch left it, and fit only β.
    """

    name = "glad"

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        ability = self.batch_parameters(statistics, PRIOR_ABILITY)[block.annotator]
        log_ease = np.zeros(block.item_count)
        for _ in range(_LIVE_STEPS):
            posteriors, _ = self._expect(block, ability, log_ease)
            log_ease = _ease_step(block, posteriors, ability, log_ease)
        return self.live_step(block, *self._expect(block, ability, log_ease), old)

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Floats]]:
        abilities = np.full(block.annotator_count, PRIOR_ABILITY)
        log_ease = np.zeros(block.item_count)
        posteriors = yield from self.initial_probabilities(block)
        for sweep in range(1, self.max_sweeps + 1):
            abilities = yield from _ability_step(block, posteriors, abilities, log_ease)
            log_ease = _ease_step(block, posteriors, abilities[block.annotator], log_ease)
            previous = posteriors
            posteriors, weights = self._expect(block, abilities[block.annotator], log_ease)
            has_stalled = yield from probabilities_converged(previous, posteriors)
            if converged := has_stalled and sweep >= _FEWEST_SWEEPS:
                break
        return Solution(self.final_step(block, posteriors, weights, abilities), sweep, converged)

    def conclude(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Conclusions:
        logits = self.votes(block, step.weights)
        return super().conclude(block, replace(step, logits=logits), correlation)

    def has_posteriors(self, step: Step[Floats]) -> bool:
        return True

    def _expect(
        self, block: Block[Ints], ability: Floats, log_ease: Floats
    ) -> tuple[Floats, Floats]:
        """Run the E step. Return the posteriors, and each annotation's log odds."""
        weights = ability * np.exp(log_ease)[block.item] + np.log(self.kind.class_count - 1)
        return pin_gold(block, softmax(self.votes(block, weights))), weights


def _ability_step(
    block: Block[Ints], posteriors: Floats, abilities: Floats, log_ease: Floats
) -> MapReduce[Floats]:
    ease = np.exp(log_ease)[block.item]
    terms = _derivatives(block, posteriors, abilities[block.annotator] * ease, ease)
    gradient, curvature = yield from block.sums_by_annotator(*terms)
    return abilities + _newton(gradient, curvature, abilities - PRIOR_ABILITY)


def _ease_step(block: Block[Ints], posteriors: Floats, ability: Floats, log_ease: Floats) -> Floats:
    logits = ability * np.exp(log_ease)[block.item]
    terms = _derivatives(block, posteriors, logits, logits)
    gradient, curvature = (sum_by(block.item, it, block.item_count) for it in terms)
    return log_ease + _newton(gradient, curvature, log_ease)


def _derivatives(
    block: Block[Ints], posteriors: Floats, logits: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient and curvature of each annotation's log likelihood, for a Newton step.

    `slopes` are the derivatives of the `logits` with respect to the parameter being fitted.
    """
    expected, slopes = sigmoid(logits), slopes * block.checkable[block.item]
    residual = posteriors[block.item, block.values] - expected
    return residual * slopes, expected * (1 - expected) * slopes**2


def _newton(gradient: Floats, curvature: Floats, deviations: Floats) -> Floats:
    """Return a Newton step, within ±0.5, for parameters with a normal prior of variance 1.

    `deviations` are the parameters less their prior mean.
    """
    return ((gradient - deviations) / (curvature + 1)).clip(-0.5, 0.5)
