"""Measures of `ordinal` estimates against the truth."""

from livetally.errors import InputError
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over
from livetally.kinds.ordinal import Ordinal
from livetally.kinds.values import parse_number

LOWER_IS_BETTER = ("error",)


def measure(kind: Ordinal, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean absolute error, and the accuracy.

    If the classes are not numbers, neighbouring classes count as 1 apart.
    """
    try:
        positions = [*map(parse_number, kind.classes)]
    except InputError:
        positions = [*map(float, range(len(kind.classes)))]
    position_of = dict(zip(kind.classes, positions, strict=True))

    def apart(estimate: str, truth: str) -> float:
        known = kind.covers(truth)  # a number may be true that no one gave
        true = position_of[kind.certain(truth).estimate] if known else parse_number(truth)
        return abs(position_of[estimate] - true)

    return {
        "error": mean_over(apart, cases),
        "accuracy": mean_over(lambda *labels: apart(*labels) == 0, cases),
    }
