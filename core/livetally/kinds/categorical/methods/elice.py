"""The `elice` method, which weights votes by annotators' accuracy on gold and by items' ease.

ELICE is Expert Label Injected Crowd Estimation, as Bernaschina (2014) describes it in section 2.2.
"""

from livetally.arrays import Floats, Ints, softmax, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.categorical.methods.voting import LabelMethod, gold_checks, pin_gold
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Statistics, Widths


class Elice(LabelMethod):
    """Weighs votes by each annotator's expertise α, measured on gold, and each item's ease β.

    α is accuracy on gold, scaled so that chance is 0, and so can be negative. A vote weighted by α
    gives each item an expected label, and β is the share of the item's answers that gave that
    label.

        P(t | item) ∝ exp(β · Σ α_j), over the annotators j who answered t

    Without gold, this is a plain vote.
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
        # Smoothed by half a vote each way, or an item whose annotators are all known to be wrong
        # would be a tie.
        ease = (agreeing + 0.5) / (block.counts + 1)
        shares = pin_gold(block, softmax(ease[:, None] * votes))
        return Step(shares, gold_checks(block), expertise * ease[block.item])
