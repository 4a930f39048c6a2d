"""The measure of a custom kind's estimates against the truth."""

from typing import Any

from livetally.kinds.base import Kind
from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over


def measure(kind: Kind[Any], cases: Cases, results: WeightedAnswers) -> Figures:
    return {"similarity": mean_over(kind.similarity, cases)}
