"""The base of methods that refit annotators' parameters only in a batch run.

Live updates can only add to running sums, and these parameters are not sums over answers.
"""

import numpy as np

from livetally.arrays import Floats, Ints, ratio
from livetally.kinds.categorical.methods.voting import LabelMethod, pin_gold
from livetally.methods.base import Step, mean_contributions, score_contributions
from livetally.methods.block import Block, Contributions, Statistics, Widths


class BatchFittedMethod(LabelMethod):
    """The base of GLAD and KOS, whose parameter for each annotator only a batch can fit.

    Each answer adds four numbers to its annotator's running sums. The first two are the probability
    that its label is right and a count of 1, from which the annotator's quality is computed. The
    other two are the annotator's fitted parameter and a count of 1, so that live updates can read
    the parameter back as a mean.
    """

    takes_starting_quality = False
    widths = Widths(item=0, annotation=4, annotator=4, project=4)

    def batch_parameters(self, statistics: Statistics, newcomer: float) -> Floats:
        """Return each annotator's parameter, such as GLAD's ability, from the last batch run.

        An annotator who was not in that run gets the value `newcomer`.
        """
        return ratio(statistics.annotators[:, 2], statistics.annotators[:, 3], newcomer)

    def live_step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, old: Contributions
    ) -> Step[Floats]:
        """Build the result of a live update, which keeps annotators' parameters as last fitted."""
        return self._step(block, probabilities, weights, old.annotations[:, 2:])

    def final_step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, parameters: Floats
    ) -> Step[Floats]:
        """Build the result of a batch, which stores the parameter fitted for each annotator."""
        return self._step(
            block, probabilities, weights, mean_contributions(parameters[block.annotator])
        )

    def _step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, parameters: Floats
    ) -> Step[Floats]:
        probabilities = pin_gold(block, probabilities)
        of_items, scores = score_contributions(block, probabilities[block.item, block.values])
        return Step(
            probabilities, Contributions(of_items, np.hstack([scores, parameters])), weights
        )
