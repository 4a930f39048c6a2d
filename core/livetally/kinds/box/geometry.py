"""IoU and matching of boxes, which are given as [xmin, ymin, xmax, ymax]."""

import numpy as np
from numpy.typing import ArrayLike

from livetally.arrays import Floats, Ints, ratio


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def iou(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union, broadcast. Boxes with no area match only themselves."""

    def area(low: Floats, high: Floats) -> Floats:
        sides = np.maximum(high - low, 0)
        return sides[..., 0] * sides[..., 1]

    low, high = first[..., :2], first[..., 2:]
    other_low, other_high = second[..., :2], second[..., 2:]
    common = area(np.maximum(low, other_low), np.minimum(high, other_high))
    united = area(low, high) + area(other_low, other_high) - common
    return ratio(common, united, (first == second).all(axis=-1) * 1.0)


def match_boxes(first: Floats, second: Floats, least_iou: float) -> tuple[Ints, Ints, Floats]:
    """Match two lists of boxes one to one, for the most IoU. Return the indices and IoUs."""
    # Most pairs are far apart, and comparing edges is much cheaper than working out an IoU.
    touching = np.ones((len(first), len(second)), bool)
    for low, high in ((0, 2), (1, 3)):
        touching &= first[:, low, None] <= second[:, high]
        touching &= first[:, high, None] >= second[:, low]
    rows, columns = np.nonzero(touching)
    overlaps = iou(first[rows], second[columns])
    near = (overlaps >= least_iou) & (overlaps > 0)
    rows, columns, overlaps = rows[near], columns[near], overlaps[near]
    if len(set(rows.tolist())) == len(set(columns.tolist())) == len(rows):  # nothing is contested
        return rows, columns, overlaps

    from scipy.optimize import linear_sum_assignment  # most of a second to import

    (rows, row), (columns, column) = (np.unique(x, return_inverse=True) for x in (rows, columns))
    table = np.zeros((len(rows), len(columns)))
    table[row, column] = overlaps
    ours, theirs = linear_sum_assignment(table, maximize=True)
    paired = table[ours, theirs] > 0
    return rows[ours[paired]], columns[theirs[paired]], table[ours, theirs][paired]
