"""Boxes as [xmin, ymin, xmax, ymax]: how they overlap, and which go together."""

import numpy as np
from numpy.typing import ArrayLike

from livetally.arrays import Floats, Ints, ratio


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, broadcast. Boxes with no area match only themselves."""

    def area(low: Floats, high: Floats) -> Floats:
        sides = np.maximum(high - low, 0)
        return sides[..., 0] * sides[..., 1]

    low, high = first[..., :2], first[..., 2:]
    other_low, other_high = second[..., :2], second[..., 2:]
    common = area(np.maximum(low, other_low), np.minimum(high, other_high))
    united = area(low, high) + area(other_low, other_high) - common
    return ratio(common, united, (first == second).all(axis=-1) * 1.0)


def pair_up(first: Floats, second: Floats, least_iou: float) -> tuple[Ints, Ints, Floats]:
    """Match two lists of boxes one to one, for the most overlap: the pairs' places and IoUs."""
    from scipy.optimize import linear_sum_assignment  # most of a second to import

    overlaps = iou(first[:, None], second[None])
    overlaps[overlaps < least_iou] = 0
    ours, theirs = linear_sum_assignment(overlaps, maximize=True)
    found = overlaps[ours, theirs]
    return ours[found > 0], theirs[found > 0], found[found > 0]
