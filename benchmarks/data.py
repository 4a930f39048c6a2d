"""What the benchmarks share: labelled data, running a method on it, and printing tables."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import click

from livetally.batch.job import Job, fit_edits
from livetally.batch.listener import Listener
from livetally.engine.batch.fit import Fit
from livetally.engine.model import Model
from livetally.evaluation import score, truth_of
from livetally.io.options import ReadOptions
from livetally.io.readers.python_data import open_data
from livetally.records import Edit
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import Crowd

T = TypeVar("T")

LABEL_SETS = (
    *("hcb", "wb", "rte", "temp", "mmsys1", "mmsys2", "cf", "sp_amt"),
    *("zc_all", "zc_us", "product", "bluebird", "dog", "web", "bm", "labelme"),
)

datasets_argument = click.argument(
    "datasets", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@dataclass(frozen=True)
class Data:
    kind: str
    edits: list[Edit]
    truth: dict[str, Any]  # for scoring only

    @classmethod
    def read(cls, folder: Path, kind: str) -> Self:
        answers, truth = (
            open_data(folder / name, ReadOptions(), role)
            for name, role in (("annotations.csv", ""), ("truth.csv", "truth"))
        )
        job = Job([answers], {"kind": kind}, Listener(), strict=True)
        return cls(kind, job.edits([answers]), truth_of(job.edits([truth])))

    @classmethod
    def read_labels(cls, folder: Path) -> Self:
        """As `binary` if there are two classes."""
        data = cls.read(folder, "categorical")
        classes = {getattr(edit, "value", None) for edit in data.edits}
        return replace(data, kind="binary") if len(classes) == 2 else data

    @classmethod
    def of(cls, crowd: Crowd, kind: str) -> Self:
        truth = truth_of(_parsed(kind, _gold_records(crowd.truth)))
        return cls(kind, _parsed(kind, crowd.annotations), truth)

    def with_gold(self, share: float) -> Self:
        """Reveal the truth of evenly spaced items. They are no longer scored."""
        items, count = sorted(self.truth), round(share * len(self.truth))
        known = {items[at * len(items) // count] for at in range(count)}
        gold = _parsed(self.kind, _gold_records({item: self.truth[item] for item in sorted(known)}))
        return replace(self, edits=gold + self.edits)

    def model(self, method: str | None = None, **options: Any) -> Model:
        return Model(Settings(self.kind, method, options=options))

    def fit(self, method: str | None = None, **options: Any) -> Fit:
        return fit_edits(self.model(method, **options), self.edits)

    def figures(self, method: str | None = None, **options: Any) -> dict[str, float]:
        return score(self.fit(method, **options), self.truth)


def _gold_records(truth: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"item": item, "gold": True, "value": value} for item, value in truth.items()]


def in_parallel(work: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> list[T]:
    """A process for each core, and one thread in each."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(work, *zip(*jobs, strict=True)))


def run_reports(reports: Mapping[str, Callable[[Path], None]], usage: str | None) -> None:
    """Run the reports that the command line names, or else all of them."""

    @click.command(help=usage)
    @datasets_argument
    @click.argument("parts", nargs=-1, type=click.Choice(list(reports)))
    def main(datasets: Path, parts: tuple[str, ...]) -> None:
        for part in parts or reports:
            reports[part](datasets)

    main()


def print_table(title: str, rows: Sequence[Mapping[str, object]], decimals: int = 4) -> None:
    """As Markdown. A row may leave cells out."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    click.echo(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        cells = (row.get(name, "") for name in header)
        texts = (f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell) for cell in cells)
        click.echo(f"| {' | '.join(texts)} |")


def _parsed(kind: str, records: Iterable[object]) -> list[Edit]:
    intake = Intake(Model(Settings(kind)).kind)
    return list(intake.edits(enumerate(records), Skipped("record", strict=True)))
