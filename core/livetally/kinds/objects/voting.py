"""A vote on whether each object exists, an average of where it is, and a vote on its label."""

from typing import ClassVar, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, ratio, sum_by
from livetally.kinds.box.geometry import as_boxes, iou
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.number.methods import robust_means
from livetally.kinds.objects import ObjectKind
from livetally.kinds.objects.column import Marks, Objects
from livetally.kinds.sets import dice_with_others, leaders, split_by
from livetally.mapreduce import MapReduce
from livetally.methods.base import Options, Step
from livetally.methods.block import Block
from livetally.methods.coherence import Coherence, Consensus, ThresholdOptions, VoteOptions

_DOUBT = 0.5  # answers for an object, and as many against it, that its confidence starts with


class Existence(NamedTuple):
    """For each marked object: whether it is judged real, and whether the vote on it was tied."""

    exists: Bools
    is_split: Bools
    chances: Floats | None = None  # that it exists, if the method has a model of that


class ObjectCoherence(Coherence[Marks]):
    """A weighted vote on whether each marked object is real, where it is, and its label.

    People miss objects far more often than they invent them. So by default, on an item with n
    answers, an object needs only min(0.3 + 1/(2n), 1/2) of the total weight. The option `threshold`
    replaces that bar. An object is placed at a weighted mean of its marks that discounts outliers,
    and takes the label with the most weight.

    Annotators are weighted by their coherence (agreement with others). An answer's coherence is its
    Dice index with the item's other answers, in which a matched pair of marks counts as its IoU.
    Marks are matched whatever their labels, but agree only if their labels do too.
    """

    kind: ObjectKind
    options_type: ClassVar[type[Options]] = ThresholdOptions
    least_support = 0.3
    has_many_right_values = True  # people differ on what counts as an object

    def coherences(self, values: Marks, weights: Floats, unit: float) -> Floats:
        objects = values.matched(unit)
        grid, labels, of_marks = objects.grid, objects.labels, weights[objects.answer]
        if labels:
            agreeing = labels.votes(of_marks)[labels.element] - of_marks
        else:
            agreeing = sum_by(grid.item, of_marks, len(grid.counts))[grid.item] - of_marks
        close = self.kind.closeness(iou(objects.boxes, as_boxes(grid.means_of_others(of_marks))))
        common = sum_by(objects.answer, agreeing * close, len(weights))
        return dice_with_others(objects.counts, objects.drawn, weights, common)

    def consensus(self, values: Marks, weights: Floats, unit: float) -> Consensus:
        return self._described(
            values.matched(unit), weights, self._voted(values.matched(unit), weights)
        )

    def agreed(self, block: Block[Marks], step: Step[float]) -> Consensus:
        assert step.weights is not None
        objects = block.values.matched(step.belief)
        return self._described(objects, step.weights, self.existence(objects, step))

    def existence(self, objects: Objects, step: Step[float]) -> Existence:
        assert step.weights is not None
        return self._voted(objects, step.weights)

    def traits(self, block: Block[Marks], step: Step[float]) -> MapReduce[dict[str, Floats]]:
        exists = self.existence(block.values.matched(step.belief), step).exists
        is_checkable = block.checkable[block.item]
        counts = marks_by_answer(block, step.belief, exists.astype(float)) * is_checkable
        found, real, invented = yield from block.sums_by_annotator(*counts)
        return {
            "misses": 1 - ratio(found, real, np.nan),
            "inventions": ratio(invented, found + invented, np.nan),
        }

    def _voted(self, objects: Objects, weights: Floats) -> Existence:
        shares = _shares(objects, weights)
        support = sum_by(objects.grid.item, shares[objects.answer], len(objects.object_item))
        exists = support >= self._needed(objects) - TIE_MARGIN
        return Existence(exists, np.abs(support - 0.5) <= TIE_MARGIN)

    def _described(self, objects: Objects, weights: Floats, existence: Existence) -> Consensus:
        """Build each item's estimate by placing and labelling the objects that are judged real."""
        exists, is_split, chances = existence
        grid, item, size = objects.grid, objects.object_item, len(objects.counts)
        of_marks, kept = weights[objects.answer], np.flatnonzero(exists).tolist()
        centres = as_boxes(robust_means(grid, of_marks) if self.tuned else grid.medians(of_marks))
        every = self.kind.marks_at(objects, centres, of_marks)
        marks, counts = [every[at] for at in kept], exists[grid.item]
        if labels := objects.labels:
            shares = _shares(objects, weights)
            support = labels.votes(shares[objects.answer])
            winners, is_tied = leaders(labels.element_item, support)
            if chances is None:
                answers = 1 / sum_by(objects.item, shares**2, size)[item]
                sure = (support[winners] * answers + _DOUBT) / (answers + 2 * _DOUBT)
            else:
                sure = chances * support[winners] / sum_by(labels.element_item, support, len(item))
            for mark, winner, confidence in zip(
                marks, winners[kept].tolist(), sure[kept].tolist(), strict=True
            ):
                mark |= {"label": name} if (name := labels.names[winner]) else {}
                mark["confidence"] = confidence
            counts &= labels.element == winners[grid.item]
            is_split = is_split | is_tied & exists
        close = self.kind.closeness(iou(objects.boxes, centres[grid.item])) * counts
        both = objects.drawn + sum_by(item, exists, size)[objects.item]
        return Consensus(
            [*map(self.kind.in_order, split_by(item[exists], marks, size))],
            ratio(2 * sum_by(objects.answer, close, len(both)), both, 1.0),
            (sum_by(item, is_split, size) > 0).tolist(),
        )

    def _needed(self, objects: Objects) -> Floats | float:
        """Return the fraction of the weighted vote that each object needs, to be judged real."""
        if self.options.threshold or not self.tuned:
            return float(self.options.threshold or 0.5)
        one_answer = 1 / objects.counts[objects.object_item]
        return np.minimum(self.least_support + one_answer / 2, 0.5)


class ObjectMajority(ObjectCoherence):
    """The median of each object that enough annotators marked, with its commonest label."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


def _shares(objects: Objects, weights: Floats) -> Floats:
    """Return each answer's weight as a fraction of the total weight of its item's answers."""
    return weights / sum_by(objects.item, weights, len(objects.counts))[objects.item]


def marks_by_answer(block: Block[Marks], unit: float, chances: Floats) -> Floats:
    """Return three counts for each answer: real objects marked, real objects, and false marks.

    `chances` gives each object's probability of being real. On a gold item, the gold decides.
    """
    objects = block.values.matched(unit)
    found = sum_by(objects.answer, chances[objects.grid.item], len(block.item))
    real = sum_by(objects.object_item, chances, block.item_count)[block.item]
    if block.gold is not None:
        pairs, rows = block.gold.pairs.matched(unit), block.gold.rows
        found[rows] = sum_by(pairs.object_item, pairs.grid.counts > 1, len(rows))
        real[rows] = pairs.drawn[1::2]
    return np.array([found, real, objects.drawn - found])
