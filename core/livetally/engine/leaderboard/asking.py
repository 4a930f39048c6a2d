"""Ranks pairs of competitors by how informative another comparison of them would be."""

from collections.abc import Iterator, Mapping

import numpy as np

from livetally.arrays import sigmoid
from livetally.engine.leaderboard import error_of, group_of
from livetally.kinds.base import Outcome
from livetally.records.pairs import Pair

_MOST_PAIRS = 5000


def best_pairs(outcomes: Mapping[str, Outcome], open_count: int) -> Iterator[Pair]:
    """Yield the pairs most worth comparing next, the most informative first.

    Each pair includes one of the first `open_count` competitors in `outcomes`. A comparison tells
    most if its result is a toss-up and the difference in scores is uncertain. That uncertainty is
    at its greatest between groups that were never compared.
    """
    names = [*outcomes]
    rows = [(it.estimate or 0.0, error_of(it), group_of(it) or 0) for it in outcomes.values()]
    scores, errors, groups = np.array(rows, float).reshape(-1, 3).T
    first, second = np.triu_indices(open_count, 1, len(names))
    are_apart = (groups[first] != groups[second]) & (groups[first] * groups[second] > 0)
    variances = np.where(are_apart, 2, errors[first] ** 2 + errors[second] ** 2)
    chances = sigmoid((scores[first] - scores[second]) / np.sqrt(1 + np.pi * variances / 8))
    gains = chances * (1 - chances) * variances
    order = np.lexsort((np.random.default_rng().random(len(gains)), -gains))[:_MOST_PAIRS]
    return (Pair(*sorted((names[first[at]], names[second[at]]))) for at in order.tolist())
