"""Each annotator's flag, gold accuracy, confusion matrix and quality interval, from a batch."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from livetally.annotators.agreement import agreements, unit_of
from livetally.annotators.confusion import Confusion, confusions
from livetally.annotators.flags import find_flags
from livetally.arrays import Floats
from livetally.kinds.base import Kind
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS
from livetally.methods.base import Step
from livetally.methods.block import Block

__all__ = ["Confusion", "Findings", "Review", "annotator_row", "review"]

_Z = 1.96  # for a 95% interval


class Review(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """One annotator's flag, accuracy on gold and ban."""

    flag: str = ""
    reason: str = ""
    gold_n: int = 0
    gold_accuracy: float | None = None
    banned: bool = False


class Findings(NamedTuple):
    """The result of `review`. The lists are indexed by annotator."""

    reviews: list[Review]
    confusions: list[Confusion]
    agreement: float | None  # the mean over the checkable answers


def review(
    kind: Kind[Any],
    block: Block[Any],
    estimates: Sequence[Any],
    qualities: Floats,
    step: Step[Any],
) -> Findings:
    """Flag annotators, score them on gold and count their confusions.

    `estimates` has one entry for each of the block's items.
    """
    everyone = range(block.annotator_count)
    if not block.checkable.any():
        return Findings([Review() for _ in everyone], [{} for _ in everyone], None)
    agreed = agreements(kind, block, qualities, step)
    flags = find_flags(kind, block, estimates, qualities, agreed, unit_of(step))
    gold_scores: dict[int, list[float]] = {}
    for row in () if block.gold is None else block.gold.rows.tolist():
        known = replace(kind.certain(block.known[int(block.item[row])]), spread=unit_of(step))
        miss = kind.distance(kind.certain(block.packed[row]), known)
        gold_scores.setdefault(int(block.annotator[row]), []).append(1 - miss)

    def of(annotator: int) -> Review:
        (flag, reason), own = flags.get(annotator, ("", "")), gold_scores.get(annotator, ())
        return Review(flag, reason, len(own), fmean(own) if own else None)

    matrices = confusions(kind, block, estimates)
    mean = float(np.mean(agreed[block.checkable[block.item]]))
    return Findings([*map(of, everyone)], [matrices.get(row, {}) for row in everyone], mean)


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
