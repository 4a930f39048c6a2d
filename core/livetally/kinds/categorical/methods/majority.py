"""The `majority` method, which estimates each item as the label that most annotators gave."""

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.categorical import top_classes
from livetally.kinds.categorical.methods.voting import LabelMethod, pin_gold, smoothed_shares
from livetally.methods.base import Step, score_contributions
from livetally.methods.block import Block, Contributions, Statistics, Widths


class Majority(LabelMethod):
    """A majority vote, in which every answer counts the same.

    The probabilities are the vote shares after one more voter spreads a vote evenly over the
    classes. Annotators are scored on how often they agree with the winner, but that never weights a
    vote.
    """

    name = "majority"
    weighted = False
    reads_old_annotations = False
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        weights = np.ones(len(block.item))
        shares = pin_gold(block, smoothed_shares(self.votes(block, weights), smoothing=1.0))
        winners, _ = top_classes(shares)
        return Step(
            shares, score_contributions(block, (block.values == winners[block.item]) * 1.0), weights
        )
