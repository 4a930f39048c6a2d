"""IoU and matching of boxes, which are given as [xmin, ymin, xmax, ymax]."""

import numpy as np
from numpy.typing import ArrayLike

from livetally.arrays import Bools, Floats, Ints, offsets_of, ratio, renumbered
from livetally.arrays.sorting import numbered
from livetally.kinds.box.index import BoxIndex

MOST_UNINDEXED_PAIRS = 50_000

_PREFERENCE = 0.25  # in IoU


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def iou(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union, broadcast. Boxes with no area match only themselves."""
    x0, y0, x1, y1 = first[..., 0], first[..., 1], first[..., 2], first[..., 3]
    u0, v0, u1, v1 = second[..., 0], second[..., 1], second[..., 2], second[..., 3]
    across, down = np.minimum(x1, u1) - np.maximum(x0, u0), np.minimum(y1, v1) - np.maximum(y0, v0)
    common: Floats = np.maximum(across, 0.0) * np.maximum(down, 0.0)
    united = (x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - common
    if (united > 0).all():
        return common / united
    return ratio(common, united, (first == second).all(axis=-1) * 1.0)


def candidate_pairs(first: Floats, second: Floats, least_iou: float) -> tuple[Ints, Ints]:
    """Return the indices of the pairs of boxes whose IoU is worth computing.

    They include every pair that overlaps with an IoU of `least_iou` or more, and maybe others.
    """
    if least_iou and len(first) * len(second) > MOST_UNINDEXED_PAIRS:
        return BoxIndex(second).pairs(first, least_iou)
    # Comparing edges is much cheaper than an IoU.
    (x0, y0, x1, y1), (u0, v0, u1, v1) = first.T[:, :, None], second.T.copy()
    rows, columns = np.nonzero((x0 <= u1) & (x1 >= u0) & (y0 <= v1) & (y1 >= v0))
    return rows, columns


def match_boxes(
    first: Floats,
    second: Floats,
    least_iou: float,
    pairs: tuple[Ints, Ints] | None = None,
    scenes: Ints | None = None,
    is_preferred: Bools | None = None,
) -> tuple[Ints, Ints, Floats]:
    """Match two lists of boxes one to one, for the most IoU. Return the indices and IoUs.

    `pairs`, if given, are the only ones that are worth comparing. If the lists hold several
    pictures' boxes, one picture after another, `scenes` gives the picture of each box in `first`.
    Pairs that `is_preferred` marks count for more where they compete with others.
    """
    rows, columns = pairs or candidate_pairs(first, second, least_iou)
    overlaps = iou(first.take(rows, axis=0), second.take(columns, axis=0))
    kept = (overlaps >= least_iou if least_iou else overlaps > 0).nonzero()[0]
    rows, columns, overlaps = rows[kept], columns[kept], overlaps[kept]
    if len(rows) <= len(first) and len({*rows.tolist()}) == len({*columns.tolist()}) == len(rows):
        return rows, columns, overlaps  # no box has two partners
    scene = np.zeros_like(rows) if scenes is None else scenes[rows]
    scores = overlaps if is_preferred is None else overlaps + _PREFERENCE * is_preferred[kept]
    kept = _best_pairs(scene, rows, columns, scores).nonzero()[0]
    return rows[kept], columns[kept], overlaps[kept]


def _best_pairs(scene: Ints, rows: Ints, columns: Ints, overlaps: Floats) -> Bools:
    """Mark the pairs that match each scene's boxes one to one, for the greatest total IoU.

    A scene is one picture. Each has its own assignment table, so that no other scene affects how a
    tie is broken.
    """
    from scipy.optimize import linear_sum_assignment  # half a second to import

    scene, _ = renumbered(scene)
    (row, heights), (column, widths) = (_numbered_within(scene, it) for it in (rows, columns))
    offsets = offsets_of(heights * widths)
    cells = offsets[scene] + row * widths[scene] + column
    tables, is_chosen = np.zeros(offsets[-1]), np.ones(offsets[-1], bool)
    tables[cells] = overlaps
    contested = (np.bincount(scene) > np.minimum(heights, widths)).nonzero()[0]
    bounds = (it[contested].tolist() for it in (offsets, offsets[1:], widths))
    for start, end, width in zip(*bounds, strict=True):
        table, chosen = (it[start:end].reshape(-1, width) for it in (tables, is_chosen))
        chosen.fill(False)
        chosen[linear_sum_assignment(table, maximize=True)] = True
    return is_chosen[cells]


def _numbered_within(scene: Ints, boxes: Ints) -> tuple[Ints, Ints]:
    """Renumber boxes from 0 within each picture (`scene`). Also returns each picture's count."""
    number, example = numbered(boxes)
    counts = np.bincount(scene[example])
    return number - offsets_of(counts)[scene], counts
