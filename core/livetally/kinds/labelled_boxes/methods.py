"""The methods for `labelled-boxes`: those of `boxes`, and then a vote on each object's label."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, sum_by
from livetally.kinds.boxes.methods import ObjectCoherence
from livetally.kinds.boxes.objects import Objects
from livetally.kinds.labelled_boxes import LabelledObjects, in_order
from livetally.kinds.sets import leaders, split_by
from livetally.methods.base import Options
from livetally.methods.coherence import Consensus, ThresholdOptions, VoteOptions

_DOUBT = 0.5  # answers for an object, and as many against it, that its confidence starts with


class LabelledCoherence(ObjectCoherence):
    """Boxes are matched whatever their labels, but agree only if those do too."""

    options_type: ClassVar[type[Options]] = ThresholdOptions
    least_support = 0.3

    def agreeing(self, values: Objects, of_boxes: Floats) -> Floats:
        assert isinstance(values, LabelledObjects)
        return values.labels.votes(of_boxes)[values.labels.element] - of_boxes

    def consensus(self, values: Objects, weights: Floats, unit: float) -> Consensus:
        assert isinstance(values, LabelledObjects)
        found, labels, item = self.objects(values, weights), values.labels, values.object_item
        support = labels.votes(found.shares[values.answer])
        winners, is_tied = leaders(labels.element_item, support)
        answers = 1 / sum_by(values.item, found.shares**2, len(values.counts))[item]
        confidences = (support[winners] * answers + _DOUBT) / (answers + 2 * _DOUBT)
        kept = np.flatnonzero(found.exists)
        columns = (it[kept].tolist() for it in (found.centres, winners, confidences))
        drawn = [
            {"box": box, "label": labels.names[winner], "confidence": confidence}
            for box, winner, confidence in zip(*columns, strict=True)
        ]
        estimates = split_by(item[kept], drawn, len(values.counts))
        is_right = labels.element == winners[values.grid.item]
        ties = sum_by(item, found.is_split | is_tied & found.exists, len(estimates)) > 0
        return Consensus(
            [*map(in_order, estimates)], found.similarities(values, is_right), ties.tolist()
        )


class LabelledMajority(LabelledCoherence):
    """The median of each object that enough annotators drew, with its commonest label."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


METHODS = (LabelledCoherence, LabelledMajority)
