"""Measures of `multilabel` estimates against the truth."""

from statistics import fmean

from livetally.kinds.measures import Cases, Figures, WeightedAnswers, f1
from livetally.kinds.multilabel import Multilabel


def measure(kind: Multilabel, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the micro-averaged F1, and the share of sets that match exactly."""

    def spelled(label: str) -> str:
        return kind.parse_label(label) if kind.covers([label]) else label

    pairs = [({*case.outcome.estimate}, {*map(spelled, case.truth)}) for case in cases.values()]
    return {
        "f1": f1(sum(len(a & b) for a, b in pairs), sum(len(a) + len(b) for a, b in pairs)),
        "accuracy": fmean(estimate == truth for estimate, truth in pairs),
    }
