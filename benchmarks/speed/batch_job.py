"""Times one batch, in a process of its own, under whichever installation's Python runs it.

The arguments are a function's name and its keywords as JSON. It prints a `Cost` as JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd
from pycocotools import mask as coco

import livetally
from benchmarks.speed.crowds import Labels
from benchmarks.speed.processes import mebibytes


class Cost(NamedTuple):
    seconds: float  # the median of three runs, or crowd-kit's one, after a small one to warm up
    mebibytes: float  # at the peak, beyond the table and the libraries
    items: int  # that got an estimate
    accuracy: float = 0.0


def labels(
    *,
    peer: bool = False,
    as_text: bool = False,
    gold: int = 0,
    method: str = "dawid-skene",
    **shape: Any,
) -> Cost:
    """Time a simulated crowd: our method to convergence, or 20 rounds of crowd-kit's.

    With some `gold` items, the rows also have times.
    """
    crowd = Labels.of(**shape)
    table = crowd.frame(as_text=as_text)
    known = pd.Series(crowd.truth[:gold], name="true_label").rename_axis("task") if gold else None
    if gold:
        table["time"] = crowd.times()
    if peer:
        cost, found = _measure(lambda it: with_crowd_kit(it, known), table, table[:1000], repeats=1)
    else:
        cost, rows = _measure(
            lambda it: livetally.aggregate(it, method=method, gold=known),
            table,
            Labels.of(30_000).frame(),
        )
        found = rows.set_index("item")["estimate"]
    truth = crowd.truth[found.index.astype(str).str.removeprefix("item-").astype(int)]
    is_right = found.astype(str).str.removeprefix("c").astype(int) == truth
    return cost._replace(accuracy=float(is_right.mean()))


def with_crowd_kit(table: Any, gold: Any) -> Any:
    """Do what its user would: keep each worker's latest answer, and run 20 rounds."""
    from crowdkit.aggregation import DawidSkene

    if "time" in table:
        table = table.sort_values("time").drop_duplicates(["task", "worker"], keep="last")
    if gold is not None:
        gold = gold[gold.index.isin(table["task"])]
    return DawidSkene(n_iter=20, tol=float("-inf")).fit_predict(table, gold)  # it never stops early


def masks(*, file: str, peer: bool = False) -> Cost:
    """Time a file of masks, in each one's own form: polygons for us, and arrays for crowd-kit."""
    table = pd.read_csv(file, dtype=str)
    if not peer:
        return _measure(lambda rows: livetally.aggregate(rows, "mask"), table, table[:10])[0]
    from crowdkit.aggregation import SegmentationRASA

    arrays = [
        coco.decode(coco.merge(coco.frPyObjects(mask["polygons"], *mask["size"]))).astype(bool)
        for mask in map(json.loads, table["value"])
    ]
    frame = pd.DataFrame(
        {"task": table["item"], "worker": table["annotator"], "segmentation": arrays}
    )
    return _measure(SegmentationRASA().fit_predict, frame, frame[:10], repeats=1)[0]


def _measure(
    run: Callable[[Any], Any], table: Any, warm_up: Any, repeats: int = 3
) -> tuple[Cost, Any]:
    run(warm_up)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, times = mebibytes(os.getpid()), []
    for _ in range(repeats):
        began = time.perf_counter()
        result = run(table)
        times.append(time.perf_counter() - began)
    return Cost(median(times), mebibytes(os.getpid(), peak=True) - before, len(result)), result


if __name__ == "__main__":
    jobs: dict[str, Callable[..., Cost]] = {"labels": labels, "masks": masks}
    print(json.dumps(jobs[sys.argv[1]](**json.loads(sys.argv[2]))))
