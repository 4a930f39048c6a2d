"""Every other kind's live rate, and awkward shapes; and how long each holds up another project."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from benchmarks.speed.batch import Row
from benchmarks.speed.crowds import Labels
from benchmarks.speed.rig import Rig, packed
from livetally.kinds.mask import parse_mask
from livetally.simulation import simulate

_CLASSES = {"binary": ["no", "yes"], "multilabel": list("abcde")}


def _masks(height: int, width: int, items: int) -> Iterator[dict[str, Any]]:
    """Five outlines of a blob, half as wide as the picture is high, as compressed RLE."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    for number in rng.permutation(5 * items).tolist():
        radii = height / 4 * rng.normal(1, 0.04, len(angles))
        points = np.column_stack(
            [width / 2 + radii * np.cos(angles), height / 2 + radii * np.sin(angles)]
        )
        value = parse_mask({"size": [height, width], "polygons": [points.ravel().tolist()]})
        yield {"item": f"item-{number // 5}", "annotator": f"p{number % 200}", "value": value}


def _beside_another(
    rig: Rig, kind: str, classes: Sequence[str] | None, records: Iterable[dict[str, Any]]
) -> str:
    bodies, waits = packed(records), [0.0]
    with (
        rig.project("number") as other,
        rig.project(kind, classes) as name,
        rig.workers(name),
        ThreadPoolExecutor() as threads,
    ):
        rate = threads.submit(rig.rate, name, bodies)
        while not rate.done():
            began = time.perf_counter()
            rig.client.send(other, {"item": len(waits), "annotator": "p", "value": 1}, wait=True)
            waits.append(time.perf_counter() - began)
            time.sleep(0.2)
        return f"{rate.result():,.0f} a second; another project waits up to {max(waits):.1f} s"


def kinds(rig: Rig) -> Iterator[Row]:
    for kind in ("binary", "multilabel", "number", "vector", "box", "boxes", "ranking"):
        items, classes = 2000 if kind == "boxes" else 8000, _CLASSES.get(kind)
        crowd = simulate(kind, items=items, annotators=1000, classes=classes)
        yield kind, _beside_another(rig, kind, classes, crowd.annotations)
    for height, width, items in ((480, 640, 1000), (1080, 1920, 500)):
        yield (
            f"mask, {width}×{height}",
            _beside_another(rig, "mask", None, _masks(height, width, items)),
        )


def shapes(rig: Rig) -> Iterator[Row]:
    for name, crowd in {
        "one item with 20,000 answers": Labels.of(20_000, per_item=20_000, annotators=20_000),
        "one annotator with 1M": Labels.of(10**6, per_item=1, annotators=1),
        "1M annotators with one each": Labels.of(10**6, annotators=10**6),
        "1,000 classes": Labels.of(20_000, classes=1000),
    }.items():
        yield f"live: {name}", _beside_another(rig, "categorical", crowd.classes, crowd.records())
