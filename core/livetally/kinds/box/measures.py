"""Measures of `box` estimates against the truth."""

import numpy as np

from livetally.kinds.box import Box
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over

LOWER_IS_BETTER = ("error",)


def measure(kind: Box, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean IoU, and the mean `error`: a box's largest error on any coordinate.

    That is the measure of error in Bernaschina (2014).
    """
    largest = mean_over(lambda a, b: np.abs(np.subtract(a, b)).max(), cases)
    return {"iou": mean_over(kind.similarity, cases), "error": largest}
