"""Clusters the annotators' boxes into the objects that they outline, on many items at once.

An item's answers take turns to match their boxes one to one with the objects found so far, by the
Hungarian method, at an IoU of 0.3 or more. So two boxes from one annotator never join the same
object. The matching is then done again, starting from the objects' medians.

An item's turns must run in order, but items are independent. So one *step* takes the same turn on
many items, in a few array operations.
"""

from itertools import pairwise

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions, spans
from livetally.arrays.sorting import median_by, numbered, order_by
from livetally.kinds.box.geometry import MOST_UNINDEXED_PAIRS, match_boxes
from livetally.kinds.objects.neighbours import Neighbours

LEAST_IOU = 0.3

_PAIRS_AT_ONCE = 2**20  # that a step on several items may compare, which bounds its memory


def cluster(boxes: Floats, labels: Ints | None, drawn: Ints, counts: Ints) -> Ints:
    """Cluster boxes into objects. Returns the number of each box's object.

    Later items' objects have higher numbers, and some numbers are unused. `boxes` holds all the
    answers' boxes, `drawn` counts them for each answer, and `counts` is the answers for each item.
    Where a box could match several objects, it prefers one of its label.
    """
    if not len(boxes):
        return np.zeros(0, np.intp)
    steps = _Steps(boxes, labels, drawn, counts)
    # The first round's objects depend on who came first. The second starts from their medians.
    first = steps.assign(np.zeros(0, np.intp), boxes[:0], np.zeros(0, np.intp))
    number, example = numbered(first)
    sizes = np.bincount(number)
    sides = (4 * number[:, None] + np.arange(4)).ravel()
    medians = median_by(sides, boxes.ravel(), 4 * len(sizes)).reshape(-1, 4)
    shared = sizes > 1
    return steps.assign(example[shared], medians[shared], sizes[shared])


class _Steps:
    """Orders several items' boxes so that they can be grouped into objects for all items at once.

    Step n takes the n-th answer on every item, and pairs its boxes with the objects found so far.
    """

    def __init__(self, boxes: Floats, labels: Ints | None, drawn: Ints, counts: Ints) -> None:
        item, answer, firsts = owners(counts), owners(drawn), offsets_of(counts)[:-1]
        self.item_of_box, self._boxes_per_item = item[answer], np.add.reduceat(drawn, firsts)
        # Turns go by the answers' values alone, so that the order of arrival changes nothing.
        sides, ends = boxes.ravel().tolist(), (4 * offsets_of(drawn)).tolist()
        answers = (sides[start:end] for start, end in pairwise(ends))
        keys = [*zip(item.tolist(), (-drawn).tolist(), answers, strict=True)]
        turn = np.empty(len(keys), np.intp)
        turn[sorted(range(len(keys)), key=keys.__getitem__)] = positions(counts)
        group = _groups(np.maximum.reduceat(drawn, firsts) * self._boxes_per_item)
        step = (group[item] * counts.max() + turn)[answer]
        self._order = order_by(step)
        self._boxes, self._item = boxes[self._order], self.item_of_box[self._order]
        self._labels = labels
        self._bounds = [0, *(np.diff(step[self._order]).nonzero()[0] + 1).tolist(), len(step)]

    def assign(self, founders: Ints, known: Floats, known_sizes: Ints) -> Ints:
        """Cluster the boxes into objects, and return each box's object.

        Each box joins the object that it matches, moving that object's average box, or else starts
        a new object. The items start with the `known` objects. `founders` has the index of one box
        of each of those, and `known_sizes` how many boxes each counts as.
        """
        known_item = self.item_of_box[founders]
        per_item = np.bincount(known_item, minlength=len(self._boxes_per_item))
        # An item's objects are the rows from its start to its end, with room for one for each box.
        starts = offsets_of(per_item + self._boxes_per_item)
        ends, rows = starts[:-1] + per_item, spans(starts[:-1], per_item)
        centres, sizes = np.empty((starts[-1], 4)), np.ones(starts[-1])
        founder = np.zeros(starts[-1], np.intp)
        centres[rows], sizes[rows], founder[rows] = known, known_sizes, founders
        assigned, indexed, index = np.full(len(self._item), -1), -1, Neighbours(LEAST_IOU)
        for first, last in pairwise(self._bounds):
            boxes, item = self._boxes[first:last], self._item[first:last]
            if is_alone := item[0] == item[-1]:
                if indexed != item[0]:
                    indexed, index = item[0], Neighbours(LEAST_IOU)
                ours, theirs = index.pairs(boxes, centres[starts[indexed] : ends[indexed]])
                theirs += starts[indexed]
            else:
                ours, theirs = _pairs_on_items(boxes, centres, starts[item], ends[item])
            own, labels = self._order[first:last], self._labels
            alike = None if labels is None else labels[own[ours]] == labels[founder[theirs]]
            ours, theirs, _ = match_boxes(boxes, centres, LEAST_IOU, (ours, theirs), item, alike)
            objects = assigned[first:last]
            objects[ours], moving = theirs, centres.take(theirs, axis=0)
            sizes[theirs] = grown = sizes[theirs] + 1
            centres[theirs] = moving + (boxes.take(ours, axis=0) - moving) / grown[:, None]
            if len(new := (objects < 0).nonzero()[0]):
                item = item[new]
                objects[new] = rows = ends[item] + np.arange(len(new)) - item.searchsorted(item)
                centres[rows], founder[rows] = boxes.take(new, axis=0), own[new]
                np.add.at(ends, item, 1)
            if is_alone:
                index.note_moved(objects - starts[indexed])
        by_box = np.empty_like(assigned)
        by_box[self._order] = assigned
        return by_box


def _groups(most_pairs: Ints) -> Ints:
    """Return a group number for each item, so that a group's boxes can be matched in bulk.

    `most_pairs` is the most pairs of boxes that each item compares for one answer, and groups are
    sized to bound their sum. An item that may need a spatial index has a group to itself.
    """
    costs = np.where(most_pairs > MOST_UNINDEXED_PAIRS, _PAIRS_AT_ONCE, most_pairs)
    order, groups = costs.argsort(), np.empty_like(costs)
    groups[order] = costs[order].cumsum() // _PAIRS_AT_ONCE
    return groups


def _pairs_on_items(boxes: Floats, centres: Floats, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Return the index pairs of each box and those of its item's objects that it overlaps in x.

    The objects of box i's item are `centres[starts[i]:ends[i]]`.
    """
    counts = ends - starts
    ours = owners(counts)
    theirs = np.arange(len(ours)) + (ends - counts.cumsum())[ours]
    meets = (boxes[:, 0][ours] <= centres[:, 2][theirs]) & (
        boxes[:, 2][ours] >= centres[:, 0][theirs]
    )
    return ours.compress(meets), theirs.compress(meets)
