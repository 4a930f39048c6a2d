"""Finds the objects that some boxes could match, without comparing each box with every object."""

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.box.geometry import MOST_UNINDEXED_PAIRS, candidate_pairs
from livetally.kinds.box.index import BoxIndex

_MOST_MOVED = 1000


class Neighbours:
    """A spatial index of boxes that may move.

    Boxes that have moved since the index was built are searched separately.
    """

    def __init__(self, least_iou: float) -> None:
        self._least_iou = least_iou
        self._index: BoxIndex | None = None
        self._moved = np.zeros(0, np.intp)

    def note_moved(self, places: Ints) -> None:
        if self._index is not None:
            self._moved = np.union1d(self._moved, places)

    def pairs(self, boxes: Floats, indexed: Floats) -> tuple[Ints, Ints]:
        """Return candidate pairs of indices into `boxes` and `indexed`.

        They include every pair whose IoU reaches `least_iou`, and maybe others.
        """
        if len(boxes) * len(indexed) <= MOST_UNINDEXED_PAIRS:
            return candidate_pairs(boxes, indexed, self._least_iou)
        if self._index is None or len(self._moved) + len(boxes) > _MOST_MOVED:
            self._index, self._moved = BoxIndex(indexed), self._moved[:0]
        rows, columns = self._index.pairs(boxes, self._least_iou)
        still = ~np.isin(columns, self._moved)
        ours, theirs = candidate_pairs(boxes, indexed[self._moved], self._least_iou)
        return np.append(rows[still], ours), np.append(columns[still], self._moved[theirs])
