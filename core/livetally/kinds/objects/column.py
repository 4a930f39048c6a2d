"""Arrays of the marks (boxes, segments or points) in answers, and their grouping into objects."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from livetally.arrays import Ints, owners
from livetally.arrays.sorting import differs_from_previous, order_by
from livetally.kinds.number.grid import Grid
from livetally.kinds.objects.clustering import cluster
from livetally.kinds.sets import LabelledSets, sizes_of


class Marks:
    """The boxes, segments or points that annotators marked on a batch of items.

    The method `matched` groups different annotators' marks into the objects that they stand for.
    """

    def __init__(self, kind: Any, answers: Sequence[Sequence[Any]], counts: Ints) -> None:
        answers = list(answers)
        self.kind, self.counts, self.drawn = kind, counts, sizes_of(answers)
        self.marks = [*chain.from_iterable(answers)]
        self._matched: dict[float, Objects] = {}

    def matched(self, unit: float) -> "Objects":
        if unit not in self._matched:
            self._matched = {unit: Objects(self, unit)}
        return self._matched[unit]


class Objects:
    """Annotators' marks, grouped into the objects that they stand for.

    An object has at most one mark from each answer. Objects are numbered through all the items.
    `grid` holds the boxes of each object's marks, grouped by object so that they can be averaged.
    If the marks have labels, `labels` holds those, grouped by object so that they can be voted on.
    """

    def __init__(self, given: Marks, unit: float) -> None:
        kind, marks = given.kind, given.marks
        self.counts, self.item, self.drawn = given.counts, owners(given.counts), given.drawn
        boxes = kind.boxes_of(marks, unit)
        objects = cluster(boxes, kind.label_codes(marks), self.drawn, self.counts)
        order = order_by(objects)
        self.marks = [*map(marks.__getitem__, order.tolist())]
        self.boxes, self.answer = boxes[order], owners(self.drawn)[order]  # per mark
        is_first = differs_from_previous(objects[order])
        sizes = np.bincount(is_first.cumsum() - 1)
        self.object_item = self.item[self.answer[is_first]]
        self.grid = Grid(self.boxes.ravel(), sizes, np.full(len(sizes), 4))
        self.labels: LabelledSets | None = None
        if (labels := kind.labels_of(self.marks)) is not None:
            self.labels = LabelledSets(kind, sizes, np.ones(len(labels), np.intp), labels)
