"""Calibration, settling and choosing what to ask.

python -m benchmarks.operation DATASETS [calibration] [settling] [asking]
"""

import random
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.accuracy import GOLD_SHARE
from benchmarks.data import (
    LABEL_SETS,
    Data,
    in_parallel,
    print_table,
    run_reports,
)
from benchmarks.kinds import SETS as OTHER_SETS
from benchmarks.kinds import load
from livetally import Tally
from livetally.annotators.information_gain import CANDIDATES, gains
from livetally.engine.batch.fit import Fit
from livetally.engine.model import Model
from livetally.evaluation import score
from livetally.evaluation.replay import replay
from livetally.settings import Settings
from livetally.simulation import simulate

SETTLING_SETS = ("rte", "temp", "dog", "sp_amt", "bluebird")
SETTLE_AT = 0.87
SHUFFLES, CROWDS = 20, 10
TARGETS = (0.85, 0.9, 0.95)


def calibration_error(fit: Fit, data: Data, items: list[str]) -> float:
    """Ten bins of equal width. An item's result is its estimate's similarity to the truth."""
    kind, outcomes = fit.model.kind, [fit.outcomes[item] for item in items]
    confidences = np.array([outcome.confidence for outcome in outcomes])
    truths = (kind.certain(data.truth[item]) for item in items)
    results = 1 - np.array([*map(kind.distance, truths, outcomes)])
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - results)).sum() / len(items))


def calibration(datasets: Path, name: str) -> dict[str, object]:
    data = load(datasets, name) if name in OTHER_SETS else Data.read_labels(datasets / name)
    plain, informed = data.fit(), data.with_gold(GOLD_SHARE).fit()
    items = sorted(data.truth.keys() & plain.outcomes.keys())
    others = [item for item in items if not informed.outcomes[item].gold]
    return {
        "set": name,
        "no gold": calibration_error(plain, data, items),
        "with gold": calibration_error(informed, data, others),
    }


def settling(folder: Path, seed: int) -> tuple[float, float, float]:
    data = Data.read_labels(folder)
    settings = Settings(data.kind, settle={"confidence": SETTLE_AT})
    result = replay(Model(settings), data.edits, shuffle=seed)
    used = 1 - result.dropped / len(data.edits)
    return used, score(result, data.truth)["accuracy"], data.figures("majority")["accuracy"]


def asking(guided: bool, seed: int) -> list[int | None]:
    """Players turn up at random. Gives the answers that it took to reach each target accuracy."""
    crowd = simulate("categorical", items=300, annotators=40, answers=40, seed=seed)
    would_say = {(row["item"], row["annotator"]): row for row in crowd.annotations}
    players, rng = sorted({name for _, name in would_say}), random.Random(seed)
    tally = Tally(classes=sorted({*crowd.truth.values()}))
    tally.add([{"item": item, "metadata": {}} for item in crowd.truth])
    project, reached = tally._project, dict.fromkeys(TARGETS)
    for asked in range(1, 4000):
        player = rng.choice(players)
        unseen = {n: it.outcome for n, it in project.stored.items() if not it.knows(player)}
        if guided:
            least_sure = sorted(unseen, key=lambda name: unseen[name].confidence)[: CANDIDATES + 1]
            [quality], _ = project.model.rate([player], project.statistics([player]))
            candidates = ((name, unseen[name]) for name in least_sure)
            worth = gains(candidates, quality, project.review_of(player)[1])
            item = max(worth, key=worth.__getitem__)
        else:
            item = rng.choice([*unseen])
        tally.add(would_say[item, player])
        right = fmean(it.outcome.estimate == crowd.truth[n] for n, it in project.stored.items())
        reached |= {goal: asked for goal in TARGETS if right >= goal and not reached[goal]}
        if all(reached.values()):
            break
    return [*reached.values()]


def report_calibration(datasets: Path) -> None:
    others = [name for name, (kind, _) in OTHER_SETS.items() if kind != "pairwise"]
    rows = in_parallel(calibration, product([datasets], [*LABEL_SETS, "millionaire", *others]))
    sixteen = rows[: len(LABEL_SETS)]
    means = {
        key: fmean(float(str(row[key])) for row in sixteen) for key in ("no gold", "with gold")
    }
    table = [*sixteen, {"set": "**mean**", **means}, *rows[len(LABEL_SETS) :]]
    print_table("Expected calibration error", table, decimals=3)


def report_settling(datasets: Path) -> None:
    jobs = product([datasets / name for name in SETTLING_SETS], range(SHUFFLES))
    figures = np.reshape(in_parallel(settling, jobs), (-1, SHUFFLES, 3)).mean(axis=1)
    rows = [
        {"set": name, "used": f"{used:.1%}", "accuracy": ours, "majority on all": theirs}
        for name, (used, ours, theirs) in zip(
            [*SETTLING_SETS, "**mean**"], [*figures, figures.mean(axis=0)], strict=True
        )
    ]
    print_table(f"Settling at {SETTLE_AT}", rows, decimals=3)


def report_asking(datasets: Path) -> None:
    rows = []
    for name, guided in (("at random", False), ("next", True)):
        runs = in_parallel(asking, product([guided], range(CROWDS)))
        cells = (
            f"{fmean(counts):,.0f}" if all(counts) else "" for counts in zip(*runs, strict=True)
        )
        rows.append({"asking": name, **dict(zip(map(str, TARGETS), cells, strict=True))})
    print_table("Answers needed to reach an accuracy", rows)


REPORTS = {
    "calibration": report_calibration,
    "settling": report_settling,
    "asking": report_asking,
}


if __name__ == "__main__":
    run_reports(REPORTS, __doc__)
