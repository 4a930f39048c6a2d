"""The live rate of awkward inputs, and how long each holds up another project."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import Deployment, deploy
from benchmarks.speed.intake import time_intake
from benchmarks.speed.topics import Record, in_lists
from benchmarks.speed.trial import Figure, Result, Trial

_BYSTANDER = "bystander"


def shapes(trial: Trial) -> Iterator[Result]:
    """The live rate of labels in awkward shapes."""
    few, many = trial.size(20_000), trial.size(10**6)
    for name, crowd in {
        "one item": Labels.of(few, per_item=few, annotators=few),
        "one annotator": Labels.of(many, per_item=1, annotators=1),
        "an annotator for each": Labels.of(many, annotators=many),
        "1,000 classes": Labels.of(few, classes=1000),
    }.items():
        yield from _measure(trial, name, "categorical", crowd.classes, list(crowd.records()))


def heavy_items(trial: Trial) -> Iterator[Result]:
    """One item that is costly to estimate."""
    rng = np.random.default_rng(0)

    def boxes(count: int, canvas: int, sides: tuple[int, int]) -> object:
        corners = rng.integers(canvas, size=(count, 2))
        return np.hstack([corners, corners + rng.integers(*sides, size=(count, 2))]).tolist()

    for name, kind, answers, draw in (
        ("top 3 of 1,000", "ranking", 20_000, lambda: rng.permutation(1000)[:3].tolist()),
        ("1,000 scattered boxes each", "boxes", 50, lambda: boxes(1000, 10_000, (10, 40))),
        ("1,000 overlapping boxes each", "boxes", 50, lambda: boxes(1000, 1000, (100, 300))),
        ("5 scattered boxes each", "boxes", 5000, lambda: boxes(5, 10_000, (10, 40))),
    ):
        numbers = range(trial.size(answers))
        records = [{"item": "i", "annotator": f"p{it}", "value": draw()} for it in numbers]
        yield from _measure(trial, f"one item, {name}", kind, None, records)


def _measure(
    trial: Trial, name: str, kind: str, classes: Sequence[str] | None, records: list[Record]
) -> Iterator[Result]:
    with deploy(trial.installation) as deployment, ThreadPoolExecutor(1) as thread:
        project = deployment.create("awkward", kind, classes)
        deployment.create(_BYSTANDER, "number", None)
        deployment.start_warm()
        waits = [_time_answer(deployment, 0)]
        intake = thread.submit(time_intake, deployment, project, records, in_lists)
        while not intake.done():
            time.sleep(0.2)
            waits.append(_time_answer(deployment, len(waits)))
        rate = len(records) / intake.result().seconds
        deployment.wait_until_counted(_BYSTANDER, len(waits))
    yield Figure(f"Live, {len(records):,} annotations: {name}", rate, "a second")
    yield Figure(f"… another project's longest wait beside {name}", 1000 * max(waits[1:]), "ms")


def _time_answer(deployment: Deployment, item: int) -> float:
    began = time.perf_counter()
    deployment.client.send(_BYSTANDER, {"item": item, "annotator": "p", "value": 1}, wait=True)
    return time.perf_counter() - began
