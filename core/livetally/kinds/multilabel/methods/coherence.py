"""A vote on sets of labels, weighted by agreement: Bernaschina (2014), section 3.3.2."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, integer_weights, sum_by
from livetally.kinds.multilabel import LabelSets, Multilabel
from livetally.methods.base import Conclusions, Options, Step
from livetally.methods.block import Block
from livetally.methods.coherence import LeaveOneOut, VoteOptions, WeightedVoteOptions


class MultilabelCoherence(LeaveOneOut[LabelSets]):
    """A weighted vote on each label, which needs half the weight unless `threshold` is set.

    Annotators are weighted by their coherence (agreement with others). An answer's coherence is its
    Jaccard index with the labels that the item's other answers vote for. To reuse the voting code
    for image masks, each answer is treated as a mask with one pixel for each class.
    """

    kind: Multilabel
    options_type: ClassVar[type[Options]] = WeightedVoteOptions

    def coherences(self, values: LabelSets, weights: Floats, unit: float) -> Floats:
        vote = values.runs.vote(integer_weights(weights, values.counts))
        return values.runs.jaccard_with_others(vote, self.options.threshold or 0.5)

    def conclude(
        self, block: Block[LabelSets], step: Step[float], correlation: float
    ) -> Conclusions:
        """Estimate each item's labels from their shares of the weighted vote.

        The probabilities that are reported are those shares after smoothing. The smoothing does not
        change which labels are chosen.
        """
        assert step.weights is not None
        label_sets, labels, counts = block.values, self.kind.class_count, block.counts[:, None]
        cells = block.item[label_sets.answer] * labels + label_sets.label
        votes = sum_by(cells, step.weights[label_sets.answer], block.item_count * labels)
        totals = np.add.reduceat(step.weights, block.offsets[:-1])[:, None]

        def smoothed(shares: Floats) -> Floats:
            return (shares * counts + 1 / (labels + 1)) / (counts + 1)

        needed, even = (smoothed(np.array(share)) for share in (self.options.threshold or 0.5, 0.5))
        probabilities = smoothed(votes.reshape(-1, labels) / totals)
        return self.kind.conclusions(probabilities, needed, even)


class MultilabelMajority(MultilabelCoherence):
    name = "majority"
    weighted = False
    options_type = VoteOptions
