"""How a prediction from features acts as a prior on an item's answers, for each kind that can.

For labels, the prior gets the smallest weight that explains the answers almost as well as the best
weight does. The model learns from the crowd, and so shares some of its errors. To allow for that,
the published probabilities are three quarters the posterior, and one quarter what the answers say
alone. Where features are in fact independent of the crowd's errors, this makes confidence too low,
until an audit corrects it.
"""

from abc import ABC, abstractmethod
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, sigmoid, sum_by
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.classes import MAX_LISTED, LabelKind
from livetally.kinds.multilabel import Multilabel
from livetally.kinds.number import Number, closeness
from livetally.kinds.ordinal import Ordinal
from livetally.kinds.ordinal.methods import at_medians
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Conclusions, Step
from livetally.methods.block import Block

_SLOPES = np.concatenate([[0], np.geomspace(0.25, 16, 19)])
_RESPONSES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
_DOUBT = 1.0  # in log likelihood: the weakest slope that is this near to the best is taken
# The weight of the answers alone in what is published. The model learns from the crowd, and so
# may only repeat its errors.
_REDUNDANT = 0.25
# A label is contested if the prediction gives it under this share of the likeliest label's
# probability, and under twice this share of its usual one.
_FIRM = 0.2
_TINY = 1e-9


class Evidence(NamedTuple):
    """What some items' answers say without their features: a row for each item."""

    targets: Floats  # probabilities of the classes, or the estimate of a number
    # For a number, three columns: the estimate's variance as a multiple of one answer's; the
    # answers' mean squared distance from the estimate; and the method's `spread`.
    noise: Floats | None = None

    def of_rows(self, is_kept: Bools) -> "Evidence":
        return Evidence(self.targets[is_kept], None if self.noise is None else self.noise[is_kept])


class Prior(ABC):
    """Combines an item's prediction from features with its answers. Subclasses suit each kind.

    A *target* is what the regression predicts: class probabilities, or a number. `usual` is the
    mean target over the items, and `strength` says how far predictions are to be trusted.
    """

    rounds: ClassVar[int] = 3  # of fitting the model to its own posteriors, as EM does

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.usual = self.strength = np.zeros(0)

    @abstractmethod
    def evidence(self, block: Block[Any], step: Step[Any], found: Conclusions) -> Evidence: ...

    def no_evidence(self) -> Evidence:
        """Return an empty `Evidence` of the right shape, for when there are no items."""
        return Evidence(np.zeros((0, self.kind.class_count)))

    @abstractmethod
    def target_of(self, value: Any) -> Floats:
        """Return the regression's target for a gold item with this value."""

    @abstractmethod
    def learn_strength(self, evidence: Evidence, predictions: Floats) -> MapReduce[None]: ...

    @abstractmethod
    def combined(self, found: Conclusions, evidence: Evidence, predictions: Floats) -> Conclusions:
        """Combine the estimates `found` from answers with the items' predictions from features.

        An item whose row of `predictions` is NaN has no prediction.
        """

    @abstractmethod
    def alone(self, predictions: Floats) -> Conclusions:
        """Return estimates and confidences from predictions alone, for items with no answers."""

    @abstractmethod
    def contests(self, evidence: Evidence, predictions: Floats) -> Bools:
        """Mark the items whose prediction from features firmly contradicts their answers."""

    def posteriors(self, targets: Floats, predictions: Floats) -> Floats:
        raise NotImplementedError  # only a prior with several rounds needs it


class _OnLabels(Prior):
    kind: LabelKind[Any]

    def evidence(self, block: Block[Any], step: Step[Any], found: Conclusions) -> Evidence:
        assert found.table_of_probabilities
        return Evidence(found.table_of_probabilities(found.confidences))

    def target_of(self, value: Any) -> Floats:
        row: Floats = self.kind.indicator(self.kind.certain(value).estimate)[0]
        return row

    def learn_strength(self, evidence: Evidence, predictions: Floats) -> MapReduce[None]:
        """Fit `strength`, the weight that predictions from features get in the prior.

        It takes the smallest weight under which the answers are almost as likely as under the best.
        """
        scores = self._scores(predictions)
        own = [self._log_likelihood(evidence.targets, slope * scores) for slope in _SLOPES]
        self.strength = _SLOPES[_first_near_best((yield total(np.array(own))))]

    def combined(self, found: Conclusions, evidence: Evidence, predictions: Floats) -> Conclusions:
        posteriors = self.posteriors(evidence.targets, predictions)
        conclude = found.with_probabilities or self._conclusions
        return conclude((1 - _REDUNDANT) * posteriors + _REDUNDANT * evidence.targets)

    def alone(self, predictions: Floats) -> Conclusions:
        return self._conclusions(self.posteriors(self.usual, predictions))

    def posteriors(self, targets: Floats, predictions: Floats) -> Floats:
        return self._updated(targets, self.strength * np.nan_to_num(self._scores(predictions)))

    def _conclusions(self, probabilities: Floats) -> Conclusions:
        found: Conclusions = self.kind.conclusions(probabilities)  # type: ignore[attr-defined]
        return found

    @abstractmethod
    def _scores(self, predictions: Floats) -> Floats:
        """Turn predicted probabilities, which may lie outside 0 to 1, into changes of log odds."""

    @abstractmethod
    def _updated(self, probabilities: Floats, scores: Floats) -> Floats: ...

    @abstractmethod
    def _log_likelihood(self, targets: Floats, scores: Floats) -> Floats:
        """Return the log likelihood of the items' answers under the prior that `scores` give.

        The result has a single number, except for multilabel projects, where it has one for each
        label.
        """


class _OnOneLabel(_OnLabels):
    def contests(self, evidence: Evidence, predictions: Floats) -> Bools:
        alone, labels = self.posteriors(self.usual, predictions), evidence.targets.argmax(axis=1)
        left = alone[np.arange(len(labels)), labels]
        is_contested: Bools = left < _FIRM * np.minimum(alone.max(axis=1), 2 * self.usual[labels])
        return is_contested

    def _scores(self, predictions: Floats) -> Floats:
        scores: Floats = (predictions - self.usual) / np.sqrt(
            self.usual.clip(_TINY) / len(self.usual)
        )
        return scores

    def _updated(self, probabilities: Floats, scores: Floats) -> Floats:
        odds = probabilities * np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(-50))
        updated: Floats = odds / odds.sum(axis=-1, keepdims=True)
        return updated

    def _log_likelihood(self, targets: Floats, scores: Floats) -> Floats:
        gains = self._updated(self.usual, scores) / self.usual.clip(_TINY)
        return np.array([np.log((gains * targets).sum(axis=1).clip(_TINY)).sum()])


class _OnRating(_OnOneLabel):
    """Uses an item's rating as predicted from its features as a prior, in `ordinal` projects.

    The regression predicts one number, the item's position on the scale. Linear discriminant
    analysis turns that into a prior over the ratings, and the estimate is the posterior's median.
    `strength` holds two fitted numbers: a multiplier for the prior's log odds, and how far the
    prediction moves for each step of the true rating.
    """

    kind: Ordinal

    def learn_strength(self, evidence: Evidence, predictions: Floats) -> MapReduce[None]:
        tried = np.array([*product(4 * _SLOPES, _RESPONSES)])
        own = [self._log_likelihood(evidence.targets, self._tilts(predictions, it)) for it in tried]
        self.strength = tried[_first_near_best((yield total(np.array(own))))[0]]

    def posteriors(self, targets: Floats, predictions: Floats) -> Floats:
        return self._updated(targets, np.nan_to_num(self._tilts(predictions, self.strength)))

    def _tilts(self, predictions: Floats, strength: Floats) -> Floats:
        steps = self.kind.place - self.usual @ self.kind.place
        predicted, (slope, response) = ((predictions - self.usual) @ steps)[..., None], strength
        tilts: Floats = steps * (predicted - response * steps / 2) / (self.usual @ steps**2 + _TINY)
        return tilts * float(slope)

    def _conclusions(self, probabilities: Floats) -> Conclusions:
        return at_medians(self.kind, probabilities, probabilities)


class _OnLabelSet(_OnLabels):
    def contests(self, evidence: Evidence, predictions: Floats) -> Bools:
        alone, is_given = self.posteriors(self.usual, predictions), evidence.targets >= 0.5
        left, usual = (np.where(is_given, it, 1 - it) for it in (alone, self.usual))
        is_contested: Bools = np.any(left < _FIRM * np.minimum(1 - left, 2 * usual), axis=1)
        return is_contested

    def _scores(self, predictions: Floats) -> Floats:
        scores: Floats = (predictions - self.usual) / (self.usual * (1 - self.usual)).clip(0.01)
        return scores

    def _updated(self, probabilities: Floats, scores: Floats) -> Floats:
        sure = probabilities.clip(_TINY, 1 - _TINY)
        return sigmoid(np.log(sure / (1 - sure)) + scores)

    def _log_likelihood(self, targets: Floats, scores: Floats) -> Floats:
        prior, usual = self._updated(self.usual, scores), self.usual.clip(_TINY, 1 - _TINY)
        gains = prior * targets / usual + (1 - prior) * (1 - targets) / (1 - usual)
        sums: Floats = np.log(gains.clip(_TINY)).sum(axis=0)
        return sums


class _OnNumber(Prior):
    """The prior for `number` projects: a normal distribution around the prediction from features.

    An estimate moves towards its prediction, and moves further if its answers are noisy compared
    with the prediction. If every item has only one answer, their noise is unknown, and no estimate
    moves. `strength` holds the variance of one answer, that of a prediction's error, and the spread
    of the project's numbers.
    """

    rounds = 1

    def evidence(self, block: Block[Any], step: Step[Any], found: Conclusions) -> Evidence:
        estimates, count = np.array(found.estimates, float), block.item_count
        weights = np.ones(len(block.item)) if step.weights is None else step.weights
        shares = weights / sum_by(block.item, weights, count)[block.item]
        # A slip of the keyboard must not pass for the usual scatter.
        misses = np.abs(block.values.entries - estimates[block.item]).clip(0, 3 * found.spread)
        noise = [sum_by(block.item, it, count) for it in (shares**2, shares * misses**2)]
        return Evidence(estimates[:, None], np.column_stack([*noise, np.full(count, found.spread)]))

    def no_evidence(self) -> Evidence:
        return Evidence(np.zeros((0, 1)), np.zeros((0, 3)))

    def target_of(self, value: Any) -> Floats:
        return np.array([value], float)

    def learn_strength(self, evidence: Evidence, predictions: Floats) -> MapReduce[None]:
        assert evidence.noise is not None
        count, squares, (variances, scatter, spreads) = yield total(
            (len(predictions), ((evidence.targets - predictions) ** 2).sum(), evidence.noise.sum(0))
        )
        of_answer = scatter / (count - variances) if count - variances > 1 else 0
        of_prediction = max(squares - of_answer * variances, squares / 10) / count
        self.strength = np.array([of_answer, of_prediction, spreads / count])

    def combined(self, found: Conclusions, evidence: Evidence, predictions: Floats) -> Conclusions:
        assert evidence.noise is not None
        estimates, (of_answer, of_prediction, _) = evidence.targets[:, 0], self.strength
        gaps, own = predictions[:, 0] - estimates, of_answer * evidence.noise[:, 0]
        # As with Student's t, a prediction that is far from the answers is trusted less.
        pulls = np.nan_to_num(own / (own + (7 * of_prediction + gaps**2) / 8 + 1e-300))
        return found._replace(
            estimates=(estimates + pulls * np.nan_to_num(gaps)).tolist(),
            confidences=1 - (1 - found.confidences) * np.sqrt(1 - (1 - _REDUNDANT) * pulls),
        )

    def alone(self, predictions: Floats) -> Conclusions:
        _, of_prediction, spread = self.strength.tolist()
        usual_miss = np.full(len(predictions), np.sqrt(2 / np.pi * of_prediction))
        ties = np.zeros(len(predictions), bool)
        return Conclusions(predictions[:, 0].tolist(), closeness(usual_miss, spread), ties, spread)

    def contests(self, evidence: Evidence, predictions: Floats) -> Bools:
        assert evidence.noise is not None
        variances = self.strength[0] * evidence.noise[:, 0] + self.strength[1]
        is_contested: Bools = (predictions - evidence.targets)[:, 0] ** 2 > 9 * variances
        return is_contested


def _first_near_best(log_likelihoods: Floats) -> Ints:
    """Return, for each column, the first row whose log likelihood is within 1 of the best."""
    rows: Ints = (log_likelihoods >= log_likelihoods.max(axis=0) - _DOUBT).argmax(axis=0)
    return rows


_PRIORS: dict[type, type[Prior]] = {
    Ordinal: _OnRating,
    Categorical: _OnOneLabel,
    Multilabel: _OnLabelSet,
    Number: _OnNumber,
}


def prior_for(kind: Kind[Any]) -> Prior:
    return next(prior for own, prior in _PRIORS.items() if isinstance(kind, own))(kind)


def why_unsuited(kind: Kind[Any]) -> str:
    """Return why a project of this kind cannot learn from features, or "" if it can."""
    if isinstance(kind, LabelKind) and not kind.fewest_classes <= len(kind.classes) <= MAX_LISTED:
        return f"they need {kind.fewest_classes} to {MAX_LISTED} classes"
    return ""
