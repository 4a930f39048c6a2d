"""Confidence calibration. A batch fits it, and it stays fixed until the next batch.

If errors have the correlation ρ, then n answers are worth n / (1 + ρ(n − 1)) independent ones. A
method that gives posteriors scales their log odds down to that many answers, which does not change
the estimate. ρ is 0.3 until a batch has measured it with `Method.correlation`. For single labels,
the option `correlation` fixes ρ, and turns off the check of early estimates against those made once
all the answers were in.

A *curve* then maps each confidence to a corrected one. It is given at the `KNOTS`, and is straight
between them.
"""

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints

KNOTS = np.array([0, 0.5, 0.7, 0.85, 0.95, 1])
"""The confidences at which a curve is given. It is straight between them."""

USUAL_CORRELATION = 0.3
_PRIOR_PAIRS, _PRIOR_CORRELATION = 20.0, 0.04
_PRIOR_ITEMS = 10  # how many items of known truth the uncorrected confidence is worth, at each knot
_OF_FEW_ANSWERS, _OF_NEWCOMERS, _MOST_UNSEEN_CORRELATION = 1.75, 1 / 6, 0.9
_HIDDEN_LOSS = 2.5  # scales losses up, since the early answers are part of the final label
_SLOPE = 0.01  # the least that a curve rises, so that it keeps the items in their order


class Calibration(msgspec.Struct, frozen=True):
    correlation: float = USUAL_CORRELATION  # of the errors in answers on one item
    curve: tuple[float, ...] | None = None  # the true confidence at each of the KNOTS
    audited: int = 0  # items
    # Pairs of a confidence in the settle rule, and the least that the audit shows will deliver it.
    thresholds: tuple[tuple[float, float], ...] = ()
    effects: tuple[tuple[str, float], ...] = ()  # of side and style on comparisons, by name
    content: "Content | None" = None  # if any item has features
    # For each annotator who copies: what an answer of theirs is worth if it repeats the suggestion.
    repeat_weights: dict[str, float] = {}
    weights_digest: str = ""  # stands for `repeat_weights` when those are stored apart

    @property
    def used_content(self) -> "Content | None":
        return None if self.content is None or self.content.why_unused else self.content

    def plain(self) -> "Calibration":
        """Return a copy that applies no correction curve to confidences.

        It keeps only the correlation of errors, and the model that predicts items from features.
        """
        return Calibration(self.correlation, content=self.content)

    def corrected(self, confidences: Floats, chance: Floats | float = 0.0) -> Floats:
        """Return calibrated confidences. The correction never lowers one to `chance` or below."""
        if self.curve is None:
            return confidences
        lowest = np.minimum(confidences, chance + _SLOPE * (confidences - chance))
        return np.maximum(np.interp(confidences, KNOTS, self.curve), lowest)


class Content(msgspec.Struct, frozen=True):
    """What a batch learned from the items' features, and how much that helped."""

    items: int  # that have features of the commonest length
    length: int
    other_lengths: int  # items whose features are ignored
    why_unused: str = ""
    explained: float = 0.0  # the share of the crowd's estimates' variance that features predict
    changed: int = 0  # estimates that differ from those of the answers alone
    predicted: int = 0  # items that have an estimate, but no answers
    contested: int = 0  # items whose features are firmly against their answers
    # The number of items of known value; and their mean similarity without features, and with.
    on_known: tuple[int, float, float] | None = None

    usual: tuple[float, ...] = ()  # this and the next are as in `content.priors.Prior`
    strength: tuple[float, ...] = ()
    weights: bytes = b""  # of the regression; the service stores them apart, as they are large
    most_contested: tuple[str, ...] = ()  # the least sure first
    digest: str = ""  # of the weights
    of_answers: Calibration = Calibration()  # applied before a prediction is combined with them
    of_predictions: Calibration = Calibration()  # for items with no answers


def design_effect(answers: Floats | Ints, correlation: float) -> Floats:
    """Return 1 + ρ(n − 1): the factor by which correlation ρ shrinks the worth of n answers."""
    return answers * correlation + (1.0 - correlation)


def independent_answers(answers: Floats, correlation: float) -> Floats:
    """Return the effective sample size of this many correlated answers."""
    return answers / design_effect(answers, correlation)


def observed_correlation(together: float, pairs: float) -> float:
    """Return the correlation of errors, shrunk towards 0.04 while there are few pairs.

    Over pairs of answers on the same item, `together` sums the products of the two errors, and
    `pairs` sums their squares.
    """
    return (together + _PRIOR_PAIRS * _PRIOR_CORRELATION) / (pairs + _PRIOR_PAIRS)


def unseen_correlation(answers_an_item: float, in_pairs: float, newness: float) -> float:
    """Return the least correlation of errors to assume, while annotators are too little known.

    An annotator is rated only by the others on the same items. So while items have few answers, two
    annotators who err together look like two good ones. The result is 1.75 / m + p + q / 6, at most
    0.9. For methods that give posterior probabilities, a batch uses it if it exceeds the measured
    correlation.

    The arguments describe a typical answer. `answers_an_item` (m) is how many answers its item has.
    `in_pairs` (p) is the chance that its item has under three, so that nobody can be outvoted.
    `newness` (q) is the share of its annotator's quality that still comes from the newcomers'
    prior.

    >>> round(unseen_correlation(3, 0.4, newness=0.6), 2), unseen_correlation(10, 0, newness=0)
    (0.9, 0.175)
    """
    unseen = _OF_FEW_ANSWERS / answers_an_item + in_pairs + _OF_NEWCOMERS * newness
    return min(unseen, _MOST_UNSEEN_CORRELATION)


def nearness_to_knots(confidences: Floats) -> Floats:
    """Return each confidence's interpolation weights on the curve's `KNOTS`, a row a knot.

    Each column is one confidence, and adds up to 1.
    """
    return np.array([np.interp(confidences, KNOTS, peak) for peak in np.eye(len(KNOTS))])


def curve_from_hindsight(items: Floats, losses: Floats) -> Floats:
    """Return a confidence curve, lowered wherever estimates from few answers were overconfident.

    An early label is an item's estimate from only a few of its answers. For each of the curve's
    points (`KNOTS`), `items` counts the early labels near that confidence. `losses` sums their
    confidence minus their probability once all the answers were in. The curve is never raised,
    since later answers may only repeat the crowd's mistake.
    """
    lowered = KNOTS - (_HIDDEN_LOSS * losses / (items + 2 * _PRIOR_ITEMS)).clip(0) * (KNOTS > 0.5)
    return _rising_by_lowering(lowered)


def curve_from_outcomes(items: Floats, losses: Floats) -> Floats:
    """Return a confidence curve, lowered to match how predictions from features turned out.

    For each of the `KNOTS`, `items` counts the predictions near that confidence, and `losses` sums
    their confidence less how right they were.
    """
    return _rising_by_lowering(KNOTS - (losses / (items + _PRIOR_ITEMS)).clip(0))


def curve_from_gold(curve: Floats, confidences: Floats, results: Floats) -> Floats:
    """Correct a calibration curve by gold items, each moving only the points near its confidence.

    `results` says how right each gold item's estimate was. People choose gold, often because it is
    hard, so it says nothing about items of other confidences.
    """
    nearest = nearness_to_knots(confidences).argmax(axis=0)
    misses = results - np.interp(confidences, KNOTS, curve)
    sums, counts = (np.bincount(nearest, it, len(KNOTS)) for it in (misses, None))
    return _rising_by_lowering(curve + sums / (counts + _PRIOR_ITEMS))


def curve_from_audit(curve: Floats, confidences: Floats, results: Floats) -> Floats:
    """Correct a confidence curve by how right the audited items' estimates were (`results`).

    The curve is piecewise linear. Each of its points moves by the gap between accuracy and
    confidence among the items near it, or by the whole audit's mean gap if few items are near.
    """
    nearness, misses = (
        nearness_to_knots(confidences),
        results - np.interp(confidences, KNOTS, curve),
    )
    overall = misses.sum() / (len(misses) + 2 * _PRIOR_ITEMS)
    moved = curve + (nearness @ misses + _PRIOR_ITEMS * overall) / (nearness.sum(1) + _PRIOR_ITEMS)
    rising = (np.maximum.accumulate(moved) + np.minimum.accumulate(moved[::-1])[::-1]) / 2
    return _rising_by_lowering(rising)


def _rising_by_lowering(curve: Floats) -> Floats:
    """Lower a curve's points just enough that it rises everywhere and stays within 0 to 1."""
    above_slope = (curve - _SLOPE * KNOTS).clip(0, 1 - _SLOPE)
    rising: Floats = np.minimum.accumulate(above_slope[::-1])[::-1] + _SLOPE * KNOTS
    return rising
