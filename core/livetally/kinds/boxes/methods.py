"""The methods for `boxes`: a vote on whether each object exists, and an average of where."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, ratio, sum_by
from livetally.kinds.box.geometry import as_boxes, iou
from livetally.kinds.boxes.objects import Objects
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.number.methods import robust_means
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus, VoteOptions, WeightedVoteOptions

TUNED_THRESHOLD = 0.25


class ObjectCoherence(Coherence[Objects]):
    """Coherence is the Dice index of an answer and the others, with each box counting for its IoU.

    People miss objects far more often than they invent them, so by default `tuned` keeps an object
    that has well under half the weight, provided that it does not rest on one answer among several.
    """

    options_type: ClassVar[type[Options]] = WeightedVoteOptions

    def coherences(self, values: Objects, weights: Floats, unit: float) -> Floats:
        grid, item, of_boxes = values.grid, values.item, weights[values.answer]
        agreeing = sum_by(grid.item, of_boxes, len(grid.counts))[grid.item] - of_boxes
        overlaps = iou(values.boxes, as_boxes(grid.means_of_others(of_boxes)))

        def of_others(amounts: Floats) -> Floats:
            return sum_by(item, amounts, len(values.counts))[item] - amounts

        # "Nothing here" counts as one object, shared by all who say it.
        empty, drawn = values.drawn == 0, np.maximum(values.drawn, 1)
        common = sum_by(values.answer, agreeing * overlaps, len(item))
        common += empty * of_others(weights * empty)
        return ratio(2 * common, drawn * of_others(weights) + of_others(weights * drawn), 1.0)

    def consensus(self, values: Objects, weights: Floats, unit: float) -> Consensus:
        grid, items, of_boxes = values.grid, len(values.counts), weights[values.answer]
        shares = weights / sum_by(values.item, weights, items)[values.item]
        support = sum_by(grid.item, shares[values.answer], len(grid.counts))
        exists = support >= self._needed(values) - TIE_MARGIN
        centres = as_boxes(robust_means(grid, of_boxes) if self.tuned else grid.medians(of_boxes))
        estimates: list[list[list[float]]] = [[] for _ in range(items)]
        for item, box in zip(values.object_item[exists], centres[exists].tolist(), strict=True):
            estimates[item].append(box)

        overlaps = iou(values.boxes, centres[grid.item]) * exists[grid.item]
        both = values.drawn + sum_by(values.object_item, exists, items)[values.item]
        similarities = ratio(2 * sum_by(values.answer, overlaps, len(weights)), both, 1.0)
        ties = sum_by(values.object_item, np.abs(support - 0.5) <= TIE_MARGIN, items) > 0
        return Consensus([*map(sorted, estimates)], similarities, ties.tolist())

    def _needed(self, values: Objects) -> Floats | float:
        """Return the share of its item's weight that each object needs."""
        if self.options.threshold or not self.tuned:
            return float(self.options.threshold or 0.5)
        one_answer = 1 / values.counts[values.object_item]
        return np.minimum(TUNED_THRESHOLD + one_answer / 2, 0.5)


class ObjectMajority(ObjectCoherence):
    """The median of each object that enough annotators drew."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


METHODS = (ObjectCoherence, ObjectMajority)
