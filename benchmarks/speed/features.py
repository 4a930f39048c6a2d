"""What 512 features on each of 100,000 items cost, in batch and live."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

import livetally
from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import Deployment, deploy
from benchmarks.speed.installations import CHECKOUT
from benchmarks.speed.intake import Sample, time_intake
from benchmarks.speed.topics import in_lists
from benchmarks.speed.trial import CpuUse, Figure, Result, Trial, check

_LENGTH = 512


def features(trial: Trial) -> Iterator[Result]:
    """The same labels with features and without, in batch and live; this checkout only."""
    if trial.installation != CHECKOUT:
        return
    import pandas as pd

    crowd, rng = Labels.of(trial.size(500_000)), np.random.default_rng(0)
    centres = rng.normal(size=(len(crowd.classes), _LENGTH))
    table = (rng.normal(size=(len(crowd.truth), _LENGTH)) + centres[crowd.truth] / 10).round(3)
    frame, given = crowd.frame(), pd.DataFrame(table)
    without, using = (min(_time_batch(frame, it) for _ in range(3)) for it in (None, given))
    yield Figure(f"Batch of {len(table):,} items with {_LENGTH} features", using, "s")
    yield Figure("… over the same without", using / without, "×")

    seconds = {False: 0.0, True: 0.0}
    with deploy(trial.installation) as deployment:
        deployment.start_warm()
        for turn, has_features in enumerate((False, True, True, False)):
            project = deployment.create(f"features-{turn}", for_labels="auto")
            sample = _time_live(deployment, project, crowd, table, has_features)
            seconds[has_features] += sample.seconds
            yield CpuUse(
                sample.cpu, len(crowd.item), f"Labels with{'out' * (not has_features)} features"
            )
            deployment.delete(project)
    yield Figure("Live intake with features", 2 * len(crowd.item) / seconds[True], "a second")
    yield Figure("… its time over the same without", seconds[True] / seconds[False], "×")


def _time_batch(frame: Any, given: Any) -> float:
    began = time.perf_counter()
    result = livetally.fit(frame, features=given)
    check(len(result.items) > 0, "the batch estimated nothing")
    check(given is None or bool(result.content and result.content["used"]), "features are unused")
    return time.perf_counter() - began


def _time_live(
    deployment: Deployment, project: str, crowd: Labels, table: Any, has_features: bool
) -> Sample:
    """Register the items, with their features or with none, and then time their answers."""
    rows = (
        {"item": f"item-{at}", "features": it if has_features else []}
        for at, it in enumerate(table)
    )
    while some := [*islice(rows, 1000)]:
        deployment.client.send(project, some)
    deployment.make_exact(project)
    return time_intake(deployment, project, [*crowd.records()], in_lists, others=len(table))
