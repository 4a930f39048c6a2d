"""Measures of `binary` estimates against the truth."""

from livetally.kinds.binary import Binary
from livetally.kinds.categorical.measures import accuracy_and_f1
from livetally.kinds.measures import Cases, Figures, WeightedAnswers


def measure(kind: Binary, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the accuracy, and the F1 of the positive class."""
    return accuracy_and_f1(kind, cases, kind.ranked[:1])
