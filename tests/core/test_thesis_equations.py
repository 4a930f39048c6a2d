"""`coherence` for numbers, boxes, masks, sets and rankings, against the thesis's own loop."""

import numpy as np
import pytest
from pycocotools import mask as coco
from scipy.stats import rankdata

from livetally import aggregate, weigh_annotations
from livetally.engine.model import Model
from livetally.methods.coherence import CoherenceWeighting
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.transcriptions import by_item, jaccard, weighted_mean, weighted_median

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

SWEEPS = 4
CLASSES = {"multilabel": list("abcdefghijklmnopqrstuvwxyz")}


def iterate(items, f, sigma, tuned):
    weights = {(item, j): 1.0 for item, given in items.items() for j in given}
    for _ in range(SWEEPS - 1):
        coherences = {}
        for item, j in weights:  # eq. 3.2
            others = [other for other in items[item] if other != j]
            estimate = f([items[item][k] for k in others], [weights[item, k] for k in others])
            coherences[item, j] = sigma(items[item][j], estimate)
        mean = np.mean([*coherences.values()])
        for item, j in weights:  # eqs. 3.3 and 3.12
            elsewhere = [c for (i, who), c in coherences.items() if who == j and i != item]
            if tuned:
                weight = ((sum(elsewhere) + mean) / ((len(elsewhere) + 1) * mean)) ** 4
            else:
                weight = np.mean(elsewhere) if elsewhere else mean
            weights[item, j] = max(weight, 1e-6)
    return weights


@pytest.fixture
def compare(monkeypatch):
    """Checks the weights. Gives each item's estimate, with its values and their weights."""
    monkeypatch.setattr(CoherenceWeighting, "max_sweeps", SWEEPS)

    def compare(kind, options, as_array, f, sigma):
        records = simulate(
            kind, items=15, annotators=9, answers=4, classes=CLASSES.get(kind)
        ).annotations
        parse = Model(Settings(kind)).kind.parse
        items = by_item({**r, "value": as_array(parse(r["value"]))} for r in records)
        compare.everything = np.array([v for given in items.values() for v in given.values()])
        wanted = iterate(items, f, sigma, tuned=options["variant"] == "tuned")
        rows = weigh_annotations(records, kind, "coherence", options=options)
        found = {(row["item"], row["annotator"]): row["weight"] for row in rows}
        assert found == pytest.approx(wanted, rel=1e-4)
        return [
            (s["estimate"], [*items[s["item"]].values()], [found[s["item"], j] for j in given])
            for s in aggregate(records, kind, "coherence", options=options)
            for given in [items[s["item"]]]
        ]

    return compare


def chebyshev(first, second):
    return np.abs(first - second).max(axis=-1)


@pytest.mark.parametrize("kind", ["number", "vector", "box"])
@pytest.mark.parametrize(("name", "f"), [("mean", weighted_mean), ("median", weighted_median)])
def test_numbers_as_printed(compare, kind, name, f):
    options = {"variant": "paper", "estimate": name}
    results = compare(kind, options, np.atleast_1d, f, lambda a, b: 1 / (1 + chebyshev(a, b)))
    for estimate, values, weights in results:
        assert np.atleast_1d(estimate) == pytest.approx(f(values, weights))


@pytest.mark.parametrize("kind", ["vector", "box"])
def test_numbers_tuned(compare, kind):
    def spread():
        return np.sqrt(np.mean((compare.everything - np.median(compare.everything, axis=0)) ** 2))

    def sigma(first, second):
        return 1 / (1 + chebyshev(first, second) / (0.2 * spread()))

    for estimate, values, weights in compare(
        kind, {"variant": "tuned"}, np.array, weighted_mean, sigma
    ):
        distances = chebyshev(np.array(values), weighted_median(values, weights))
        reach = max(3 * np.median(distances), 0 if kind == "box" else 10 * spread())
        guarded = weights / (1 + (distances / reach) ** 2) ** 2
        assert estimate == pytest.approx(weighted_mean(values, guarded))


@pytest.mark.parametrize("variant", ["paper", "tuned"])
@pytest.mark.parametrize("kind", ["mask", "multilabel"])
def test_votes(compare, kind, variant):
    def as_array(value):
        if kind == "mask":
            return coco.decode(value) > 0
        return np.isin(CLASSES[kind], value)

    def vote(values, weights):  # eq. 3.21
        return weighted_mean(values, weights) >= 0.5 - 1e-10

    options = {"variant": variant, "threshold": 0.5}
    for estimate, values, weights in compare(kind, options, as_array, vote, jaccard):
        assert (as_array(estimate) == vote(values, weights)).all()


@pytest.mark.parametrize(("variant", "f"), [("paper", weighted_median), ("tuned", weighted_mean)])
def test_rankings(compare, variant, f):
    def sigma(places, scores):  # eq. 3.37
        return max(np.corrcoef(places, rankdata(scores.round(9)))[0, 1], 0)

    for estimate, values, weights in compare("ranking", {"variant": variant}, np.argsort, f, sigma):
        order = f(values, weights).round(9).argsort(kind="stable")
        assert estimate == ["abcdefghij"[option] for option in order]
