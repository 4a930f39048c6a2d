"""The `boxes` kind: each answer is a list of unlabelled bounding boxes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from livetally.arrays import Floats
from livetally.kinds.box import Corners, parse_box
from livetally.kinds.objects import MAX_MARKS, ObjectKind
from livetally.kinds.objects.column import Objects
from livetally.kinds.values import parse_list


class Boxes(ObjectKind):
    """The kind whose answer is a box for every object in an image, or [] if there are none."""

    name = "boxes"
    sort_order = 70

    def parse(self, raw: object) -> list[Corners]:
        boxes = parse_list(raw, "a list of boxes, such as [[0, 0, 10, 20]], or []", MAX_MARKS)
        return sorted(map(parse_box, boxes))

    def boxes_of(self, marks: Sequence[Corners], unit: float) -> Floats:
        return np.fromiter(chain.from_iterable(marks), float).reshape(-1, 4)

    def marks_at(self, objects: Objects, centres: Floats, weights: Floats) -> list[Corners]:
        return list(centres.tolist())


KIND = Boxes
