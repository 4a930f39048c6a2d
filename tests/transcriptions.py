"""Slow, plain forms of the papers' building blocks."""

from collections import defaultdict

import numpy as np


def by_item(records):
    items = defaultdict(dict)
    for record in records:
        items[record["item"]][record["annotator"]] = record["value"]
    return items


def weighted_mean(values, weights):
    return np.average(values, axis=0, weights=weights)


def weighted_median(values, weights):
    values, weights = np.asarray(values), np.asarray(weights)
    if values.ndim > 1:
        return np.array([weighted_median(column, weights) for column in values.T])
    half = weights.sum() / 2 * (1 - 1e-10)
    low = min(v for v in values if weights[values <= v].sum() >= half)
    high = max(v for v in values if weights[values >= v].sum() >= half)
    return (low + high) / 2


def jaccard(first, second):
    return (first & second).sum() / (first | second).sum() if (first | second).any() else 1.0
