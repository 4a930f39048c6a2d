"""Ridge regression from sums, with a model for each fold of the items.

An item is predicted only by its own fold's model, which was fitted to the other folds. So no item
vouches for itself, in the batch or live.
"""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.records.features import as_matrix

FOLDS = 8

_PENALTIES = 10 ** np.arange(-3, 3.1, 0.25)  # as multiples of the number of features
_INTERCEPT = 1e4  # a column this large is in effect not penalised
_ITEMS_AT_ONCE = 2000


def folds_of(ids: Sequence[str]) -> Ints:
    """Return each item's cross-validation fold, from the CRC-32 of its id.

    The hash's low bits are dropped, since they already choose the item's partition.
    """
    return np.array([zlib.crc32(it.encode()) >> 8 for it in ids], np.intp) % FOLDS


class Ridge(NamedTuple):
    """A ridge regression's prepared training data, for one subset of a project's items."""

    design: Floats  # standardised features, and a last column for the intercept
    folds: Ints
    means: Floats
    scales: Floats
    inverses: list[Floats]  # of each fold's penalised Gram matrix
    leverage: float  # how much of a training item's fitted value is its own target, on the mean

    def fit(self, targets: Floats) -> MapReduce[Floats]:
        """Fit a regression for each cross-validation fold, on the items outside that fold.

        `targets` is indexed by [item, fold, target], and the result by [feature, fold, target].
        """
        is_training = self.folds[:, None] != np.arange(FOLDS)
        own = np.tensordot(self.design, targets * is_training[:, :, None], (0, 0))
        sums = yield total(own)
        return np.stack([it @ sums[:, fold] for fold, it in enumerate(self.inverses)], axis=1)

    def predict(self, coefficients: Floats) -> Floats:
        """Return every fold's predictions, by item, fold and target."""
        return np.tensordot(self.design, coefficients, 1)

    def for_raw_features(self, coefficients: Floats) -> Floats:
        """Convert coefficients on standardised features to weights on the original features.

        The result has the layout that `predict_held_out` takes.
        """
        slopes = coefficients[:-1] / self.scales[:, None, None]
        intercepts = _INTERCEPT * coefficients[-1] - np.tensordot(self.means, slopes, 1)
        return np.concatenate([slopes, intercepts[None]]).transpose(1, 0, 2)


def prepare(features: Floats, folds: Ints, targets: Floats) -> MapReduce[Ridge]:
    """Set up a ridge regression: standardise the features, and choose the penalty.

    `targets` must be centred on their mean.
    """
    count, sums = yield total((len(features), features.sum(axis=0)))
    design = np.empty((len(features), features.shape[1] + 1))
    centred = np.subtract(features, means := sums / count, out=design[:, :-1])
    scales = np.sqrt((yield total(np.einsum("ij,ij->j", centred, centred))) / count)
    scales[scales <= 1e-9 * np.abs(means)] = np.inf  # a constant feature says nothing
    centred /= scales
    design[:, -1] = _INTERCEPT
    gram = design.T @ design
    own = gram[:-1, :-1], centred.T @ targets, (targets**2).sum(), len(features)
    penalty, leverage = yield Reduction(_best_penalty, own)
    inverses = []
    for held_out in (design[folds == fold] for fold in range(FOLDS)):
        own_gram = gram - held_out.T @ held_out
        inverses.append((yield Reduction(partial(_inverse, penalty), own_gram)))
    return Ridge(design, folds, means, scales, inverses, leverage)


def predict_held_out(weights: Floats, features: Sequence[bytes], folds: Ints) -> Floats:
    """Predict each item with the regression weights of its cross-validation fold.

    `weights[fold]` has a row for each feature, and then a row for the intercept.
    """
    predictions = np.empty((len(features), weights.shape[2]))
    for fold in np.unique(folds).tolist():
        rows, own = np.flatnonzero(folds == fold), weights[fold]
        for start in range(0, len(rows), _ITEMS_AT_ONCE):
            some = rows[start : start + _ITEMS_AT_ONCE]
            matrix = as_matrix([features[row] for row in some.tolist()], len(own) - 1)
            predictions[some] = matrix @ own[:-1] + own[-1]
    return predictions


def _best_penalty(parts: list[tuple[Floats, Floats, float, int]]) -> list[tuple[float, float]]:
    """Choose the ridge penalty by generalised cross-validation (Golub, Heath and Wahba, 1979).

    Returns the penalty and the mean leverage, repeated for each of `parts`, the sums from each
    subset of the items.
    """
    gram, moments, squares, count = (sum(it[at] for it in parts) for at in range(4))
    values, vectors = np.linalg.eigh(gram)
    penalties = len(values) * _PENALTIES[:, None]
    values, along = values.clip(0), ((vectors.T @ moments) ** 2).sum(axis=1)
    residuals = squares - (along * (values + 2 * penalties) / (values + penalties) ** 2).sum(axis=1)
    leverages = ((values / (values + penalties)).sum(axis=1) + 1) / count
    # With few items, the score would favour a fit that passes through every one.
    scores = np.where(leverages < 0.5, residuals / (1 - leverages.clip(0, 0.5)) ** 2, np.inf)
    best = len(scores) - 1 - int(scores[::-1].argmin())
    return [(float(penalties[best, 0]), float(leverages[best]))] * len(parts)


def _inverse(penalty: float, grams: list[Floats]) -> list[Floats]:
    penalised: Floats = sum(grams, penalty * np.eye(len(grams[0])))
    return [np.asarray(np.linalg.inv(penalised), float)] * len(grams)
