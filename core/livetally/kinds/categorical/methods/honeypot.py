"""The `honeypot` method: a vote without the annotators who fail on gold items.

It follows Bernaschina (2014), section 2.1.
"""

from typing import Annotated

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, ratio
from livetally.kinds.categorical.methods.voting import (
    LabelMethod,
    gold_checks,
    pin_gold,
    smoothed_shares,
)
from livetally.methods.base import MIN_WEIGHT, Options, Step
from livetally.methods.block import Block, Contributions, Statistics, Widths


class HoneypotOptions(Options, frozen=True):
    pass_mark: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.6


class Honeypot(LabelMethod):
    """A majority vote that leaves out annotators whose accuracy on gold is under `pass_mark`.

    Annotators who have answered no gold pass, so without gold this is a plain vote. If nobody on an
    item passes, all its answers count.
    """

    name = "honeypot"
    needs_gold = True
    options_type = HoneypotOptions
    options: HoneypotOptions
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        right, tried = statistics.annotators[block.annotator].T
        weights = np.where(ratio(right, tried, 1.0) >= self.options.pass_mark, 1.0, MIN_WEIGHT)
        shares = smoothed_shares(self.votes(block, weights), smoothing=1.0)
        return Step(pin_gold(block, shares), gold_checks(block), weights)
