"""Measures of `mask` estimates against the truth."""

from collections import defaultdict

import numpy as np

from livetally.arrays import Floats, integer_weights, sum_by
from livetally.kinds.mask import Mask
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over

FALSE_POSITIVE_RATE = 0.01


def measure(kind: Mask, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean IoU, and the pixels' true positive rate at a false positive rate of 1%."""
    answers = defaultdict(list)
    for row in results.answer_rows():
        answers[row["item"]].append(row)
    # The truth joins each item as a last answer with no weight, so that it cuts the segments too.
    rows = [
        row
        for item, case in cases.items()
        for row in (*answers[item], {"value": case.truth, "weight": 0.0})
    ]
    counts = np.array([len(answers[item]) + 1 for item in cases])
    runs = kind.column([row["value"] for row in rows], counts).runs
    weights = np.array([row["weight"] for row in rows])
    vote = runs.vote(integer_weights(weights, counts) * (weights > 0))
    inside = runs.vote((weights == 0) * 1.0).support > 0
    shares = vote.support / vote.totals[runs.segment_item]
    false_rates, true_rates = roc(shares, runs.sizes * inside * 1.0, runs.sizes * ~inside * 1.0)
    return {
        "iou": mean_over(kind.similarity, cases),
        "tp_at_1pct_fp": float(np.interp(FALSE_POSITIVE_RATE, false_rates, true_rates)),
    }


def roc(scores: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Return the false and true positive rates at every threshold, from the highest down."""
    levels, level = np.unique(-scores.round(12), return_inverse=True)
    false, true = (
        np.append(0, sum_by(level, amounts, len(levels)).cumsum() / (amounts.sum() or 1))
        for amounts in (negatives, positives)
    )
    return false, true
