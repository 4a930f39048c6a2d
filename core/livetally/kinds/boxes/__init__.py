"""The `box` and `boxes` kinds."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.box.geometry import as_boxes, iou, pair_up
from livetally.kinds.boxes.objects import Objects
from livetally.kinds.number import Numeric
from livetally.kinds.values import parse_list, parse_number, structured

MAX_BOXES = 1000

Corners: TypeAlias = list[float]


def parse_box(raw: object) -> Corners:
    """
    >>> parse_box("[30, 5, 10, 20]")
    [10.0, 5.0, 30.0, 20.0]
    """
    corners = structured(raw)
    if not isinstance(corners, list) or len(corners) != 4:
        raise InputError(f"expected a box as [xmin, ymin, xmax, ymax], got {quoted(raw)}")
    left, top, right, bottom = map(parse_number, corners)
    return [min(left, right), min(top, bottom), max(left, right), max(top, bottom)]


class Box(Numeric):
    name = "box"

    def parse(self, raw: object) -> Corners:
        return parse_box(raw)

    def similarity(self, first: Any, second: Any, unit: float = 1.0) -> float:
        return float(iou(as_boxes(first), as_boxes(second))[0])

    def distance(self, old: Outcome, new: Outcome) -> float:
        return Kind.distance(self, old, new)


class Boxes(Kind[Objects]):
    """Every object in an image. An empty list says that there is none."""

    name = "boxes"
    continuous = True

    def parse(self, raw: object) -> list[Corners]:
        boxes = parse_list(raw, "a list of boxes, such as [[0, 0, 10, 20]], or []", MAX_BOXES)
        return sorted(map(parse_box, boxes))

    def column(self, values: Sequence[list[Corners]], counts: Ints) -> Objects:
        return Objects(values, counts)

    def similarity(self, first: list[Corners], second: list[Corners]) -> float:
        """The Dice index, with each matched pair counting for its IoU."""
        _, _, overlaps = pair_up(as_boxes(first), as_boxes(second), least_iou=0)
        return 2 * float(overlaps.sum()) / (len(first) + len(second)) if first or second else 1.0

    def distance(self, old: Outcome, new: Outcome) -> float:
        # One object among very many is still news.
        return max(super().distance(old, new), 0.01 * (len(old.estimate) != len(new.estimate)))
