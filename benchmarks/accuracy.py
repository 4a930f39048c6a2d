"""Accuracy of every label method, and how well a live replay agrees with the batch.

    python -m benchmarks.accuracy DATASETS

DATASETS has a folder for each set, with annotations.csv (item,annotator,value) and truth.csv
(item,value). The truth is used for scoring only.
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import click

from livetally.batch import fit_edits
from livetally.intake import Intake, Skipped
from livetally.kinds.base import Outcome
from livetally.kinds.labels import TIE_MARGIN
from livetally.model import Model
from livetally.readers import read_records
from livetally.replay import replay
from livetally.settings import Settings

LABEL_SETS = (
    *("hcb", "wb", "rte", "temp", "mmsys1", "mmsys2", "cf", "sp_amt"),
    *("zc_all", "zc_us", "product", "bluebird", "dog", "web", "bm", "labelme"),
)
METHODS = ("majority", "coherence", "dawid-skene")


def credit(outcome: Outcome, truth: str) -> float:
    """A tie scores its expected value, so that no method gains or loses by the tie rule."""
    shares = outcome.probabilities or {}
    leading = [label for label in shares if shares[label] >= outcome.confidence - TIE_MARGIN]
    return (truth in leading) / len(leading)


def measure(folder: Path, method: str | None, seeds: int) -> list[float]:
    model = Model(Settings(method=method))
    with (folder / "annotations.csv").open("rb") as file:
        edits = list(Intake(model.kind).edits(read_records(file), Skipped("line", strict=True)))
    with (folder / "truth.csv").open(newline="") as text:
        truth = {row["item"]: row["value"] for row in csv.DictReader(text)}

    figures = []
    for name in METHODS:
        outcomes = fit_edits(Model(Settings(method=name)), edits).outcomes
        scored = truth.keys() & outcomes.keys()
        figures.append(fmean(credit(outcomes[item], truth[item]) for item in scored))
    for auto_resync in (True, False):
        runs = (
            replay(model, edits, shuffle=seed, auto_resync=auto_resync) for seed in range(seeds)
        )
        figures.append(fmean(run.agreement for run in runs))
    return figures


def print_row(name: str, figures: list[float]) -> None:
    cells = [f"{x:.4f}" for x in figures[: len(METHODS)]]
    cells += [f"{x:.1%}" for x in figures[len(METHODS) :]]
    click.echo(f"| {name} | {' | '.join(cells)} |")


@click.command(help=__doc__)
@click.argument("datasets", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", help="The method to replay, if not the default.")
@click.option("--seeds", default=3, show_default=True, help="Shuffles of each set.")
def main(datasets: Path, method: str | None, seeds: int) -> None:
    click.echo(f"| set | {' | '.join(METHODS)} | agreement, resynced | never resynced |")
    click.echo("|---" * (len(METHODS) + 3) + "|")
    table = []
    with ProcessPoolExecutor() as pool:
        folders = [datasets / name for name in LABEL_SETS]
        results = pool.map(partial(measure, method=method, seeds=seeds), folders)
        for name, figures in zip(LABEL_SETS, results, strict=True):
            print_row(name, figures)
            table.append(figures)
    print_row("**mean**", [fmean(column) for column in zip(*table, strict=True)])


if __name__ == "__main__":
    main()
