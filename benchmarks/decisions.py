"""Settling as a subscriber sees it, with and without an audit, and the totals' intervals.

python -m benchmarks.decisions DATASETS [settling] [audited] [totals] [watched]
"""

import csv
import random
import warnings
from collections import Counter
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import livetally
from benchmarks.data import LABEL_SETS, in_parallel, print_table, run_reports

TUNED_ON = (
    *("rte", "temp", "dog", "web", "labelme", "bm"),
    *("zc_all", "sp_amt", "bluebird", "cf", "mmsys1", "product"),
)
OTHERS = ("mmsys2", "zc_us", "wb", "hcb")
RULE, STEPS, SHUFFLES = 0.9, 150, 4
AUDITED, AUDIT_DRAWS = 150, 20
FOR_TOTALS, TOTALS_DRAWS, LOOKS = 100, 40, range(10, 101, 10)

Rows = list[dict[str, Any]]


def read(folder: Path) -> tuple[Rows, dict[str, str]]:
    """Return a set's answers, without any that a later one replaces, and its truth."""
    with (folder / "annotations.csv").open() as answers, (folder / "truth.csv").open() as truth:
        rows = {(row["item"], row["annotator"]): row for row in csv.DictReader(answers)}
        known = {row["item"]: row["value"] for row in csv.DictReader(truth)}
    return [*rows.values()], {item: known[item] for item, _ in rows if item in known}


def fed_live(folder: Path, seed: int, audited: int = 0) -> dict[str, float]:
    """Feed a shuffled set to a `Tally`, and score each other item when it first settles."""
    (rows, truth), rng = read(folder), random.Random(seed)
    rng.shuffle(rows)
    tally = livetally.Tally(
        classes=sorted({it["value"] for it in rows}), settle={"confidence": RULE}
    )
    audit = rng.sample(sorted(truth), min(audited, len(truth) // 2))
    tally.add([{"item": item, "audit": True, "value": truth[item]} for item in audit])
    first, reopened = dict[str, dict[str, Any]](), set[str]()
    for step in range(STEPS):
        for state in tally.add(rows[len(rows) * step // STEPS : len(rows) * (step + 1) // STEPS]):
            if state["state"] == "settled" and "gold" not in state:
                first.setdefault(state["item"], state)
            elif state["item"] in first:
                reopened.add(state["item"])
    scored = [it["estimate"] != truth[item] for item, it in first.items() if item in truth]
    return {
        "wrong": fmean(scored or [0]),
        "claimed": fmean([1 - it["confidence"] for it in first.values()] or [0]),
        "settled": fmean(it["state"] == "settled" for it in tally.items() if "gold" not in it),
        "reopened": len(reopened) / max(len(first), 1),
        "answers": fmean([it["n"] for it in first.values()] or [0]),
    }


def intervals(folder: Path, seed: int, looks: range | None = None) -> dict[str, float]:
    """Audit a set at random, and say which totals' intervals hold the truth at every look."""
    rows, truth = read(folder)
    rows = [row for row in rows if row["item"] in truth]
    size = min(FOR_TOTALS, len(truth) // 2)
    drawn, counts = livetally.sample(rows, size, seed=seed), Counter(truth.values())
    true = {f"share:{label}": count / len(truth) for label, count in counts.items()}
    holds = dict.fromkeys([*true, "accuracy"], True)
    for look in [*(it for it in looks or () if it < size), size]:
        audit = {item: truth[item] for item in drawn[:look]}
        with warnings.catch_warnings(action="ignore"):
            rows_found = livetally.totals(rows, "categorical", audit=audit, size=size)
        found = {it["measure"]: it for it in rows_found}
        others = (
            it for it in livetally.aggregate(rows, "categorical", audit=audit) if "gold" not in it
        )
        true["accuracy"] = fmean(it["estimate"] == truth[it["item"]] for it in others)
        holds = {
            k: holds[k] and found[k]["low"] <= it <= found[k]["high"] for k, it in true.items()
        }
    shares = [name for name in true if name != "accuracy"]
    # How many audited items alone would give an interval as narrow, for each audited here.
    worth = (
        (2 * 1.96) ** 2 * true[it] * (1 - true[it]) / (found[it]["high"] - found[it]["low"]) ** 2
        for it in shares
    )
    return {
        "accuracy covered": holds["accuracy"],
        "shares covered": fmean(holds[it] for it in shares),
        "worth": fmean(worth) / size,
    }


def _by_set(work: Any, datasets: Path, sets: tuple[str, ...], seeds: int, *more: Any) -> list[Rows]:
    jobs = ((datasets / name, seed, *more) for name, seed in product(sets, range(seeds)))
    results = in_parallel(work, jobs)
    return [results[at * seeds : (at + 1) * seeds] for at in range(len(sets))]


def _print(title: str, sets: tuple[str, ...], runs: list[Rows]) -> None:
    names = [*runs[0][0]]
    means = np.array([[fmean(it[name] for it in own) for name in names] for own in runs])
    labelled = zip([*sets, "**mean**"], [*means.tolist(), means.mean(0).tolist()], strict=True)
    rows = [{"set": name} | dict(zip(names, own, strict=True)) for name, own in labelled]
    print_table(title, rows, decimals=3)


def report_settling(datasets: Path) -> None:
    for sets in (TUNED_ON, OTHERS):
        _print(f"First settlements at {RULE}", sets, _by_set(fed_live, datasets, sets, SHUFFLES))


def report_audited(datasets: Path) -> None:
    runs = _by_set(fed_live, datasets, TUNED_ON, AUDIT_DRAWS, AUDITED)
    judged = [[it | {"promise kept": it["wrong"] <= 1 - RULE} for it in own] for own in runs]
    _print(f"The same with {AUDITED} audited items", TUNED_ON, judged)


def report_totals(datasets: Path) -> None:
    runs = _by_set(intervals, datasets, LABEL_SETS, TOTALS_DRAWS)
    _print(f"Totals with {FOR_TOTALS} audited items", LABEL_SETS, runs)


def report_watched(datasets: Path) -> None:
    runs = _by_set(intervals, datasets, LABEL_SETS, TOTALS_DRAWS // 4, LOOKS)
    _print("The same, looked at after every ten", LABEL_SETS, runs)


REPORTS = {
    "settling": report_settling,
    "audited": report_audited,
    "totals": report_totals,
    "watched": report_watched,
}


if __name__ == "__main__":
    run_reports(REPORTS, __doc__)
