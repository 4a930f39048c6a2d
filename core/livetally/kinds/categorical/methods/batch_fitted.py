"""Methods whose annotator parameters are not sums, and so change only in a batch."""

import numpy as np

from livetally.arrays import Floats, Ints, ratio
from livetally.kinds.categorical.methods.voting import LabelMethod, pinned
from livetally.methods.base import Step, counted, scored
from livetally.methods.block import Block, Contributions, Statistics, Widths


class HoldingMethod(LabelMethod):
    """An annotation contributes (right, 1) for the quality, then (parameter, 1) from the batch."""

    widths = Widths(item=0, annotation=4, annotator=4, project=4)

    def held(self, statistics: Statistics, newcomer: float) -> Floats:
        """Each annotator's parameter as the last batch left it."""
        return ratio(statistics.annotators[:, 2], statistics.annotators[:, 3], newcomer)

    def live_step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, old: Contributions
    ) -> Step[Floats]:
        return self._step(block, probabilities, weights, old.annotations[:, 2:])

    def final_step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, parameters: Floats
    ) -> Step[Floats]:
        return self._step(block, probabilities, weights, counted(parameters[block.annotator]))

    def _step(
        self, block: Block[Ints], probabilities: Floats, weights: Floats, held: Floats
    ) -> Step[Floats]:
        probabilities = pinned(block, probabilities)
        of_items, scores = scored(block, probabilities[block.item, block.values])
        return Step(probabilities, Contributions(of_items, np.hstack([scores, held])), weights)
