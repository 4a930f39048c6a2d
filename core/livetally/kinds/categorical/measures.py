"""Measures of `categorical` estimates against the truth."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from livetally.kinds.base import Outcome
from livetally.kinds.categorical import TIE_MARGIN, Categorical
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, f1


def measure(kind: Categorical, cases: Cases, results: WeightedAnswers) -> Figures:
    return accuracy_and_f1(kind, cases)


def accuracy_and_f1(
    kind: Categorical, cases: Cases, classes: Sequence[str] | None = None
) -> Figures:
    """Return the accuracy, and the mean F1 over `classes`, or else over all the true classes."""
    truths = [
        kind.certain(truth).estimate if kind.covers(truth) else truth for _, truth in cases.values()
    ]
    outcomes = [outcome for outcome, _ in cases.values()]
    pairs = Counter(zip((outcome.estimate for outcome in outcomes), truths, strict=True))
    said, true = Counter(outcome.estimate for outcome in outcomes), Counter(truths)
    scored = true if classes is None else classes
    return {
        "accuracy": fmean(map(_expected_accuracy, outcomes, truths)),
        "f1": fmean(f1(pairs[label, label], said[label] + true[label]) for label in scored),
    }


def _expected_accuracy(outcome: Outcome, truth: str) -> float:
    """Return 1 if the estimate is right, else 0; or 1/k if the truth is among k tied labels.

    So no method gains or loses by how it breaks ties.
    """
    leading = [outcome.estimate]
    if outcome.tie:
        # Calibration moves the estimate's own probability, so compare only the other labels.
        others = dict(outcome.probabilities or {})
        del others[outcome.estimate]
        best = max(others.values(), default=0.0)
        leading += [label for label, share in others.items() if share >= best - TIE_MARGIN]
    return (truth in leading) / len(leading)
