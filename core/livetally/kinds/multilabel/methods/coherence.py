"""Sets of labels, as the general binary vector of section 3.3.2."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, sum_by, whole_weights
from livetally.kinds.base import Conclusions
from livetally.kinds.multilabel import Multilabel, Ticks
from livetally.methods.base import Options, Step
from livetally.methods.block import Block
from livetally.methods.coherence import VoteOptions, Weighing, WeightedVoteOptions


class MultilabelCoherence(Weighing[Ticks]):
    """A mask with one pixel for each class."""

    kind: Multilabel
    options_type: ClassVar[type[Options]] = WeightedVoteOptions

    def coherences(self, values: Ticks, weights: Floats, unit: float) -> Floats:
        vote = values.runs.vote(whole_weights(weights, values.counts))
        return values.runs.jaccard_with_others(vote, self.options.threshold or 0.5)

    def conclude(self, block: Block[Ticks], step: Step[float], correlation: float) -> Conclusions:
        """The vote is on the plain shares. The probabilities are hedged by one more voter."""
        assert step.weights is not None
        ticks, labels, counts = block.values, self.kind.class_count, block.counts[:, None]
        cells = block.item[ticks.answer] * labels + ticks.label
        votes = sum_by(cells, step.weights[ticks.answer], block.item_count * labels)
        totals = np.add.reduceat(step.weights, block.offsets[:-1])[:, None]

        def hedged(shares: Floats) -> Floats:
            return (shares * counts + 1 / (labels + 1)) / (counts + 1)

        needed, even = (hedged(np.array(share)) for share in (self.options.threshold or 0.5, 0.5))
        probabilities = hedged(votes.reshape(-1, labels) / totals)
        return self.kind.conclusions(probabilities, needed, even)


class MultilabelMajority(MultilabelCoherence):
    name = "majority"
    weighted = False
    options_type = VoteOptions
