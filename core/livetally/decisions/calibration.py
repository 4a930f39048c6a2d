"""Confidence calibration. A batch fits it, and it stays fixed until the next batch."""

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints

KNOTS = np.array([0, 0.5, 0.7, 0.85, 0.95, 1])
USUAL_CORRELATION = 0.3
_PRIOR_PAIRS, _PRIOR_CORRELATION = 20.0, 0.04
_PRIOR_ITEMS = 10  # how many gold items the uncorrected confidence is worth, at each knot


class Calibration(msgspec.Struct, frozen=True):
    correlation: float = USUAL_CORRELATION  # of the errors in answers on one item
    curve: tuple[float, ...] | None = None  # the true confidence at each knot, as gold shows it

    def corrected(self, confidences: Floats) -> Floats:
        """Map confidences through the calibration curve, if there is one."""
        return confidences if self.curve is None else np.interp(confidences, KNOTS, self.curve)


def design_effect(answers: Floats | Ints, correlation: float) -> Floats:
    """Return how many of so many correlated answers it takes to match one independent answer."""
    return answers * correlation + (1.0 - correlation)


def independent_answers(answers: Floats, correlation: float) -> Floats:
    """Return the effective sample size of this many correlated answers."""
    return answers / design_effect(answers, correlation)


def observed_correlation(together: float, pairs: float) -> float:
    """Return the correlation of errors, from sums of their products and squares over pairs."""
    return (together + _PRIOR_PAIRS * _PRIOR_CORRELATION) / (pairs + _PRIOR_PAIRS)


def fit_curve(confidences: Floats, results: Floats) -> tuple[float, ...]:
    """Fit a monotone calibration curve, moving each knot by the mean residual near it."""
    nearness = np.array([np.interp(confidences, KNOTS, peak) for peak in np.eye(len(KNOTS))])
    misses = results - confidences
    overall = misses.sum() / (len(misses) + 2 * _PRIOR_ITEMS)
    moved = KNOTS + (nearness @ misses + _PRIOR_ITEMS * overall) / (nearness.sum(1) + _PRIOR_ITEMS)
    rising = (np.maximum.accumulate(moved) + np.minimum.accumulate(moved[::-1])[::-1]) / 2
    # A trace of the original slope keeps the items in their order where the curve is flat.
    return tuple((0.99 * rising.clip(0, 1) + 0.01 * KNOTS).tolist())
