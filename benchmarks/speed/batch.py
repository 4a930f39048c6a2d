"""The library: `Tally`, and the batch. crowd-kit's figures are in the checkout's column."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

import pandas as pd

from benchmarks.speed.batch_job import Cost
from benchmarks.speed.crowds import CLASSES, Labels
from benchmarks.speed.installations import CHECKOUT, ROOT
from benchmarks.speed.topics import Record
from benchmarks.speed.trial import Figure, Result, Trial, check


def batch(trial: Trial) -> Iterator[Result]:
    """1M labels in batch, beside crowd-kit."""
    total = trial.size(10**6)
    ours = time_labels(trial, total)
    yield from figures_of(f"Batch of {total:,} labels", ours)
    yield Figure(f"Batch of {total:,} labels: accuracy", 100 * ours.accuracy, "%")
    yield Figure("… with ids as text", time_labels(trial, total, as_text=True).seconds, "s")
    yield Figure("`livetally aggregate` on 1,000 rows", _time_command(trial), "s")
    if trial.installation == CHECKOUT:
        theirs = time_labels(trial, total, peer=True)
        yield from figures_of(f"crowd-kit's `DawidSkene` on {total:,} labels", theirs)
        yield Figure("crowd-kit's accuracy", 100 * theirs.accuracy, "%")
        yield Figure("crowd-kit's time over ours", theirs.seconds / ours.seconds, "×")
        ours, theirs = (time_labels(trial, total, gold=50, peer=it) for it in (False, True))
        yield from figures_of("With times and 50 gold items", ours)
        yield from figures_of("… crowd-kit", theirs)
        yield Figure("… its time over ours", theirs.seconds / ours.seconds, "×")


def batch_masks(trial: Trial) -> Iterator[Result]:
    """The masks of crowdseg, beside crowd-kit; needs --datasets."""
    assert trial.datasets
    file = str(trial.datasets.resolve() / "crowdseg" / "annotations.csv")
    items = pd.read_csv(file)["item"].nunique()
    ours = _run(trial, "masks", items, file=file)
    yield Figure("Batch of `crowdseg`, from its polygons", ours.seconds, "s")
    if trial.installation == CHECKOUT:
        theirs = _run(trial, "masks", items, file=file, peer=True)
        yield Figure("crowd-kit's `SegmentationRASA`, given arrays", theirs.seconds, "s")
        yield Figure("crowd-kit's time over ours", theirs.seconds / ours.seconds, "×")


def batch_growth(trial: Trial) -> Iterator[Result]:
    """10M labels in batch, against 1M."""
    total = trial.size(10**6)
    small, large = time_labels(trial, total), time_labels(trial, 10 * total)
    yield from figures_of(f"Batch of {10 * total:,} labels", large)
    growth = large.seconds / small.seconds / 10
    yield Figure(f"… its cost an annotation over that of {total:,}", growth, "×")


def batch_shapes(trial: Trial) -> Iterator[Result]:
    """Awkward shapes in batch, at full size and at a quarter."""
    for part in (1, 4):
        few, many = (trial.size(full // part) for full in (20_000, 10**6))
        shapes = {
            "ordinary": (many, {}),
            "one item": (few, {"per_item": few, "annotators": few}),
            "one annotator": (many, {"per_item": 1, "annotators": 1}),
            "an annotator for each": (many, {"annotators": many}),
            "1,000 classes": (many, {"classes": 1000, "annotators": max(many // 200, 5)}),
        }
        for name, (total, shape) in shapes.items():
            yield from figures_of(f"Batch of {total:,}, {name}", time_labels(trial, total, **shape))


def tally(trial: Trial) -> Iterator[Result]:
    """`Tally.add` of one record, with `auto`."""
    stored = trial.size(20_000)
    records = list(Labels.of(stored + trial.size(4000), annotators=500).records())
    settings = {"method": "auto", "classes": CLASSES}
    _, *times = time_tally(trial, settings, records[:stored], records[stored:])
    measure = "`Tally.add` of one record, with `auto`"
    yield Figure(f"{measure}: the median", 1000 * median(times), "ms")
    yield Figure(f"{measure}: the mean, which includes resyncs", 1000 * fmean(times), "ms")


def time_tally(
    trial: Trial, settings: object, together: list[Record], singly: list[Record]
) -> list[float]:
    """Return the seconds of adding some records in one call, and then of each of the rest."""
    command = [str(trial.installation.bin / "python"), "-m", "benchmarks.speed.tally_job"]
    job = json.dumps([settings, together, singly]).encode()
    times: list[float] = json.loads(subprocess.check_output(command, input=job, cwd=ROOT))
    return times


def figures_of(measure: str, cost: Cost) -> Iterator[Figure]:
    yield Figure(measure, cost.seconds, "s")
    yield Figure(f"{measure}: memory", cost.mebibytes, "MiB")


def time_labels(trial: Trial, total: int, per_item: int = 5, **keywords: Any) -> Cost:
    return _run(trial, "labels", total // per_item, total=total, per_item=per_item, **keywords)


def _run(trial: Trial, job: str, items: int, **keywords: Any) -> Cost:
    """Run a function of `batch_job` in the installation, and check that it estimated every item."""
    python = trial.installation.bin / "python"
    command = [str(python), "-m", "benchmarks.speed.batch_job", job, json.dumps(keywords)]
    cost = Cost(*json.loads(subprocess.check_output(command, cwd=ROOT)))
    check(cost.items == items, f"the batch estimated {cost.items:,} of {items:,} items")
    return cost


def _time_command(trial: Trial) -> float:
    crowd, times = Labels.of(1000), []
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        crowd.frame().to_csv(file.name, index=False)
        command = trial.installation.command("aggregate", file.name, "--method", "dawid-skene")
        for _ in range(5):
            began = time.perf_counter()
            printed = subprocess.run(command, capture_output=True, check=True).stdout
            times.append(time.perf_counter() - began)
            check(len(printed.splitlines()) == 1 + len(crowd.truth), "the command left items out")
    return median(times)
