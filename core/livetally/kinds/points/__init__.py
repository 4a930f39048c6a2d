"""The `points` kind: each answer clicks on every object in an image."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from livetally.arrays import Floats, offsets_of, ratio, sum_by
from livetally.errors import InputError, quoted
from livetally.kinds.objects import LabelledObjectKind, Mark
from livetally.kinds.objects.clustering import LEAST_IOU
from livetally.kinds.objects.column import Marks, Objects
from livetally.kinds.points.reach import learn_reach
from livetally.kinds.values import as_fields, as_structure, parse_number
from livetally.mapreduce import alone

# A square's side, in matching distances. Two such squares just match when their centres are about
# one matching distance apart.
_SIDE = 2.0
_BLIND_REACH = 0.01  # of the largest coordinate, for two values with no project to go by


class Points(LabelledObjectKind):
    """The kind whose answer marks every object in an image with a click or a circle.

    An empty list says that there are no objects.
    """

    name = "points"
    sort_order = 77
    example = '{"point": [12, 40], "radius": 5, "label": "cell"}'
    geometry = ("point",)
    least_iou_to_count = LEAST_IOU
    default_method = "detection"

    def parse_mark(self, raw: object) -> Mark:
        fields = {"point": raw} if isinstance(as_structure(raw), list) else as_fields(raw)
        place = (
            as_structure(fields["point"])
            if "point" in fields
            else [fields.get("x"), fields.get("y")]
        )
        if not isinstance(place, list) or len(place) != 2 or None in place:
            raise InputError(
                f"expected a point such as [12, 40] or {self.example}, got {quoted(raw)}"
            )
        mark: Mark = {"point": [*map(parse_number, place)]}
        if fields.get("radius") is not None and (radius := parse_number(fields["radius"])):
            if radius < 0:
                raise InputError(f"a radius cannot be negative, as in {quoted(raw)}")
            mark["radius"] = radius
        return mark | self.any_label(fields)

    def boxes_of(self, marks: Sequence[Mark], unit: float) -> Floats:
        """Return a square around each point, so that points can be matched as boxes are.

        Half its side is the matching distance `unit`, or the point's radius if that is larger.
        """
        rows = np.array([(*it["point"], it.get("radius", 0)) for it in marks], float).reshape(-1, 3)
        half = np.maximum(rows[:, 2:], _SIDE * unit / 2)
        return np.hstack([rows[:, :2] - half, rows[:, :2] + half])

    def marks_at(self, objects: Objects, centres: Floats, weights: Floats) -> list[Mark]:
        """Return each object's average point, and its weighted mean radius if it has one.

        The point is computed as an offset from one of its clicks, so equal clicks come back
        exactly.
        """
        given = np.array([it["point"] for it in objects.marks], float).reshape(-1, 2)
        radii = np.array([it.get("radius", 0.0) for it in objects.marks])
        of_mark, size = objects.grid.item, len(centres)
        anchors = offsets_of(objects.grid.counts)[:-1]
        moves = (centres - objects.boxes[anchors]).reshape(-1, 2, 2).mean(axis=1)
        sums = (sum_by(of_mark, weights * it, size) for it in (radii, radii > 0))
        both = zip(
            (given[anchors] + moves).tolist(),
            ratio(next(sums), next(sums), 0.0).tolist(),
            strict=True,
        )
        return [{"point": point} | ({"radius": radius} if radius else {}) for point, radius in both]

    def closeness(self, overlaps: Floats) -> Floats:
        """Convert the IoUs of matched points' squares to agreements: twice the IoU, at most 1.

        So a click that is close to another gets full credit, without having to be exact.
        """
        return np.minimum(2 * overlaps, 1)

    def overlaps(self, first: Any, second: Any, least_iou: float, unit: float) -> Floats:
        sizes = (abs(number) for it in (*first, *second) for number in it["point"])
        unit = unit or _BLIND_REACH * max(sizes, default=0) or 1.0
        return super().overlaps(first, second, least_iou, unit)

    def dissimilarity(self, column: Marks) -> Callable[[Any, Any], float]:
        similarity = partial(self.similarity, unit=alone(learn_reach(column)))
        return lambda first, second: 1 - similarity(first, second)


KIND = Points
