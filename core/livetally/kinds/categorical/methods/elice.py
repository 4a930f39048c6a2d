"""ELICE, as Bernaschina (2014) describes it in section 2.2."""

from livetally.arrays import Floats, Ints, softmax, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.categorical.methods.voting import LabelMethod, gold_checks, pin_gold
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Statistics, Widths


class Elice(LabelMethod):
    """Gold measures each annotator's expertise α, which is negative if they do worse than chance.

    A vote weighted by α gives each item an expected label, and its ease β is the share of its
    answers that gave that label. The probabilities are logistic in the two:

        P(t | item) ∝ exp(β · Σ α_j), over the annotators j who answered t
    """

    name = "elice"
    needs_gold = True
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        expertise = self.above_chance(self.quality(statistics))[block.annotator]
        votes = self.votes(block, expertise)
        expected = votes >= votes.max(axis=1, keepdims=True) - TIE_MARGIN
        agreeing = sum_by(block.item, expected[block.item, block.values], block.item_count)
        # One more voter is split, or an item on which all are known to be wrong would be a tie.
        ease = (agreeing + 0.5) / (block.counts + 1)
        shares = pin_gold(block, softmax(ease[:, None] * votes))
        return Step(shares, gold_checks(block), expertise * ease[block.item])
