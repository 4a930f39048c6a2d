"""The methods for `boxes`: a vote on whether each object exists, and an average of where."""

from typing import ClassVar, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, ratio, sum_by
from livetally.kinds.box.geometry import as_boxes, iou
from livetally.kinds.boxes.objects import Objects
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.number.methods import robust_means
from livetally.kinds.sets import dice_with_others, split_by
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus, VoteOptions, WeightedVoteOptions


class Found(NamedTuple):
    """The result of the vote on which objects exist."""

    shares: Floats  # per answer: of its item's weight
    exists: Bools  # per object, like the next two
    is_split: Bools
    centres: Floats

    def similarities(self, values: Objects, is_right: Bools | bool = True) -> Floats:
        """Return each answer's Dice index with the objects that exist. `is_right` is per box."""
        of_box = values.grid.item
        overlaps = iou(values.boxes, self.centres[of_box]) * self.exists[of_box] * is_right
        kept = sum_by(values.object_item, self.exists, len(values.counts))[values.item]
        return ratio(2 * sum_by(values.answer, overlaps, len(kept)), values.drawn + kept, 1.0)


class ObjectCoherence(Coherence[Objects]):
    """Coherence is the Dice index of an answer and the others, with each box counting for its IoU.

    People miss objects far more often than they invent them, so by default `tuned` keeps an object
    that has well under half the weight, provided that it does not rest on one answer among several.
    """

    options_type: ClassVar[type[Options]] = WeightedVoteOptions
    least_support = 0.25
    has_many_right_values = True  # people differ on what counts as an object

    def coherences(self, values: Objects, weights: Floats, unit: float) -> Floats:
        of_boxes = weights[values.answer]
        overlaps = iou(values.boxes, as_boxes(values.grid.means_of_others(of_boxes)))
        common = sum_by(values.answer, self.agreeing(values, of_boxes) * overlaps, len(weights))
        return dice_with_others(values.counts, values.drawn, weights, common)

    def agreeing(self, values: Objects, of_boxes: Floats) -> Floats:
        """Return the weight of the other boxes that each one agrees with."""
        grid = values.grid
        return sum_by(grid.item, of_boxes, len(grid.counts))[grid.item] - of_boxes

    def consensus(self, values: Objects, weights: Floats, unit: float) -> Consensus:
        found, item = self.objects(values, weights), values.object_item
        estimates = split_by(
            item[found.exists], found.centres[found.exists].tolist(), len(values.counts)
        )
        ties = sum_by(item, found.is_split, len(estimates)) > 0
        return Consensus([*map(sorted, estimates)], found.similarities(values), ties.tolist())

    def objects(self, values: Objects, weights: Floats) -> Found:
        grid, of_boxes = values.grid, weights[values.answer]
        shares = weights / sum_by(values.item, weights, len(values.counts))[values.item]
        support = sum_by(grid.item, shares[values.answer], len(grid.counts))
        return Found(
            shares,
            support >= self._needed(values) - TIE_MARGIN,
            np.abs(support - 0.5) <= TIE_MARGIN,
            as_boxes(robust_means(grid, of_boxes) if self.tuned else grid.medians(of_boxes)),
        )

    def _needed(self, values: Objects) -> Floats | float:
        """Return the share of its item's weight that each object needs."""
        if self.options.threshold or not self.tuned:
            return float(self.options.threshold or 0.5)
        one_answer = 1 / values.counts[values.object_item]
        return np.minimum(self.least_support + one_answer / 2, 0.5)


class ObjectMajority(ObjectCoherence):
    """The median of each object that enough annotators drew."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


METHODS = (ObjectCoherence, ObjectMajority)
