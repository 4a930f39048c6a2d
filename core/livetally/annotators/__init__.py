"""Each annotator's flag, gold accuracy, confusion matrix and quality interval, from a batch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from livetally.annotators.agreement import agreements, unit_of
from livetally.annotators.confusion import Confusion
from livetally.annotators.flags import find_flags
from livetally.arrays import Floats
from livetally.kinds.base import Kind
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Step
from livetally.methods.block import Block

__all__ = ["Confusion", "CrowdReview", "Review", "annotator_row", "review"]

_Z = 1.96  # for a 95% interval


class Review(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """One annotator's flag, accuracy on gold and ban."""

    flag: str = ""
    reason: str = ""
    gold_n: int = 0
    gold_accuracy: float | None = None
    banned: bool = False


class CrowdReview(NamedTuple):
    """What a batch found out about the annotators of one part."""

    reviews: dict[int, Review]  # by annotator, for those with a flag or answers on gold
    agreement: float | None  # the mean over the project's checkable answers


def review(
    kind: Kind[Any],
    block: Block[Any],
    estimates: Sequence[Any],
    qualities: Floats,
    step: Step[Any],
) -> MapReduce[CrowdReview]:
    """Flag annotators, and score them on gold. `estimates` has an entry for each of the items."""
    is_checkable = block.checkable[block.item]
    checked, gold_items = yield total((np.count_nonzero(is_checkable), len(block.known)))
    if not checked:
        return CrowdReview({}, None)
    agreed = agreements(kind, block, qualities, step)
    flags = yield from find_flags(kind, block, estimates, qualities, agreed, unit_of(step))
    reviews = {row: Review(*flag) for row, flag in flags.items()}
    if gold_items:
        scores = _gold_scores(kind, block, unit_of(step))
        counts, sums = yield from block.sums_by_annotator(block.is_gold[block.item], scores)
        for row in np.flatnonzero(counts).tolist():
            flag, reason = flags.get(row, ("", ""))
            reviews[row] = Review(flag, reason, int(counts[row]), float(sums[row] / counts[row]))
    return CrowdReview(reviews, float((yield total(agreed[is_checkable].sum())) / checked))


def _gold_scores(kind: Kind[Any], block: Block[Any], unit: float) -> Floats:
    """Return each answer's similarity to its item's gold, or 0 if there is none."""
    scores = np.zeros(len(block.item))
    for row in () if block.gold is None else block.gold.rows.tolist():
        known = replace(kind.certain(block.known[int(block.item[row])]), spread=unit)
        scores[row] = 1 - kind.distance(kind.certain(block.packed[row]), known)
    return scores


def annotator_row(
    name: str, quality: float, checked: float, n: int, found: Review
) -> dict[str, Any]:
    """Build an annotator's state. `low` and `high` are the Wilson interval of the quality."""
    answers = checked + PRIOR_ANSWERS
    shrinkage = _Z**2 / answers
    centre = (quality + shrinkage / 2) / (1 + shrinkage)
    half_width = (
        _Z
        * math.sqrt((max(quality * (1 - quality), 0) + shrinkage / 4) / answers)
        / (1 + shrinkage)
    )
    return {
        "annotator": name,
        "quality": quality,
        "n": n,
        "low": max(centre - half_width, 0.0),
        "high": min(centre + half_width, 1.0),
        "flag": found.flag or None,
        "reason": found.reason or None,
        "gold_n": found.gold_n,
        "gold_accuracy": found.gold_accuracy,
    }
