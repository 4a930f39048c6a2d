"""The methods of the thesis's chapter 5, on one simulated crowd."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal, NamedTuple

from benchmarks.data import Data
from livetally.evaluation import score
from livetally.simulation import simulate

HONEST_ONLY = "honest only"

_PAPER, _TUNED = {"method": "coherence", "variant": "paper"}, {"method": "coherence"}
METHODS: dict[str, dict[str, dict[str, Any]]] = {
    "box": {
        "mean": {"method": "mean"},
        "median": {"method": "median"},
        "paper mean": _PAPER,
        "paper median": _PAPER | {"estimate": "median"},
        "tuned": _TUNED,
        HONEST_ONLY: {"method": "mean"},
    },
    "mask": {
        "majority": {"method": "majority"},
        "paper": _PAPER,
        "tuned": _TUNED,
        HONEST_ONLY: {"method": "majority"},
    },
    "ranking": {
        "median rank": {"method": "median-rank"},
        "paper": _PAPER,
        "tuned": _TUNED,
        HONEST_ONLY: {"method": "borda"},
    },
}


class Design(NamedTuple):
    """The defaults are the thesis's."""

    kind: str
    items: int = 100
    annotators: int = 100
    answers: int = 3
    cheaters: float = 0.5
    noise: float | None = None
    assignment: Literal["random", "regular"] = "random"
    gold: float = 0.0
    unit: float = 1.0  # boxes' coordinates are divided by it


class Trial(NamedTuple):
    figures: dict[str, dict[str, float]]  # by method
    weights: dict[str, list[tuple[float, bool]]]  # by method: (mean weight, whether honest)


def trial(design: Design, seed: int) -> Trial:
    shape = design._asdict()
    del shape["gold"], shape["unit"]
    crowd = simulate(**shape, seed=seed)
    if design.unit != 1:
        boxes = [record["value"] for record in crowd.annotations] + [*crowd.truth.values()]
        for box in boxes:
            box[:] = [edge / design.unit for edge in box]

    # An item that only cheaters answered keeps their answers, so that every method has all items.
    helped = {row["item"] for row in crowd.annotations if row["annotator"] not in crowd.cheaters}
    honest = [
        row
        for row in crowd.annotations
        if row["annotator"] not in crowd.cheaters or row["item"] not in helped
    ]
    everyone, chosen = (
        Data.of(replace(crowd, annotations=rows), design.kind).with_gold(design.gold)
        for rows in (crowd.annotations, honest)
    )

    result = Trial({}, {})
    for name, settings in METHODS[design.kind].items():
        data = chosen if name == HONEST_ONLY else everyone
        fit = data.fit(**settings)
        result.figures[name] = score(fit, data.truth)
        if settings["method"] == "coherence":
            weights = defaultdict(list)
            for row in fit.answer_rows():
                weights[row["annotator"]].append(row["weight"])
            result.weights[name] = [
                (fmean(own), who not in crowd.cheaters) for who, own in weights.items()
            ]
    return result
