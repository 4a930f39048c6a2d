"""Scoring estimates against the truth, with the measures of their kind."""

from typing import Any, Protocol

from livetally.engine.model import Model
from livetally.kinds import KINDS, kind_module
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.measures import Cases, Figures, WeightedAnswers

LOWER_IS_BETTER = frozenset(
    name
    for kind in KINDS.values()
    for name in getattr(kind_module(kind, "measures"), "LOWER_IS_BETTER", ())
)


class Results(WeightedAnswers, Protocol):
    """The results of a batch or of a replay."""

    @property
    def model(self) -> Model: ...

    @property
    def has_gold(self) -> bool: ...

    @property
    def outcomes(self) -> dict[str, Outcome]: ...


def measure(kind: Kind[Any], cases: Cases, results: Results) -> Figures:
    """Score estimates against truths with the kind's own measures, such as accuracy or IoU.

    `cases` must not be empty, and each truth must have the same size as its estimate.
    """
    figures: Figures = kind_module(type(kind), "measures").measure(kind, cases, results)
    return figures
