"""Chooses which answers to set aside as copies of a suggested value.

Answers that repeat one suggestion are mostly one opinion. Each annotator who copies has a weight
below 1. On each item, among such annotators' answers that repeat the suggestion, the number kept is
1 plus the sum of their weights, rounded down. A hash of the ids chooses which of them stay. An
answer that departs from its suggestion always counts.

Setting answers aside works for every kind and method. Weighting each answer instead would need a
change to every method. Live updates use the weights of the last batch.

A copy that is set aside is still stored, exported and scored on gold. But it is not in its item's
`n`, and earns no points.
"""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from livetally.annotators.copying import NO_VALUE, Numbering
from livetally.arrays import Bools, Ints, owners, positions
from livetally.arrays.dictionary import DictionaryColumn, numbers_for, take
from livetally.engine.answers import Answers
from livetally.kinds.base import Kind

COPIED = "it repeats the suggestion, as this annotator does even when that is wrong"

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def surplus_copies(
    kind: Kind[Any],
    answers: Answers,
    annotators: Sequence[str],
    weights: Mapping[str, float],
    is_counted: Bools,
) -> Ints:
    """Return the rows of the copied answers to set aside, among those where `is_counted`.

    `weights` gives, for each annotator who copies, what one repeat of a suggestion is worth.
    """
    assert answers.suggested is not None
    hundredths = np.array([round(100 * weights.get(name, 1)) for name in annotators], np.intp)
    rows = np.flatnonzero(is_counted)
    rows = rows[hundredths[answers.annotator[rows]] < 100]
    numbering = Numbering(kind)
    value, suggested = (numbering.of(take(it, rows)) for it in (answers.values, answers.suggested))
    repeats = (value == suggested) & (value != NO_VALUE)
    rows = rows.compress(repeats)
    if not len(rows):
        return rows
    item, annotator, value = owners(answers.counts)[rows], answers.annotator[rows], value[repeats]
    _, group, sizes = np.unique(item * (value.max() + 1) + value, False, True, True)
    kept = 1 + np.bincount(group, hundredths[annotator]) // 100
    # Lots are drawn by the ids, so that each annotator keeps some answers, in any order of arrival.
    lots = _hashes(answers.items, item) ^ _hashes(annotators, annotator) << np.uint64(32)
    for _ in range(2):
        lots = (lots ^ lots >> np.uint64(32)) * _MIXER
    order = np.lexsort((lots, group))
    return np.sort(rows[order[positions(sizes) >= kept.repeat(sizes)]])


def _hashes(names: Sequence[str], places: Ints) -> np.typing.NDArray[np.uint64]:
    return numbers_for(DictionaryColumn(names, places).compact(), str.encode, zlib.crc32).astype(
        np.uint64
    )
