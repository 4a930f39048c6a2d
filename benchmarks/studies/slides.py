"""Georgescu and Zhu (2014): the grid of settings, the best of them, and familiarity."""

import random
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.data import Data, in_parallel, print_table
from livetally.evaluation.plots import new_figure
from livetally.simulation import Crowd


class Setting(NamedTuple):
    evaluation: str
    discriminate: bool
    boost: float | str

    def __str__(self) -> str:
        return f"{self.evaluation}, {'yes' if self.discriminate else 'no'}, {self.boost}"


EVALUATIONS = ("hard", "soft")
BOOSTS: tuple[float | str, ...] = ("exp", 0.5, 1, 2, 3, 5, 10)  # the slides name all but 5
GRID = [Setting(*choice) for choice in product(EVALUATIONS, (False, True), BOOSTS)]
RIVALS = ("majority", "dawid-skene", "raykar", "zencrowd")
# The slides' best setting for each set, its F1, and majority vote's.
REPORTED = {
    "hcb": (Setting("soft", False, 2), 0.7410, 0.7357),
    "wb": (Setting("hard", True, 3), 0.7577, 0.7099),
    "rte": (Setting("hard", False, 2), 0.9295, 0.8931),
    "temp": (Setting("hard", True, 1), 0.9511, 0.9486),
    "mmsys1": (Setting("soft", True, 3), 0.8950, 0.8906),
    "mmsys2": (Setting("soft", True, 2), 0.9336, 0.9059),
}
_USES = ("off", "on", "corrected")

# How often an answer is right, from its familiarity and whether the truth is positive.
SIMULATED: dict[str, Callable[[int, bool], float]] = {
    "simulated: the familiar know more": lambda level, positive: 0.5 + 0.075 * (level - 1),
    "simulated: the unfamiliar say yes": lambda level, positive: (
        0.8 if level > 3 else 0.95 if positive else 0.4
    ),
}


def run(datasets: Path | None, plots: Path, instances: int) -> None:
    rows = []
    if datasets:
        results = in_parallel(_grid, ((datasets / name,) for name in REPORTED))
        scores = dict(zip(REPORTED, results, strict=True))
        _plot(scores, plots / "slides-settings.png")
        print_table("Best settings", [_best(name, f1) for name, f1 in scores.items()])
        rivals = [{"set": name} | {m: f1[m] for m in RIVALS} for name, f1 in scores.items()]
        print_table("F1 of the slides' rivals", rivals)
        real = _familiarity(Data.read(datasets / "mmsys2_familiarity", "binary"))
        rows += _tally("mmsys2_familiarity", [real])
    for name in SIMULATED:
        rows += _tally(name, in_parallel(_simulated, ((name, seed) for seed in range(instances))))
    print_table("Familiarity: settings helped and hurt, of 14, and the mean F1", rows)


def _grid(folder: Path) -> dict[Any, float]:
    data = Data.read(folder, "binary")
    ours = {setting: data.figures("worker-history", **setting._asdict())["f1"] for setting in GRID}
    return {**ours, **{method: data.figures(method)["f1"] for method in RIVALS}}


def _best(name: str, f1: dict[Any, float]) -> dict[str, object]:
    (setting, theirs, their_majority), best = REPORTED[name], max(GRID, key=f1.__getitem__)
    return {
        "set": name,
        "their best setting": setting,
        "their F1": theirs,
        "our F1 there": f1[setting],
        "our best setting": best,
        "its F1": f1[best],
        "majority: theirs": their_majority,
        "ours": f1["majority"],
    }


def _familiarity(data: Data) -> dict[tuple[Setting, str], float]:
    return {
        (setting, use): data.figures("worker-history", **setting._asdict(), familiarity=use)["f1"]
        for setting, use in product(GRID, _USES)
    }


def _simulated(name: str, seed: int) -> dict[tuple[Setting, str], float]:
    """500 items, half of them positive, each with three answers from 50 annotators."""
    rng = random.Random(seed)
    truth = {f"item-{number}": rng.random() < 0.5 for number in range(500)}
    annotations = []
    for (item, positive), panel in ((pair, rng.sample(range(50), 3)) for pair in truth.items()):
        for annotator in panel:
            level = rng.randint(1, 7)
            value = positive == (rng.random() < SIMULATED[name](level, positive))
            annotations.append(
                {"item": item, "annotator": annotator, "value": value, "familiarity": level}
            )
    return _familiarity(Data.of(Crowd(annotations, truth, frozenset()), "binary"))


def _tally(name: str, runs: list[dict[tuple[Setting, str], float]]) -> list[dict[str, object]]:
    f1, rows = {key: fmean(run[key] for run in runs) for key in runs[0]}, []
    for evaluation in EVALUATIONS:
        settings = [setting for setting in GRID if setting.evaluation == evaluation]
        row: dict[str, object] = {"data": name, "evaluation": evaluation}
        for use, label in (("on", "F"), ("corrected", "FC")):
            gains = [f1[setting, use] - f1[setting, "off"] for setting in settings]
            row[f"{label}+"] = sum(gain > 0 for gain in gains)
            row[f"{label}−"] = sum(gain < 0 for gain in gains)
        rows.append(row | {use: fmean(f1[setting, use] for setting in settings) for use in _USES})
    return rows


def _plot(scores: dict[str, dict[Any, float]], path: Path) -> None:
    figure = new_figure(11, 5.4)
    panels, boosts = figure.subplots(2, 3).ravel(), [*map(str, BOOSTS)]
    for panel, (name, f1) in zip(panels, scores.items(), strict=True):
        for evaluation, discriminate in product(EVALUATIONS, (False, True)):
            panel.plot(
                boosts,
                [f1[Setting(evaluation, discriminate, boost)] for boost in BOOSTS],
                ".--" if discriminate else ".-",
                color="#1b6fc2" if evaluation == "soft" else "#d9730d",
                label=evaluation + ", discriminating" * discriminate,
            )
        panel.axhline(f1["majority"], color="#5c6670", label="majority")
        panel.axhline(REPORTED[name][1], color="#2e8b57", linestyle=":", label="the slides' best")
        panel.set(title=name, xlabel="boost")
    figure.suptitle("worker-history: F1")
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path)
