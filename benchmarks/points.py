"""The F1 of `points` on real clicks, and on crowds in which some miss and others invent.

python -m benchmarks.points DATASETS
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import livetally
from benchmarks.data import datasets_argument, print_table

METHODS = ("detection", "coherence", "majority")


def f1_within(states: Iterable[Mapping[str, Any]], truth: Mapping[str, Any], reach: float) -> float:
    found = both = 0
    for state in states:
        ours = np.reshape([it["point"] for it in state["estimate"]], (-1, 2))
        is_near = cdist(ours, np.reshape(truth[state["item"]], (-1, 2))) <= reach
        found += is_near[linear_sum_assignment(is_near, maximize=True)].sum()
        both += sum(is_near.shape)
    return 2 * found / both


def uneven_crowd(seed: int, unit: float = 1) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """Return five answers on each of 100 pictures, the truth, and each annotator's habits.

    A habit is the share of objects missed, and the mean number invented. Clicks are 5 units off.
    """
    rng = np.random.default_rng(seed)
    habits = {f"p{j}": [(0.6, 0.05), (0.05, 4), (0.15, 0.3)][j % 3] for j in range(12)}
    truth = {f"i{n}": rng.uniform(0, 1000, (rng.integers(2, 12), 2)) for n in range(100)}
    records = []
    for item, real in truth.items():
        for name in rng.permutation([*habits])[:5].tolist():
            misses, invented = habits[name]
            seen = rng.normal(real, 5)[rng.random(len(real)) > misses]
            clicks = np.vstack([seen, rng.uniform(0, 1000, (rng.poisson(invented), 2))])
            records.append({"item": item, "annotator": name, "value": (clicks * unit).tolist()})
    return records, {item: it * unit for item, it in truth.items()}, habits


@click.command(help=__doc__)
@datasets_argument
def main(datasets: Path) -> None:
    table, known = (
        pd.read_csv(datasets / "spots" / f"{it}.csv") for it in ("annotations", "truth")
    )
    table["value"], truth = (
        table["value"].map(json.loads),
        {item: json.loads(it) for item, it in known.values},
    )
    few = table.sample(frac=1, random_state=0).groupby("item").head(5)
    rows = []
    for name, cases in {
        "spots": [(table.to_dict("records"), truth, 4)],
        "spots, with 5 answers an item": [(few.to_dict("records"), truth, 4)],
        "simulated": [(*uneven_crowd(seed)[:2], 15) for seed in range(5)],
    }.items():
        scores = {
            method: fmean(
                f1_within(livetally.aggregate(records, "points", method), real, reach)
                for records, real, reach in cases
            )
            for method in METHODS
        }
        rows.append({"set": name, **scores})
    print_table("F1 of points", rows, decimals=3)


if __name__ == "__main__":
    main()
