"""The annotators' boxes, grouped by the object that they outline."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from livetally.arrays import Ints, owners
from livetally.arrays.sorting import differs_from_previous, order_by
from livetally.kinds.boxes.clustering import cluster
from livetally.kinds.number.grid import Grid
from livetally.kinds.sets import sizes_of


class Objects:
    """An object has at most one box from each answer. Objects are numbered through all the items.

    `grid` treats each object as an item, with a row for each of its boxes.
    """

    def __init__(self, answers: Sequence[Sequence[Sequence[float]]], counts: Ints) -> None:
        answers = list(answers)
        self.counts, self.item, self.drawn = counts, owners(counts), sizes_of(answers)
        boxes = np.fromiter(chain.from_iterable(chain.from_iterable(answers)), float).reshape(-1, 4)
        objects = cluster(answers, boxes, self.drawn, counts)
        self.order = order_by(objects)
        self.boxes, self.answer = boxes[self.order], owners(self.drawn)[self.order]  # per box
        is_first = differs_from_previous(objects[self.order])
        sizes = np.bincount(is_first.cumsum() - 1)
        self.object_item = self.item[self.answer[is_first]]
        self.grid = Grid(self.boxes.ravel(), sizes, np.full(len(sizes), 4))
