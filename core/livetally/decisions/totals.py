"""Means over a project, from every item's prediction and an audit's true values.

This is prediction-powered inference, as in PPI++ (Angelopoulos, Duchi and Zrnic, 2023). A total is
the mean of every item's prediction, plus the mean error that the audit finds in the predictions.
Better predictions give a narrower interval, and bad ones do no harm.
"""

import math
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats

# Of the 5% of intervals that may miss, most goes to the look at a finished audit. The rest covers
# all the looks on the way there together.
_MISSES_AT_THE_END, _MISSES_ON_THE_WAY = 0.045, 0.005
_TIGHTEST_AT = 8.0  # tunes the confidence sequence for audits of about a hundred items
_MOST_WEIGHT = 2.0  # of predictions, which calibration can leave too timid


class Sample(NamedTuple):
    """The data from which one mean, such as accuracy, is estimated for one group of items.

    It has the mean prediction over all the items, and the audited items' predictions and truths.
    """

    items: float
    predicted_mean: float  # over all of them
    predictions: Floats  # for the audited ones, made without their true values
    truths: Floats
    weights: Floats  # how surely each audited item belongs to the group


class Mean(NamedTuple):
    """An estimated mean, with its standard error and the number of audited items behind it."""

    value: float
    error: float  # standard; it is infinite if the audit has under two items here
    n: float  # audited items

    def less(self, other: "Mean") -> "Mean":
        """Return the difference of two groups' means. The groups share no item."""
        return Mean(self.value - other.value, math.hypot(self.error, other.error), self.n + other.n)

    def half_width(self, *, is_final: bool) -> float:
        """Return half the width of the 95% interval.

        The 5% chance of missing the true value is split in two. A finished audit (`is_final`) gets
        Student's t interval, at 4.5%. An unfinished one gets Robbins's normal-mixture confidence
        sequence, at 0.5%, which stays valid however often the user checks it during the audit.
        """
        from scipy.special import stdtrit

        if math.isinf(self.error):
            return math.inf
        degrees = max(self.n - 2, 1)
        factor = float(stdtrit(degrees, 1 - _MISSES_AT_THE_END / 2))
        if not is_final:
            growth = 1 + self.n / _TIGHTEST_AT
            sequence = (1 + _TIGHTEST_AT / self.n) * math.log(growth / _MISSES_ON_THE_WAY**2)
            factor *= math.sqrt(sequence) / float(stdtrit(math.inf, 1 - _MISSES_AT_THE_END / 2))
        return factor * self.error


def weight_of_predictions(sample: Sample) -> float:
    """Return how much to weigh predictions: the slope of truth on prediction, within 0 to 2.

    That weight leaves the least variance in the corrected mean.
    """
    if sample.weights.sum() < 2:
        return 1.0
    predictions = sample.predictions - np.average(sample.predictions, weights=sample.weights)
    variation = sample.weights @ predictions**2
    slope = sample.weights @ (predictions * sample.truths) / variation if variation > 1e-12 else 1
    return float(np.clip(slope, 0, _MOST_WEIGHT))


def mean_of(sample: Sample, weight: float, unit: float, *, is_of_truths: bool) -> Mean:
    """Estimate a mean as `weight` times the mean prediction, plus the audit's mean residual.

    The variance includes one imaginary residual of size `unit`, so that an audit with no errors
    still gives an interval of some width. `is_of_truths` is true for a mean of the true values,
    such as a class's share, whose standard error falls to 0 once every item is audited.
    """
    weights, count = sample.weights, float(sample.weights.sum())
    if count < 2:
        return Mean(sample.predicted_mean, math.inf, count)
    residuals = sample.truths - weight * sample.predictions
    correction = float(weights @ residuals / count)
    variance = (weights @ (residuals - correction) ** 2 + unit**2) / (count - 1)
    unaudited = max(1 - count / sample.items, 0)
    # Accuracy matters on the unaudited items, and if those are few, they vary by chance too.
    error = math.sqrt(variance / count * (unaudited if is_of_truths else 1 / max(unaudited, 0.5)))
    return Mean(weight * sample.predicted_mean + correction, error, count)


def audit_for_width(mean: Mean, width: float, audited: int, items: int, is_of_truths: bool) -> int:
    """Return about how many more items to audit, for the final 95% interval to be this wide."""
    times_too_wide = 2 * mean.half_width(is_final=True) / width
    if times_too_wide <= 1:
        return 0
    if is_of_truths:  # the variance is in proportion to 1 / audited - 1 / items
        needed = 1 / ((1 / audited - 1 / items) / times_too_wide**2 + 1 / items)
    else:
        needed = audited * times_too_wide**2
    return math.ceil(min(needed, items)) - audited
