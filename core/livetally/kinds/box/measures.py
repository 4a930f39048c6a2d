"""Measures of `box` estimates against the truth."""

import numpy as np

from livetally.kinds.box import Box
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over

LOWER_IS_BETTER = ("error",)


def measure(kind: Box, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean IoU, and Bernaschina's (2014) error: the largest on any coordinate."""
    largest = mean_over(lambda a, b: np.abs(np.subtract(a, b)).max(), cases)
    return {"iou": mean_over(kind.similarity, cases), "error": largest}
