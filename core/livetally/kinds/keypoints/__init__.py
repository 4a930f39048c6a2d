"""The `keypoints` kind: each answer places a fixed list of landmarks, such as joints."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.keypoints.landmarks import Landmarks, Points, as_array, point_similarities
from livetally.kinds.number.spread import spread
from livetally.kinds.values import as_structure, parse_list, parse_number
from livetally.mapreduce import alone
from livetally.records.fields import is_missing

MAX_POINTS = 1000


class Keypoints(Kind[Landmarks]):
    """The kind whose answer is a list of [x, y] landmarks in a fixed order, null where unseen."""

    name = "keypoints"
    sort_order = 55
    continuous = sized = True
    max_item_bytes = 4 * 2**20

    def parse(self, raw: object) -> Points:
        points = parse_list(raw, "a list of points, such as [[10, 20], null]", MAX_POINTS)
        if not points:
            raise InputError("keypoints need at least one point, or a null in its place")
        return [*map(_parse_point, points)]

    def column(self, values: Sequence[Points], counts: Ints) -> Landmarks:
        return Landmarks(values, counts)

    def size(self, value: Points) -> tuple[int, ...]:
        return (len(value),)

    def similarity(self, first: Points, second: Points, unit: float = 1.0) -> float:
        """Return the mean similarity of corresponding points, each unit / (unit + distance)."""
        if len(first) != len(second):
            return 0.0
        return float(point_similarities(as_array(first), as_array(second), unit).mean())

    def distance(self, old: Outcome, new: Outcome) -> float:
        return 1 - self.similarity(old.estimate, new.estimate, new.spread)

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        if len(old.estimate) != len(new.estimate):
            return 1.0
        before, after = as_array(old.estimate), as_array(new.estimate)
        return 1 - float(point_similarities(before, after, new.spread).min())

    def dissimilarity(self, column: Landmarks) -> Callable[[Any, Any], float]:
        similarity = partial(self.similarity, unit=alone(spread(column.grid)))
        return lambda first, second: 1 - similarity(first, second)


def _parse_point(raw: object) -> list[float] | None:
    point = as_structure(raw)
    if isinstance(point, list) and len(point) == 2:
        x, y = point
        return None if is_missing(x) and is_missing(y) else [parse_number(x), parse_number(y)]
    if all(map(is_missing, point if isinstance(point, list) else [point])):
        return None
    raise InputError(f"expected a point as [x, y] or null, got {quoted(raw)}")


KIND = Keypoints
