"""Measures of estimated objects against the truth."""

from livetally.kinds.measures import Cases, Figures, WeightedAnswers, pooled
from livetally.kinds.objects import ObjectKind


def measure(kind: ObjectKind, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return F1, precision and recall of the estimated objects.

    An object is right if it matches a true one of the same label with enough IoU.
    """
    found = drawn = real = 0
    for outcome, truth in cases.values():
        found += len(
            kind.overlaps(outcome.estimate, truth, kind.least_iou_to_count, outcome.spread)
        )
        drawn, real = drawn + len(outcome.estimate), real + len(truth)
    return pooled(found, drawn, real)
