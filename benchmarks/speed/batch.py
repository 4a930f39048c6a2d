"""The batch, beside crowd-kit's. Each run has a process of its own, for its peak memory."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd
from pycocotools import mask as coco

import livetally
from benchmarks.speed.crowds import Labels
from livetally.kinds.mask import parse_mask
from scripts.local_service import LIVETALLY

Row = tuple[str, str]


class Cost(NamedTuple):
    seconds: float  # the median of three runs, or crowd-kit's one, after a small one to warm up
    megabytes: float  # at the peak, beyond the table and the libraries
    accuracy: float = 0.0


def _status(field: str) -> float:
    [kilobytes] = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def _measure(
    run: Callable[[Any], Any], table: Any, warming: Any, repeats: int = 3
) -> tuple[Cost, Any]:
    run(warming)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, times = _status("VmRSS"), []
    for _ in range(repeats):
        began = time.perf_counter()
        result = run(table)
        times.append(time.perf_counter() - began)
    return Cost(median(times), _status("VmHWM") - before), result


def _labels(rival: bool, shape: dict[str, int], as_text: bool = False) -> Cost:
    crowd = Labels.of(**shape)
    table = crowd.frame(as_text=as_text)
    if rival:
        from crowdkit.aggregation import DawidSkene

        # With no tolerance it runs all 20 iterations.
        fit = DawidSkene(n_iter=20, tol=float("-inf")).fit_predict
        cost, found = _measure(fit, table, table[:1000], repeats=1)
    else:
        cost, rows = _measure(livetally.aggregate, table, Labels.of(30_000).frame())
        found = rows.set_index("item")["estimate"]
    truth = crowd.truth[found.index.astype(str).str.removeprefix("item-").astype(int)]
    is_right = found.astype(str).str.removeprefix("c").astype(int) == truth
    return cost._replace(accuracy=float(is_right.mean()))


def _masks(rival: bool, folder: Path) -> Cost:
    """Each takes masks in its own form: arrays for crowd-kit, and the file's polygons for us."""
    table = pd.read_csv(folder / "annotations.csv", dtype=str)
    if not rival:
        return _measure(lambda rows: livetally.aggregate(rows, "mask"), table, table[:10])[0]
    from crowdkit.aggregation import SegmentationRASA

    arrays = [coco.decode(parse_mask(json.loads(text))).astype(bool) for text in table["value"]]
    frame = pd.DataFrame(
        {"task": table["item"], "worker": table["annotator"], "segmentation": arrays}
    )
    return _measure(SegmentationRASA().fit_predict, frame, frame[:10], repeats=1)[0]


def _apart(work: Callable[..., Cost], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


@cache
def of_a_million(*, rival: bool) -> Cost:
    return _apart(_labels, rival, {"total": 10**6})


def labels() -> Iterator[Row]:
    ours, theirs = of_a_million(rival=False), of_a_million(rival=True)
    for name, cost in (("livetally", ours), ("crowd-kit DawidSkene", theirs)):
        figures = f"{cost.seconds:.2f} s, {cost.megabytes:,.0f} MiB, accuracy {cost.accuracy:.4f}"
        yield f"1M labels: {name}", figures
    yield "1M labels: times faster", f"{theirs.seconds / ours.seconds:.1f}"
    text = _apart(_labels, False, {"total": 10**6}, True)
    yield "1M labels: livetally, with ids as text", f"{text.seconds:.2f} s"
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Labels.of(1000).frame().to_csv(file.name, index=False)
        command = [*LIVETALLY, "aggregate", file.name]
        cost, _ = _measure(
            lambda it: subprocess.run(it, capture_output=True, check=True), command, command
        )
    yield "`livetally aggregate` on 1,000 rows", f"{cost.seconds:.2f} s"


def masks(datasets: Path) -> Iterator[Row]:
    ours, theirs = (_apart(_masks, rival, datasets / "crowdseg").seconds for rival in (False, True))
    yield "crowdseg: livetally; crowd-kit SegmentationRASA", f"{ours:.2f} s; {theirs:.1f} s"
    yield "crowdseg: times faster", f"{theirs / ours:.1f}"


def growth() -> Iterator[Row]:
    small, large = of_a_million(rival=False), _apart(_labels, False, {"total": 10**7})
    yield "10M labels in batch", f"{large.seconds:.1f} s, {large.megabytes:,.0f} MiB"
    yield "batch: cost an annotation, 10M over 1M", f"{large.seconds / small.seconds / 10:.2f}"


def shapes() -> Iterator[Row]:
    """Each at its size and at a quarter of it."""
    sizes: dict[str, tuple[int, Callable[[int], dict[str, int]]]] = {
        "one item": (20_000, lambda n: {"per_item": n, "annotators": n}),
        "one annotator": (10**6, lambda n: {"per_item": 1, "annotators": 1}),
        "an annotator for each": (10**6, lambda n: {"annotators": n}),
        "1,000 classes": (200_000, lambda n: {"classes": 1000, "annotators": n // 200}),
    }
    for name, (size, shape) in sizes.items():
        part, whole = (_apart(_labels, False, {"total": n, **shape(n)}) for n in (size // 4, size))
        figures = (
            f"{whole.seconds:.2f} s, {whole.megabytes:,.0f} MiB; a quarter, {part.seconds:.2f} s"
        )
        yield f"batch of {size:,}: {name}", figures
