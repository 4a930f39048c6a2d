"""Measures of `keypoints` estimates against the truth."""

import numpy as np

from livetally.kinds.keypoints import Keypoints
from livetally.kinds.keypoints.landmarks import as_array
from livetally.kinds.measures import Cases, Figures, WeightedAnswers

LOWER_IS_BETTER = ("error",)


def measure(kind: Keypoints, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean distance from the true points, and the accuracy on which are visible.

    `error` covers only the landmarks that both the estimate and the truth have.
    """
    ours = as_array(point for outcome, _ in cases.values() for point in outcome.estimate)
    theirs = as_array(point for _, truth in cases.values() for point in truth)
    apart = np.hypot(*(ours - theirs).T)
    return {
        "error": 0.0 if np.isnan(apart).all() else float(np.nanmean(apart)),
        "visibility": float((np.isnan(ours) == np.isnan(theirs)).mean()),
    }
