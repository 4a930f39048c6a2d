"""The `box` kind: each answer is one bounding box, as [xmin, ymin, xmax, ymax]."""

from typing import Any, TypeAlias

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.box.geometry import as_boxes, iou
from livetally.kinds.number import Numeric
from livetally.kinds.number.grid import Grid
from livetally.kinds.values import as_structure, parse_number

Corners: TypeAlias = list[float]


def parse_box(raw: object) -> Corners:
    """Parse a box, putting its corners in order.

    >>> parse_box("[30, 5, 10, 20]")
    [10.0, 5.0, 30.0, 20.0]
    """
    corners = as_structure(raw)
    if not isinstance(corners, list) or len(corners) != 4:
        raise InputError(f"expected a box as [xmin, ymin, xmax, ymax], got {quoted(raw)}")
    left, top, right, bottom = map(parse_number, corners)
    if left > right:
        left, right = right, left
    if top > bottom:
        top, bottom = bottom, top
    return [left, top, right, bottom]


class Box(Numeric):
    name = "box"
    sort_order = 60

    def parse(self, raw: object) -> Corners:
        return parse_box(raw)

    def similarity(self, first: Any, second: Any, unit: float = 1.0) -> float:
        return float(iou(as_boxes(first), as_boxes(second))[0])

    def similarities(self, values: Grid, references: Floats, unit: float) -> Floats:
        return iou(as_boxes(values.entries), as_boxes(references))

    def distance(self, old: Outcome, new: Outcome) -> float:
        return Kind.distance(self, old, new)


KIND = Box
