"""Majority vote."""

from livetally.arrays import Floats, Ints
from livetally.kinds.labels import leaders
from livetally.methods.base import Block, Contributions, Statistics, Step, Widths
from livetally.methods.voting import LabelMethod, accuracy, hedged_shares, scored


class Majority(LabelMethod):
    """Every answer counts the same.

    Annotators are scored on how often they side with the winner, but the score has no say.
    """

    name = "majority"
    widths = Widths(item=0, annotation=2, annotator=2, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        votes = self.votes(block)
        winners, _ = leaders(votes)
        agrees = block.values == winners[block.item]
        return Step(hedged_shares(votes, doubt=1.0), scored(block, agrees.astype(float)))

    def quality(self, annotators: Floats) -> Floats:
        return accuracy(annotators[:, 0], annotators[:, 1])

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> bool:
        return True
