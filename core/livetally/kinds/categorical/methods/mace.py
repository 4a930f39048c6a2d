"""MACE, which models annotators as either knowing the answer or guessing.

It is from Hovy, Berg-Kirkpatrick, Vaswani and Hovy (2013).
"""

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, row_sums, softmax, sum_by
from livetally.kinds.categorical.methods.voting import LabelMethod, pin_gold
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

PRIOR_COMPETENCE, PRIOR_GUESS = 0.5, 10.0


class Mace(LabelMethod):
    """Models each annotator as either knowing the answer or guessing by habits of their own.

    Annotator j knows with probability θ_j, and otherwise gives the label l with probability ξ_j[l].
    For the true class t:

        P(l | t) = θ_j · [l = t] + (1 − θ_j) · ξ_j[l]

    Inference is variational, with the authors' priors: Beta(0.5, 0.5) on θ, and 10 for each label
    on ξ. Each answer stores three numbers for its annotator's running sums: the probability that
    its label is right, a count of 1, and the probability that it was a guess.
    """

    name = "mace"
    stored_as = "<f4"  # which holds a fixed-point probability exactly

    @property
    def widths(self) -> Widths:
        return Widths(item=0, annotation=3, annotator=2 + self.kind.class_count, project=0)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        from scipy.special import digamma

        answers, guesses = statistics.annotators[:, 1], statistics.annotators[:, 2:]
        guessed = row_sums(guesses)
        lead = digamma(answers - guessed + PRIOR_COMPETENCE) - digamma(guessed + PRIOR_COMPETENCE)
        lead += digamma(guessed + PRIOR_GUESS * self.kind.class_count)
        favour = digamma(guesses[block.annotator, block.values] + PRIOR_GUESS)
        knowing = np.exp(lead[block.annotator] - favour)  # the odds, if the label is right
        weights = np.log1p(knowing)
        logits = self.votes(block, weights)
        posteriors = pin_gold(block, softmax(logits))
        right = posteriors[block.item, block.values]
        rows = np.column_stack([right, np.ones(len(right)), 1 - right * knowing / (1 + knowing)])
        rows = fixed_point(rows) * block.checkable[block.item, None]
        return Step(posteriors, Contributions(old.items, rows), weights, logits)

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        rows, count, classes = (
            contributions.annotations,
            block.annotator_count,
            self.kind.class_count,
        )
        guesses = sum_by(block.annotator * classes + block.values, rows[:, 2], count * classes)
        sums = [sum_by(block.annotator, rows[:, :2], count), guesses.reshape(count, classes)]
        return Statistics(np.hstack(sums), np.zeros(0))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        rows = super().starting_rows(starting, project)
        guessing = 1 - self.above_chance(starting.quality).clip(0)
        rows[:, 2:] = (guessing * starting.worth / self.kind.class_count)[:, None]
        return rows
