"""Measures of `ranking` estimates against the truth."""

import numpy as np

from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over
from livetally.kinds.ranking import Ranking, spearman
from livetally.kinds.ranking.ranks import places

LOWER_IS_BETTER = ("kendall_distance",)


def measure(kind: Ranking, cases: Cases, results: WeightedAnswers) -> Figures:
    return {
        "spearman": mean_over(spearman, cases),
        "kendall_distance": mean_over(_kendall_distance, cases),
    }


def _kendall_distance(first: list[str], second: list[str]) -> float:
    """Return the share of pairs in opposite orders. A pair tied on one side counts a half."""
    table = places(first, second)
    ours, theirs = np.sign(table[:, :, None] - table[:, None, :])
    options = table.shape[1]
    return float(np.abs(ours - theirs).sum() / 2 / max(options * (options - 1), 1))
