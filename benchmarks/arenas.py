"""Simulated arenas: how often intervals cover, and speed beside Evalica. Needs livetally[bench].

python -m benchmarks.arenas
"""

import timeit
import warnings
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import livetally
from benchmarks.data import in_parallel, print_table

ARENAS = 200


def arena(
    seed: int, models: int, contexts: int, votes: int, scatter: float, annotators: int = 10**6
) -> tuple[pd.DataFrame, pd.Series]:
    """Return votes, and the true scores. A model's strength on a context has this scatter.

    The true scores are those that endless contexts would give, which the scatter draws together.
    """
    rng = np.random.default_rng(seed)
    strengths, names = rng.normal(0, 0.7, models), np.array([f"m{it}" for it in range(models)])
    on_context = strengths + rng.normal(0, scatter, (contexts, models))
    context, left = rng.integers(contexts, size=votes), rng.integers(models, size=votes)
    right = (left + rng.integers(1, models, size=votes)) % models
    has_won = rng.random(votes) < expit(on_context[context, left] - on_context[context, right])
    table = pd.DataFrame(
        {
            "left": names[left],
            "right": names[right],
            "annotator": np.char.add("p", rng.integers(annotators, size=votes).astype(str)),
            "value": np.where(has_won, "left", "right"),
            "context": context,
        }
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    leads = (strengths[:, None] - strengths)[..., None] + 2**0.5 * scatter * nodes
    wins, truth = expit(leads) @ weights / weights.sum(), np.zeros(models)
    for _ in range(200):
        truth += 2 * (wins - expit(truth[:, None] - truth)).mean(axis=1)
    return table, pd.Series(truth, names)


def coverage(seed: int, *shape: Any) -> dict[str, float]:
    table, truth = arena(seed, *shape)

    def covered(votes: pd.DataFrame, method: str) -> float:
        scores = livetally.aggregate(votes, "pairwise", method).set_index("item")
        return float(truth[scores.index].between(scores["low"], scores["high"]).mean())

    return {
        "covered": covered(table, "bradley-terry"),
        "with crowd-bt": covered(table, "crowd-bt"),
        "covered, ignoring contexts": covered(table.drop(columns="context"), "bradley-terry"),
    }


def report_coverage() -> None:
    rows, names = [], ("models", "contexts", "votes", "scatter")
    for shape in (
        (10, 13, 5000, 1),
        (10, 100, 5000, 1),
        (40, 50, 20_000, 0.5),
        (2, 30, 600, 1),
        (10, 100, 5000, 0),
    ):
        found = in_parallel(coverage, ((seed, *shape) for seed in range(ARENAS)))
        means = {name: fmean(it[name] for it in found) for name in found[0]}
        rows.append(dict(zip(names, map(str, shape), strict=True)) | means)
    print_table("The share of 95% intervals that hold the true score", rows, decimals=3)


def report_speed() -> None:
    import evalica

    def seconds(work: Any) -> float:
        return min(timeit.repeat(work, number=1, repeat=7))

    whole, _ = arena(0, 130, 3000, 300_000, 0.5, annotators=5000)
    winners = whole["value"].map({"left": evalica.Winner.X, "right": evalica.Winner.Y})
    theirs, rows = partial(evalica.bradley_terry, whole["left"], whole["right"], winners), []
    for name, table in {
        "neither": whole.drop(columns=["annotator", "context"]),
        "5,000 annotators": whole.drop(columns="context"),
        "those, and 3,000 contexts": whole,
    }.items():
        row = {
            it: seconds(partial(livetally.aggregate, table, "pairwise", it))
            for it in ("bradley-terry", "crowd-bt")
        }
        rows.append({"annotators and contexts": name, "Evalica": seconds(theirs), **row})
    print_table("Seconds for 300,000 votes on 130 models", rows, decimals=3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report_speed()
    report_coverage()
