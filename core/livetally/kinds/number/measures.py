"""Measures of `number` and `vector` estimates against the truth."""

import numpy as np

from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over
from livetally.kinds.number import Numeric

LOWER_IS_BETTER = ("error",)


def measure(kind: Numeric, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean absolute error."""
    return {"error": mean_over(lambda a, b: np.abs(np.subtract(a, b)).mean(), cases)}
