"""Bernaschina (2014), chapter 5: sweeps over simulated crowds, and the ROC of spotting cheaters."""

import math
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from benchmarks.data import in_parallel, print_table
from benchmarks.studies.crowds import HONEST_ONLY, METHODS, Design, Trial, trial
from livetally.arrays import Floats
from livetally.evaluation.plots import new_figure
from livetally.kinds.mask.measures import roc

FIGURES = {
    "box": ("error", "largest coordinate error, in pixels"),
    "mask": ("tp_at_1pct_fp", "TP at 1% FP"),
    "ranking": ("spearman", "Spearman"),
}
INSTANCES = {"box": 100, "mask": 20, "ranking": 40}
NOISES = {"box": (10.0, 20.0, 40.0), "mask": (1.0, 4.0, 8.0), "ranking": (0.0, 1.0, 2.0, 3.0)}
SWEEPS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "answers": ("n, answers an item", (3, 4, 5, 6, 8, 10, 15)),
    "items": ("N, items", (100, 300, 1000)),
    "annotators": ("M, annotators", (10, 30, 100)),
    "cheaters": ("q, share of cheaters", (0.0, 0.25, 0.5, 0.75)),
    "noise": ("σ, noise", ()),
    "gold": ("g, share of gold", (0.0, 0.01, 0.02, 0.1)),
    "assignment": ("assignment", ("random", "regular")),
}
# (N, n, q), with 100 annotators.
TABLE = ((100, 3, 0.5), (100, 5, 0.5), (1000, 3, 0.5), (1000, 5, 0.5), (1000, 5, 0.75))
_COLOURS = {"tuned": "#1b6fc2", "paper": "#d9730d", "paper mean": "#d9730d", HONEST_ONLY: "#2e8b57"}
_COLOURS |= {"paper median": "#b03a8c", "mean": "#b5bcc4"}


class Trials:
    """Runs each design on the same seeds, once."""

    def __init__(self, instances: int | None) -> None:
        self._instances = instances
        self._done: dict[Design, list[Trial]] = {}

    def run(self, designs: Iterable[Design]) -> None:
        new = [design for design in dict.fromkeys(designs) if design not in self._done]
        jobs = [(design, seed) for design in new for seed in range(self._count(design))]
        for (design, _), result in zip(jobs, in_parallel(trial, jobs), strict=True):
            self._done.setdefault(design, []).append(result)

    def _count(self, design: Design) -> int:
        """Large crowds vary less."""
        count = self._instances or INSTANCES[design.kind]
        return count if design.items == 100 else math.ceil(count / 4)

    def values(self, design: Design, method: str, figure: str) -> list[float]:
        return [result.figures[method][figure] for result in self._done[design]]

    def means(self, design: Design, figure: str) -> dict[str, float]:
        return {name: fmean(self.values(design, name, figure)) for name in METHODS[design.kind]}

    def roc(self, design: Design, method: str) -> tuple[Floats, Floats]:
        pooled = [pair for result in self._done[design] for pair in result.weights[method]]
        weights, honest = np.array(pooled).T
        return roc(weights, honest, 1 - honest)


def run(plots: Path, instances: int | None) -> None:
    trials = Trials(instances)
    for kind, (figure, _) in FIGURES.items():
        sweeps = {name: _designs(kind, name) for name in SWEEPS}
        table = [Design(kind, items=N, answers=n, cheaters=q) for N, n, q in TABLE]
        trials.run([*table, *(design for sweep in sweeps.values() for design in sweep.values())])
        _plot(trials, kind, sweeps, plots / f"thesis-{kind}.png")
        rows = [
            {"sweep": name, "value": str(value), **trials.means(design, figure)}
            for name, sweep in sweeps.items()
            for value, design in sweep.items()
        ]
        print_table(f"{kind}: {figure}", rows, decimals=3)
        _print_reference(trials, table, "iou" if kind == "mask" else figure)
        caught = {
            method: float(np.interp(0.9, *trials.roc(Design(kind), method)[::-1]))
            for method in _weighted(kind)
        }
        print_table(f"{kind}: cheaters who pass where 90% of the honest do", [caught], decimals=3)
    _print_saving(trials)


def _designs(kind: str, name: str) -> dict[Any, Design]:
    values: Any = SWEEPS[name][1] or NOISES[kind]
    return {value: Design(kind, **{name: value}) for value in values}


def _weighted(kind: str) -> list[str]:
    return [name for name, settings in METHODS[kind].items() if settings["method"] == "coherence"]


def _print_reference(trials: Trials, designs: list[Design], figure: str) -> None:
    rows = []
    for design in designs:
        tuned = trials.values(design, "tuned", figure)
        spread = stdev(tuned) if len(tuned) > 1 else 0.0
        place = f"{design.items}, {design.answers}, {design.cheaters}"
        rows.append({"N, n, q": place, **trials.means(design, figure), "deviation": spread})
    print_table(f"{designs[0].kind}: {figure}, and its deviation over crowds", rows, decimals=3)


def _print_saving(trials: Trials) -> None:
    designs = [
        Design("box", items=items, answers=answers, unit=unit)
        for items in (100, 1000)
        for unit in (1.0, 1000.0)
        for answers in (3, 10)
    ]
    trials.run(designs)
    rows = [
        {"N": design.items, "coordinates": f"0..{1000 / design.unit:g}", "n": design.answers}
        | {name: error * design.unit for name, error in trials.means(design, "error").items()}
        for design in designs
    ]
    print_table("box: error in pixels, by the units of the coordinates", rows, decimals=1)


def _plot(trials: Trials, kind: str, sweeps: dict[str, dict[Any, Design]], path: Path) -> None:
    figure_name, meaning = FIGURES[kind]
    figure = new_figure(11, 5.4)
    *panels, last = figure.subplots(2, 4).ravel()
    for panel, (name, sweep) in zip(panels, sweeps.items(), strict=True):
        means = [trials.means(design, figure_name) for design in sweep.values()]
        for method in METHODS[kind]:
            panel.plot([*sweep], [row[method] for row in means], label=method, **_style(method))
        panel.set_xlabel(SWEEPS[name][0])
        panel.grid(alpha=0.2)
        if panel is not panels[0]:
            panel.sharey(panels[0])
    panels[0].autoscale(axis="y")
    for method in _weighted(kind):
        last.plot(*trials.roc(Design(kind), method), **_style(method) | {"marker": ""})
    last.set(xlabel="cheaters taken as honest", ylabel="honest taken as honest")
    last.grid(alpha=0.2)
    figure.suptitle(f"{kind}: {meaning}")
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path)


def _style(method: str) -> dict[str, Any]:
    dashes = ":" if method == HONEST_ONLY else "-"
    return {"color": _COLOURS.get(method, "#5c6670"), "linestyle": dashes, "marker": "."}
