"""Bayesian weighted average: Li, Rubinstein and Cohn (2019)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, fixed_point, row_sums, softmax, sum_by
from livetally.kinds.categorical.methods.voting import LabelMethod, log_odds, pin_gold
from livetally.kinds.categorical.votes import votes_of
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

PRIOR_WORTH = 15.0  # answers
RIGHT, ANSWERS, ERROR = range(-3, 0)  # the last sums of an annotator, and of the project
_LEAST_LOG_ODDS = 0.1
_TINY = 1e-300  # in place of 0, where an item's answers favour no class


class Expectation(NamedTuple):
    posteriors: Floats  # per item and class, as `logits` is
    logits: Floats  # from which the estimates are made
    errors: Floats | None = None  # per answer: its squared distance from the average


class Bwa(LabelMethod):
    """Averages an item's answers, as one-hot rows, with a weight v for each annotator j.

        v_j = (15 + answers_j) / (15 · e + Σ |average − j's row|²)

    e is the project's mean squared error times 4 · (1 − 1/K), for K classes, so a newcomer counts
    for little. The paper has a weight for each annotator and class, and a prior on the average.
    Here one weight serves all classes, and the average has no prior.
    """

    name = "bwa"
    widths = Widths(item=0, annotation=3, annotator=3, project=3)
    reads_old_annotations = False

    def __init__(
        self,
        kind: Any,
        options: Mapping[str, object],
        is_used: Bools | None = None,
        *,
        equal: bool = False,
    ) -> None:
        """Set up the Bayesian weighted average.

        `is_used` marks the classes that occur in the data. With `equal`, every annotator has the
        same weight, which makes this a plain vote.
        """
        super().__init__(kind, options)
        self._is_used = np.ones(kind.class_count, bool) if is_used is None else is_used
        self._classes, self._equal = int(np.count_nonzero(self._is_used)), equal

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        posteriors, logits, errors = self.expect(block, statistics)
        assert errors is not None
        posteriors, votes = pin_gold(block, posteriors), votes_of(self.kind, block)
        right = votes.by_answer(posteriors[votes.item, votes.label])
        columns = np.array([right, votes.by_answer(np.ones(len(votes.item))), errors])
        rows = fixed_point(columns * block.checkable[block.item]).T
        return Step(posteriors, Contributions(old.items, rows), logits=logits)

    def expect(self, block: Block[Ints], statistics: Statistics) -> Expectation:
        """Return each item's posteriors and logits, and each answer's squared error.

        The weighted average of an item's one-hot answers is not a probability. To make logits, the
        average is multiplied by the summed log odds of the item's annotators, so that an item on
        which they all agree gets the posterior that Bayes' rule gives from their accuracies.
        """
        votes = votes_of(self.kind, block)
        support = self.votes(block, self._weights(statistics)[block.annotator])
        means = support / np.maximum(row_sums(support), _TINY)[:, None]
        odds = np.maximum(log_odds(self._classes, self.quality(statistics)), _LEAST_LOG_ODDS)
        scales = sum_by(votes.item, votes.weighed(odds[block.annotator]), block.item_count)
        logits = means * scales[:, None]
        if self._classes < len(self._is_used):
            logits[:, ~self._is_used] = -np.inf
        truths, cells = pin_gold(block, means), votes.item * len(self._is_used) + votes.label
        errors = (1.0 + row_sums(truths * truths))[votes.item] - 2.0 * truths.take(cells)
        return Expectation(softmax(logits), logits, votes.by_answer(errors))

    def weights(self, block: Block[Ints], statistics: Statistics, step: Step[Floats]) -> Floats:
        return self._weights(statistics)[block.annotator]

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        count, columns = block.annotator_count, contributions.annotations.T
        sums = np.column_stack([sum_by(block.annotator, it, count) for it in columns])
        return Statistics(sums, np.einsum("ij->j", sums))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        wrong = starting.worth - starting.right
        return np.column_stack([starting.right, starting.worth, 2 * wrong])

    def _weights(self, statistics: Statistics) -> Floats:
        if self._equal:
            return np.ones(len(statistics.annotators))
        own, project = np.maximum(statistics.annotators, 0.0), statistics.project.tolist()
        usual = (project[ERROR] + 0.5) / (project[ANSWERS] + 1) * 4 * (1 - 1 / self._classes)
        weights: Floats = (PRIOR_WORTH + own[:, ANSWERS]) / (PRIOR_WORTH * usual + own[:, ERROR])
        return weights
