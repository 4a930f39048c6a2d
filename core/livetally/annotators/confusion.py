"""Each annotator's confusion matrix: their answers against the estimates."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import Ints, sum_by
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.multilabel import LabelSets, Multilabel
from livetally.methods.block import Block

Confusion: TypeAlias = dict[str, dict[str, int]]
"""Counts by estimate, then by answer. Zeros are left out."""

_SIDES = ("chosen", "not chosen")


class ConfusionCells(NamedTuple):
    """The cells of some annotators' matrices that are not zero."""

    annotator: Ints
    cell: Ints  # its place in the flattened matrix
    times: Ints


def count_cells(kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]) -> ConfusionCells:
    """Count each annotator's confusion matrix, of their answers against the estimates.

    Items with a single answer and no gold are left out. Kinds without classes get no cells.
    """
    if isinstance(kind, Categorical):
        return _of_labels(kind, block, estimates)
    if isinstance(kind, Multilabel):
        return _of_sets(kind, block, estimates)
    return ConfusionCells(*np.zeros((3, 0), np.intp))


class Confusions:
    """Each annotator's confusion matrix, summed from the counts for each subset of the items."""

    def __init__(
        self, kind: Kind[Any], parts: Iterable[tuple[Sequence[str], ConfusionCells]]
    ) -> None:
        self._labels = kind.ranked if isinstance(kind, Categorical) else _SIDES
        classes = max(len(self._labels), 1)
        size = classes**2
        self._rows: dict[str, int] = {}
        keys, times = [], []
        for names, cells in parts:
            rows = np.array([self._rows.setdefault(it, len(self._rows)) for it in names], np.intp)
            keys.append(rows[cells.annotator] * size + cells.cell)
            times.append(cells.times)
        distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
        self._times = sum_by(places, np.concatenate(times), len(distinct)).astype(np.intp).tolist()
        self._offsets = distinct.searchsorted(np.arange(len(self._rows) + 1) * size).tolist()
        self._true, self._said = (it.tolist() for it in np.divmod(distinct % size, classes))

    def of(self, annotator: str) -> Confusion:
        matrix, labels = Confusion(), self._labels
        if (row := self._rows.get(annotator)) is not None:
            for at in range(self._offsets[row], self._offsets[row + 1]):
                matrix.setdefault(labels[self._true[at]], {})[labels[self._said[at]]] = self._times[
                    at
                ]
        return matrix


def _of_labels(kind: Categorical, block: Block[Ints], estimates: Sequence[str]) -> ConfusionCells:
    classes, winners = max(len(kind.ranked), 1), kind.column(estimates, block.counts)[block.item]
    keys = (block.annotator * classes + winners) * classes + block.values
    keys, times = np.unique(keys[block.checkable[block.item]], return_counts=True)
    return ConfusionCells(*np.divmod(keys, classes**2), times)


def _of_sets(
    kind: Multilabel, block: Block[LabelSets], estimates: Sequence[list[str]]
) -> ConfusionCells:
    """Count one 2×2 matrix for each annotator, pooled over all labels."""
    label_sets, chosen = block.values, kind.column(estimates, block.counts)
    labels = kind.class_count
    hit = np.isin(
        block.item[label_sets.answer] * labels + label_sets.label,
        chosen.answer * labels + chosen.label,
    )
    tp = sum_by(label_sets.answer, hit, len(block.item))
    fn, fp = chosen.per_answer[block.item] - tp, label_sets.per_answer - tp
    cells = np.column_stack([tp, fn, fp, labels - tp - fn - fp]) * block.checkable[block.item, None]
    sums = sum_by(block.annotator, cells, block.annotator_count).astype(np.intp)
    annotator, cell = sums.nonzero()
    return ConfusionCells(annotator, cell, sums[annotator, cell])
