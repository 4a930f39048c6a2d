"""Majority vote."""

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.categorical import leaders
from livetally.kinds.categorical.methods.voting import LabelMethod, hedged_shares, pinned
from livetally.methods.base import Step, scored
from livetally.methods.block import Block, Contributions, Statistics, Widths


class Majority(LabelMethod):
    """Every answer counts the same.

    Annotators are scored on how often they side with the winner, but the score has no say.
    """

    name = "majority"
    weighted = False
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        weights = np.ones(len(block.item))
        shares = pinned(block, hedged_shares(self.votes(block, weights), doubt=1.0))
        winners, _ = leaders(shares)
        return Step(shares, scored(block, (block.values == winners[block.item]) * 1.0), weights)
