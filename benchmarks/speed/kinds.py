"""Times every kind through Kafka, HTTP, `Tally` and the command, on small and large inputs."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec
import numpy as np
import uvloop
from pycocotools import mask as coco

from benchmarks.speed.batch import time_tally
from benchmarks.speed.deployment import Deployment, deploy
from benchmarks.speed.files import run_command
from benchmarks.speed.intake import items_in, time_intake
from benchmarks.speed.posting import Connections, encode_post
from benchmarks.speed.topics import Record, in_lists
from benchmarks.speed.trial import Figure, Result, Trial, check
from livetally.simulation import TASKS, simulate

_ANNOTATIONS, _ANSWERS_AN_ITEM = 20_000, 5
_FEWER = {"boxes": 10_000, "labelled-boxes": 10_000, "mask": 5000}  # or the release takes too long
_LATER, _RECORDS_A_POST = 300, 10  # too few to start a resync
_SMALL_FILE, _WARM_UP = 250, 2000
_IMPORTING_LATE = ("boxes", "text")  # a role imports their libraries when it first needs them


class _Crowd(NamedTuple):
    """Shuffled answers of one kind. The first are sent together, and the later a few at a time."""

    kind: str
    first: list[Record]
    later: list[Record]
    picture: str = ""  # the size of a mask

    @property
    def name(self) -> str:
        return f"`{self.kind}`" + f" of {self.picture}" * bool(self.picture)

    @property
    def project(self) -> str:
        return self.kind + self.picture.replace("×", "x")

    @property
    def classes(self) -> tuple[str, ...] | None:
        return TASKS[self.kind].default_classes or None


def kinds(trial: Trial) -> Iterator[Result]:
    """Every kind, with its default method, through Kafka, HTTP, `Tally` and the command."""
    crowds = [_simulated(kind, trial.size(_FEWER.get(kind, _ANNOTATIONS))) for kind in TASKS]
    crowds.append(_outlines(480, 640, trial.size(_FEWER["mask"] // 2)))
    yield from _through_the_service(trial, crowds)
    for crowd in crowds:
        settings = {"kind": crowd.kind, "classes": crowd.classes}
        together, *singly = time_tally(trial, settings, crowd.first, crowd.later[:50])
        measure = f"`Tally.add` of {len(crowd.first):,}, with its resync: {crowd.name}"
        yield Figure(measure, len(crowd.first) / together, "a second")
        yield Figure(f"`Tally.add` of one record: {crowd.name}", 1000 * median(singly), "ms")
    for crowd in crowds:
        for records in (crowd.first, crowd.later[:_SMALL_FILE]):
            measure = f"`livetally aggregate` on {len(records):,}, with start-up: {crowd.name}"
            yield Figure(measure, _time_command(trial, crowd.kind, records), "s")


def _through_the_service(trial: Trial, crowds: list[_Crowd]) -> Iterator[Result]:
    with deploy(trial.installation) as deployment:
        for crowd in crowds:
            deployment.create(crowd.project, crowd.kind, crowd.classes, for_labels="auto")
        slow_to_start = [crowd for crowd in crowds if crowd.kind in _IMPORTING_LATE]
        for crowd in slow_to_start:
            deployment.create(f"warm-{crowd.project}", crowd.kind, crowd.classes)
        deployment.start_warm()
        for crowd in slow_to_start:
            deployment.client.send(f"warm-{crowd.project}", crowd.first[:_WARM_UP], wait=True)
            deployment.make_exact(f"warm-{crowd.project}", 0.1)
        for crowd in crowds:
            end = time_intake(deployment, crowd.project, crowd.first, in_lists)
            measure = f"Kafka in to Kafka out, {len(crowd.first):,} in lists: {crowd.name}"
            yield Figure(measure, len(crowd.first) / end.seconds, "a second")
            deployment.make_exact(crowd.project, 0.1)  # or its resync would slow the next kind
        for crowd in crowds:
            wait = median(uvloop.run(_post_in_turn(deployment, crowd)))
            deployment.wait_until_counted(crowd.project, len(crowd.first) + len(crowd.later))
            yield Figure(f"A POST of ten with `wait=true`: {crowd.name}", 1000 * wait, "ms")


async def _post_in_turn(deployment: Deployment, crowd: _Crowd) -> list[float]:
    """Post the later answers, one request after another. Returns each request's seconds."""
    times = []
    with closing(Connections(deployment.port)) as connections:
        for start in range(0, len(crowd.later), _RECORDS_A_POST):
            records = crowd.later[start : start + _RECORDS_A_POST]
            request, began = encode_post(crowd.project, records, wait=True), time.perf_counter()
            await connections.post(request, 200)
            times.append(time.perf_counter() - began)
    return times


def _time_command(trial: Trial, kind: str, records: list[Record]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "answers.jsonl"
        file.write_bytes(msgspec.json.Encoder().encode_lines(records))
        command = trial.installation.command("aggregate", file, "--kind", kind, "--format", "jsonl")
        run = run_command(command, file.parent)
    check(run.lines == len({*items_in(records)}), f"the command left items of {kind} out")
    return run.seconds


def _simulated(kind: str, total: int) -> _Crowd:
    items = (total + _LATER) // _ANSWERS_AN_ITEM
    crowd = simulate(kind, items=items, annotators=1000, answers=_ANSWERS_AN_ITEM)
    # Someone may compare a pair twice, and only one of those answers would count.
    records = [
        *{(it["annotator"], *sorted(items_in([it]))): it for it in crowd.annotations}.values()
    ]
    random.Random(0).shuffle(records)
    return _Crowd(kind, records[:total], records[total:], "64×64" * (kind == "mask"))


def _outlines(height: int, width: int, total: int) -> _Crowd:
    """Outline a blob that is half as wide as the picture is high, as RLE."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    records = []
    for number in rng.permutation(total + _LATER).tolist():
        radii = height / 4 * rng.normal(1, 0.04, len(angles))
        points = np.column_stack(
            [width / 2 + radii * np.cos(angles), height / 2 + radii * np.sin(angles)]
        )
        [mask] = coco.frPyObjects([points.ravel().tolist()], height, width)
        value = {"size": [height, width], "counts": mask["counts"].decode()}
        item = f"item-{number // _ANSWERS_AN_ITEM}"
        records.append({"item": item, "annotator": f"p{number % 200}", "value": value})
    return _Crowd("mask", records[:total], records[total:], f"{width}×{height}")
