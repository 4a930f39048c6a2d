"""The types and helpers that each kind's measures share."""

from collections.abc import Callable, Iterable, Mapping
from statistics import fmean
from typing import Any, NamedTuple, Protocol, TypeAlias

from livetally.kinds.base import Outcome


class Case(NamedTuple):
    outcome: Outcome
    truth: Any


Cases: TypeAlias = Mapping[str, Case]  # by item
Figures: TypeAlias = dict[str, float]  # by measure; methods are ranked by the first


class WeightedAnswers(Protocol):
    def answer_rows(self) -> Iterable[dict[str, Any]]: ...


def mean_over(figure: Callable[[Any, Any], float], cases: Cases) -> float:
    """Average `figure(estimate, truth)` over the cases."""
    return fmean(figure(outcome.estimate, truth) for outcome, truth in cases.values())


def f1(true_positives: int, predicted_plus_actual: int) -> float:
    return 2 * true_positives / predicted_plus_actual if predicted_plus_actual else 1.0


def pooled(right: int, predicted: int, actual: int) -> Figures:
    """Return F1, precision and recall, from the counts of right, predicted and true things."""
    return {
        "f1": f1(right, predicted + actual),
        "precision": right / predicted if predicted else 1.0,
        "recall": right / actual if actual else 1.0,
    }


def of_sets(elements: Callable[[Any], set[Any]], cases: Cases) -> Figures:
    """Return F1, precision and recall over all items, with `elements` making each value a set."""
    pairs = [(elements(outcome.estimate), elements(truth)) for outcome, truth in cases.values()]
    counts = ((len(ours & theirs), len(ours), len(theirs)) for ours, theirs in pairs)
    return pooled(*map(sum, zip(*counts, strict=True)))
