"""The figures that suit each kind. The first of them is the one to rank methods by."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import singledispatch
from statistics import fmean
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from livetally.arrays import Floats, sum_by, whole_weights
from livetally.engine.model import Model
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.box.geometry import as_boxes, pair_up
from livetally.kinds.boxes import Box, Boxes
from livetally.kinds.categorical import TIE_MARGIN, Binary, Categorical
from livetally.kinds.mask import Mask
from livetally.kinds.multilabel import Multilabel
from livetally.kinds.number import Numeric
from livetally.kinds.ranking import Ranking, spearman
from livetally.kinds.ranking.ranks import Ranks

LOWER_IS_BETTER = ("error", "kendall_distance")
MATCHING_IOU = 0.5
FALSE_POSITIVE_RATE = 0.01

Figures: TypeAlias = dict[str, float]


class Results(Protocol):
    """A batch's or a replay's."""

    @property
    def model(self) -> Model: ...

    @property
    def outcomes(self) -> dict[str, Outcome]: ...

    def answer_rows(self) -> list[dict[str, Any]]: ...


class Case(NamedTuple):
    outcome: Outcome
    truth: Any


Cases: TypeAlias = Mapping[str, Case]


@singledispatch
def measure(kind: Kind[Any], cases: Cases, results: Results) -> Figures:
    """There is at least one case, and each truth is of its estimate's size."""
    return {"similarity": _mean(kind.similarity, cases)}


@measure.register
def _labels(kind: Categorical, cases: Cases, results: Results) -> Figures:
    """F1 is the positive class's for `binary`, and otherwise the mean over the true classes."""
    truths = [
        kind.certain(truth).estimate if kind.covers(truth) else truth for _, truth in cases.values()
    ]
    outcomes = [outcome for outcome, _ in cases.values()]
    pairs = Counter(zip((outcome.estimate for outcome in outcomes), truths, strict=True))
    said, true = Counter(outcome.estimate for outcome in outcomes), Counter(truths)
    scored = kind.ranked[:1] if isinstance(kind, Binary) else true
    return {
        "accuracy": fmean(map(_credit, outcomes, truths)),
        "f1": fmean(_f1(pairs[label, label], said[label] + true[label]) for label in scored),
    }


@measure.register
def _label_sets(kind: Multilabel, cases: Cases, results: Results) -> Figures:
    def spelled(label: str) -> str:
        return kind.parse_label(label) if kind.covers([label]) else label

    pairs = [({*case.outcome.estimate}, {*map(spelled, case.truth)}) for case in cases.values()]
    return {
        "f1": _f1(sum(len(a & b) for a, b in pairs), sum(len(a) + len(b) for a, b in pairs)),
        "accuracy": fmean(estimate == truth for estimate, truth in pairs),
    }


@measure.register
def _numbers(kind: Numeric, cases: Cases, results: Results) -> Figures:
    return {"error": _mean(lambda a, b: np.abs(np.subtract(a, b)).mean(), cases)}


@measure.register
def _box(kind: Box, cases: Cases, results: Results) -> Figures:
    """The error is the thesis's: the largest on any one coordinate."""
    largest = _mean(lambda a, b: np.abs(np.subtract(a, b)).max(), cases)
    return {"iou": _mean(kind.similarity, cases), "error": largest}


@measure.register
def _objects(kind: Boxes, cases: Cases, results: Results) -> Figures:
    found = drawn = real = 0
    for outcome, truth in cases.values():
        found += len(pair_up(as_boxes(outcome.estimate), as_boxes(truth), MATCHING_IOU)[0])
        drawn, real = drawn + len(outcome.estimate), real + len(truth)
    return {
        "f1": _f1(found, drawn + real),
        "precision": found / drawn if drawn else 1.0,
        "recall": found / real if real else 1.0,
    }


@measure.register
def _masks(kind: Mask, cases: Cases, results: Results) -> Figures:
    answers = defaultdict(list)
    for row in results.answer_rows():
        answers[row["item"]].append(row)
    # The truth joins each item as a last answer with no weight, so that it cuts the segments too.
    rows = [
        row
        for item, case in cases.items()
        for row in (*answers[item], {"value": case.truth, "weight": 0.0})
    ]
    counts = np.array([len(answers[item]) + 1 for item in cases])
    runs = kind.column([row["value"] for row in rows], counts).runs
    weights = np.array([row["weight"] for row in rows])
    vote = runs.vote(whole_weights(weights, counts) * (weights > 0))
    inside = runs.vote((weights == 0) * 1.0).support > 0
    shares = vote.support / vote.totals[runs.segment_item]
    false_rates, true_rates = roc(shares, runs.sizes * inside * 1.0, runs.sizes * ~inside * 1.0)
    return {
        "iou": _mean(kind.similarity, cases),
        "tp_at_1pct_fp": float(np.interp(FALSE_POSITIVE_RATE, false_rates, true_rates)),
    }


@measure.register
def _rankings(kind: Ranking, cases: Cases, results: Results) -> Figures:
    return {"spearman": _mean(spearman, cases), "kendall_distance": _mean(_kendall_distance, cases)}


def roc(scores: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """The false and true positive rates at every threshold, from the highest down."""
    levels, level = np.unique(-scores.round(12), return_inverse=True)
    false, true = (
        np.append(0, sum_by(level, amounts, len(levels)).cumsum() / (amounts.sum() or 1))
        for amounts in (negatives, positives)
    )
    return false, true


def _mean(figure: Callable[[Any, Any], float], cases: Cases) -> float:
    return fmean(figure(outcome.estimate, truth) for outcome, truth in cases.values())


def _credit(outcome: Outcome, truth: str) -> float:
    """A tie scores its expected value, so that no method gains or loses by the tie rule."""
    shares = outcome.probabilities or {}
    leading = [label for label in shares if shares[label] >= shares[outcome.estimate] - TIE_MARGIN]
    return (truth in leading) / len(leading)


def _f1(common: int, on_both_sides: int) -> float:
    return 2 * common / on_both_sides if on_both_sides else 1.0


def _kendall_distance(first: list[str], second: list[str]) -> float:
    """The share of pairs of options in opposite orders. A pair tied on one side counts a half."""
    places = Ranks([first, second], np.array([2])).grid.entries.reshape(2, -1)
    ours, theirs = np.sign(places[:, :, None] - places[:, None, :])
    options = places.shape[1]
    return float(np.abs(ours - theirs).sum() / 2 / max(options * (options - 1), 1))
