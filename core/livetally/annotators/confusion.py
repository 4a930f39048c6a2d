"""Each annotator's confusion matrix: their answers against the estimates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from livetally.arrays import Ints, sum_by
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.multilabel import LabelSets, Multilabel
from livetally.methods.block import Block

Confusion: TypeAlias = dict[str, dict[str, int]]
"""Counts by estimate, then by answer. Zeros are left out."""

_SIDES = ("chosen", "not chosen")


def confusions(
    kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]
) -> dict[int, Confusion]:
    """Count each annotator's matrix over their checkable answers. Only label kinds have one."""
    if isinstance(kind, Categorical):
        return _of_labels(kind, block, estimates)
    return _of_sets(kind, block, estimates) if isinstance(kind, Multilabel) else {}


def _of_labels(
    kind: Categorical, block: Block[Ints], estimates: Sequence[str]
) -> dict[int, Confusion]:
    shape = (block.annotator_count, kind.class_count, kind.class_count)
    winners = kind.column(estimates, block.counts)[block.item]
    cells = np.ravel_multi_index((block.annotator, winners, block.values), shape)
    cells, counts = np.unique(cells[block.checkable[block.item]], return_counts=True)
    found: dict[int, Confusion] = defaultdict(dict)
    columns = (column.tolist() for column in (*np.unravel_index(cells, shape), counts))
    for annotator, true, said, count in zip(*columns, strict=True):
        found[annotator].setdefault(kind.ranked[true], {})[kind.ranked[said]] = count
    return found


def _of_sets(
    kind: Multilabel, block: Block[LabelSets], estimates: Sequence[list[str]]
) -> dict[int, Confusion]:
    """Count one 2×2 matrix for each annotator, pooled over all labels."""
    label_sets, chosen, labels = (
        block.values,
        kind.column(estimates, block.counts),
        kind.class_count,
    )
    hit = np.isin(
        block.item[label_sets.answer] * labels + label_sets.label,
        chosen.answer * labels + chosen.label,
    )
    tp = sum_by(label_sets.answer, hit, len(block.item))
    fn, fp = chosen.per_answer[block.item] - tp, label_sets.per_answer - tp
    cells = np.column_stack([tp, fn, fp, labels - tp - fn - fp]) * block.checkable[block.item, None]
    sums = sum_by(block.annotator, cells, block.annotator_count).astype(int).reshape(-1, 2, 2)
    return {
        annotator: {
            true: {said: count for said, count in zip(_SIDES, row, strict=True) if count}
            for true, row in zip(_SIDES, rows, strict=True)
            if any(row)
        }
        for annotator, rows in enumerate(sums.tolist())
    }
