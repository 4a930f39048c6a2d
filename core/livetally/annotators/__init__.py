"""Each annotator's flag, gold accuracy, confusion matrix and quality interval, from a batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from livetally.annotators.agreement import agreements, unit_of
from livetally.annotators.confusion import Confusion
from livetally.annotators.copying import Copying
from livetally.annotators.flags import find_flags
from livetally.arrays import Bools, Floats
from livetally.decisions.audits import wilson_interval
from livetally.kinds.base import Kind
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Method, Step
from livetally.methods.block import Block

__all__ = ["Confusion", "CrowdReview", "Review", "annotator_row", "review"]


class Review(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """One annotator's flag, whether they are banned, and their accuracy on gold and on audits."""

    flag: str = ""
    reason: str = ""
    gold_n: int = 0
    gold_accuracy: float | None = None
    banned: bool = False
    audit_n: int = 0
    audit_accuracy: float | None = None
    traits: dict[str, float] | None = None  # those that the kind names


class CrowdReview(NamedTuple):
    """A batch's review of each annotator of some items, and the project's mean agreement."""

    reviews: dict[int, Review]  # by annotator, for those of whom there is anything to say
    agreement: float | None  # the mean over the project's checkable answers


def review(
    method: Method[Any, Any],
    block: Block[Any],
    estimates: Sequence[Any],
    qualities: Floats,
    step: Step[Any],
    is_audited: Bools,
    with_copies: Block[Any],
    copying: Copying | None,
) -> MapReduce[CrowdReview]:
    """Flag suspect annotators, measure their habits, and score them on gold.

    `block` holds some items' answers. `estimates` and `is_audited` have an entry for each item.
    `with_copies` is `block` plus the answers that were set aside as copies of a suggestion, which
    are scored on gold too.
    """
    kind, is_checkable = method.kind, block.checkable[block.item]
    checked, gold_items = yield total((np.count_nonzero(is_checkable), len(block.known)))
    copiers = (
        {row: Review("copying", it) for row, it in copying.reasons().items()} if copying else {}
    )
    if not checked:
        return CrowdReview(copiers, None)
    agreed = agreements(kind, block, qualities, step)
    flags = yield from find_flags(kind, block, estimates, qualities, agreed, unit_of(step))
    reviews = {row: Review(*flag) for row, flag in flags.items()} | copiers
    for name, column in (yield from method.traits(block, step)).items():
        for row in np.flatnonzero(np.isfinite(column)).tolist():
            found = reviews.get(row, Review())
            reviews[row] = replace(
                found, traits={**(found.traits or {}), name: round(float(column[row]), 6)}
            )
    if gold_items:
        scores = _gold_scores(kind, with_copies, unit_of(step))
        in_audit = is_audited[with_copies.item]
        sums = yield from with_copies.sums_by_annotator(
            block.is_gold[with_copies.item], scores, in_audit, scores * in_audit
        )
        for row in np.flatnonzero(sums[0]).tolist():
            count, score, audit_count, audit_score = sums[:, row].tolist()
            reviews[row] = replace(
                reviews.get(row, Review()),
                gold_n=int(count),
                gold_accuracy=score / count,
                audit_n=int(audit_count),
                audit_accuracy=audit_score / audit_count if audit_count else None,
            )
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
    """Build the dict that users see for one annotator: quality, flag, and accuracy on gold.

    `quality_low` and `quality_high` bound how well the annotator agrees with the estimates, which
    may be wrong. Only `audit_low` and `audit_high` bound their true accuracy.
    """
    quality_low, quality_high = wilson_interval(quality, checked + PRIOR_ANSWERS)
    audit_low = audit_high = None
    if found.audit_accuracy is not None:
        audit_low, audit_high = wilson_interval(found.audit_accuracy, found.audit_n)
    return {
        "annotator": name,
        "quality": quality,
        "n": n,
        "quality_low": quality_low,
        "quality_high": quality_high,
        "flag": found.flag or None,
        "reason": found.reason or None,
        "gold_n": found.gold_n,
        "gold_accuracy": found.gold_accuracy,
        "audit_n": found.audit_n,
        "audit_accuracy": found.audit_accuracy,
        "audit_low": audit_low,
        "audit_high": audit_high,
    } | (found.traits or {})
