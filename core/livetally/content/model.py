"""Fits the model that predicts items from their features, and applies it in batch and live."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Bools, Floats
from livetally.content import ridge
from livetally.content.priors import Evidence, Prior, prior_for, why_unsuited
from livetally.decisions.calibration import Content
from livetally.kinds.base import Kind
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Conclusions, Step
from livetally.methods.block import Block
from livetally.records.features import STORED_AS, as_matrix, length_of

FEWEST_ITEMS = 20  # with both answers and features

_ENOUGH_ITEMS, _ENOUGH_A_FEATURE = 20_000, 40  # a sample of the larger of these is fitted
_CONVINCING = 2.0  # standard errors by which predictions must beat the mean


class Predictor:
    """Predicts items from their features, with the model that a batch fitted (`Content`)."""

    def __init__(self, content: Content, kind: Kind[Any]) -> None:
        self._content, self.prior = content, prior_for(kind)
        self.prior.usual, self.prior.strength = np.array(content.usual), np.array(content.strength)
        self._weights = np.frombuffer(content.weights).reshape(ridge.FOLDS, content.length + 1, -1)

    def predict(self, ids: Sequence[str], features: Mapping[str, bytes]) -> tuple[Floats, Bools]:
        """Return a row of predictions for each item, and a mask of the items that have one.

        An item with no features, or the wrong number of them, gets a row of NaN.
        """
        has_any = _have_features(ids, features, self._content.length)
        known = [*compress(ids, has_any.tolist())]
        predictions = np.full((len(ids), self._weights.shape[2]), np.nan)
        packed = [features[it] for it in known]
        predictions[has_any] = ridge.predict_held_out(self._weights, packed, ridge.folds_of(known))
        return predictions, has_any


def fit_content(
    kind: Kind[Any],
    block: Block[Any],
    step: Step[Any],
    found: Conclusions,
    features: Mapping[str, bytes],
) -> MapReduce[Content | None]:
    """Fit a model that predicts, from items' features, the conclusions `found` from answers.

    Returns None if no item has features. If they cannot be used, the result's `why_unused` says
    why.
    """
    lengths: Counter[int] = yield total(Counter(map(length_of, features.values())))
    if not lengths:
        return None
    length = max(lengths, key=lambda it: (lengths[it], it))
    content = Content(lengths[length], length, lengths.total() - lengths[length])
    if why_unused := why_unsuited(kind):
        return replace(content, why_unused=why_unused)
    prior = prior_for(kind)
    is_used = _have_features(block.ids, features, length)
    if (count := (yield total(int(is_used.sum())))) < FEWEST_ITEMS:
        return replace(content, why_unused=f"under {FEWEST_ITEMS} of those items have answers")

    share = max(_ENOUGH_ITEMS, _ENOUGH_A_FEATURE * length) / count
    is_used &= (block.hashes < 2**32 * share) | block.is_gold
    ids = [*compress(block.ids, is_used.tolist())]
    evidence = prior.evidence(block, step, found) if block.item_count else prior.no_evidence()
    evidence = evidence.of_rows(is_used)
    for row, at in enumerate(np.flatnonzero(is_used).tolist() if block.known else ()):
        if at in block.known:
            evidence.targets[row] = prior.target_of(block.known[at])
    count, sums = yield total((len(ids), evidence.targets.sum(axis=0)))
    prior.usual = sums / count
    regression = yield from ridge.prepare(
        as_matrix([features[it] for it in ids], length),
        ridge.folds_of(ids),
        evidence.targets - prior.usual,
    )
    return (yield from _fitted(content, prior, regression, evidence))


def _fitted(
    content: Content, prior: Prior, regression: ridge.Ridge, evidence: Evidence
) -> MapReduce[Content]:
    """Fit the regression and the prior's strength by EM, and return `content` with the results.

    The prior's strength is how far predictions are trusted. Items are split into cross-validation
    folds, and each fold's coefficients are fitted only to the other folds' answers. The ridge
    penalty, the mean target and the strength are shared by all folds.
    """
    own = np.arange(len(regression.folds)), regression.folds
    targets, leverage = evidence.targets[:, None], regression.leverage
    for number in range(prior.rounds):
        coefficients = yield from regression.fit(targets)
        predictions = regression.predict(coefficients)
        if not number:
            explained = yield from _explained(evidence.targets, predictions[own], prior.usual)
            if explained is None:
                return replace(content, why_unused="they do not predict the crowd's estimates")
        yield from prior.learn_strength(evidence, predictions[own])
        if number < prior.rounds - 1:
            without_own = (predictions - leverage * targets) / (1 - leverage)
            targets = prior.posteriors(evidence.targets[:, None], without_own)
    weights = regression.for_raw_features(coefficients).tobytes()
    return replace(
        content,
        explained=explained or 0.0,
        usual=(*prior.usual.tolist(),),
        strength=(*prior.strength.tolist(),),
        weights=weights,
        digest=hashlib.sha256(weights).hexdigest()[:16],
    )


def _explained(targets: Floats, predictions: Floats, usual: Floats) -> MapReduce[float | None]:
    """Return the share of the targets' variance that is predicted, or None if it may be chance."""
    by_mean = ((targets - usual) ** 2).sum(axis=1)
    gains = by_mean - ((targets - predictions) ** 2).sum(axis=1)
    count, variance, gain, squares = yield total(
        (len(gains), by_mean.sum(), gains.sum(), (gains**2).sum())
    )
    error = np.sqrt(max(squares - gain**2 / count, 0))
    return float(gain / variance) if gain > max(_CONVINCING * error, 1e-6 * variance) else None


def _have_features(ids: Sequence[str], features: Mapping[str, bytes], length: int) -> Bools:
    sizes = np.fromiter(map(len, map(features.get, ids, repeat(b""))), np.intp, len(ids))
    has_length: Bools = sizes == length * STORED_AS.itemsize
    return has_length
