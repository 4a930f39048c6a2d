"""What the items' features add: on `labelme_features` beside CROWDLAB, and on other data.

python -m benchmarks.content DATASETS [labelme] [others] [asking] [live]
"""

import heapq
import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import livetally
from benchmarks.data import in_parallel, print_table, run_reports
from livetally.annotators.information_gain import CANDIDATES, gains
from livetally.kinds.base import Outcome

_DRAWS = 5
_ASKED_AT_ONCE = 10


class Set(NamedTuple):
    answers: pd.DataFrame
    features: pd.DataFrame  # indexed by item, like the truth
    truth: pd.Series

    @classmethod
    def read(cls, folder: Path) -> "Set":
        """A set with no features of its own gets 64 that are noise."""
        answers, truth = (
            pd.read_csv(folder / it, dtype=str) for it in ("annotations.csv", "truth.csv")
        )
        known = truth.set_index("item")["value"]
        if (path := folder / "features.csv").exists():
            return cls(answers, pd.read_csv(path, dtype={"item": str}).set_index("item"), known)
        return cls(answers[answers["item"].isin(known.index)], pd.DataFrame(), known).with_noise(64)

    def with_noise(self, length: int, seed: int = 0) -> "Set":
        noise = np.random.default_rng(seed).normal(size=(len(self.truth), length))
        return self._replace(features=pd.DataFrame(noise, self.truth.index))

    def with_signal(self, strength: float) -> "Set":
        """Simulate an embedding, by moving each class's features in a direction of its own."""
        classes = pd.factorize(self.truth)[0]
        centres = np.random.default_rng(1).normal(size=(classes.max() + 1, self.features.shape[1]))
        return self._replace(features=self.features + strength * centres[classes])

    def one_answer_each(self, seed: int, share: float = 1.0) -> "Set":
        first = self.answers.sample(frac=1, random_state=seed).groupby("item").head(1)
        return self._replace(answers=first.head(round(share * len(first))))

    def scores(self, *, use_features: bool, method: str | None = None) -> tuple[float, float]:
        """Return the accuracy, and the expected calibration error over ten bins."""
        features = self.features if use_features else None
        items = livetally.fit(self.answers, "categorical", method, features=features).items
        is_right = items["estimate"].to_numpy() == self.truth[items["item"]].to_numpy()
        confidences = items["confidence"].to_numpy()
        gaps = np.bincount((confidences * 10).astype(int).clip(0, 9), confidences - is_right)
        return float(is_right.mean()), float(np.abs(gaps).sum() / len(items))


def _row(name: str, draws: list[Set]) -> dict[str, object]:
    without, using = (
        np.mean([it.scores(use_features=use) for it in draws], axis=0) for use in (False, True)
    )
    return {
        "data": name,
        "accuracy without": without[0],
        "accuracy with": using[0],
        "calibration error without": without[1],
        "calibration error with": using[1],
    }


def _crowdlab(data: Set) -> float:
    """Give it a cross-validated logistic regression of the majority's labels."""
    from cleanlab import multiannotator
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    wide = data.answers.drop_duplicates(["item", "annotator"], keep="last")
    wide = wide.pivot(index="item", columns="annotator", values="value").astype(float)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    labels = multiannotator.get_majority_vote_label(wide)
    chances = cross_val_predict(
        model, data.features.loc[wide.index], labels, method="predict_proba"
    )
    found = multiannotator.get_label_quality_multiannotator(wide, chances, verbose=False)
    estimates = found["label_quality"]["consensus_label"].to_numpy()
    return float((estimates == data.truth[wide.index].astype(float).to_numpy()).mean())


def labelme(datasets: Path) -> None:
    data = Set.read(datasets / "labelme_features")
    ones = [data.one_answer_each(seed) for seed in range(_DRAWS)]
    rows = [
        _row("all answers", [data]) | {"CROWDLAB": _crowdlab(data)},
        _row("one answer an item", ones),
        _row("one on half of the items", [data.one_answer_each(it, 0.5) for it in range(_DRAWS)]),
        _row("features that are noise", [data.with_noise(512, it) for it in range(_DRAWS)]),
    ]
    print_table("labelme_features", rows, 3)


def _digits() -> Set:
    """Real pictures, labelled by small classifiers, whose errors depend on the pixels."""
    from sklearn.datasets import load_digits
    from sklearn.neighbors import KNeighborsClassifier

    pixels, truth = load_digits(return_X_y=True)
    rng, rows = np.random.default_rng(0), []
    for annotator in range(30):
        taught, asked = np.split(rng.permutation(len(truth))[:220], [40])
        said = KNeighborsClassifier(1).fit(pixels[taught], truth[taught]).predict(pixels[asked])
        rows += [(str(item), annotator, str(it)) for item, it in zip(asked, said, strict=True)]
    ids = pd.Index([*map(str, range(len(truth)))], name="item")
    answers = pd.DataFrame(rows, columns=["item", "annotator", "value"])
    return Set(answers, pd.DataFrame(pixels, ids), pd.Series(truth.astype(str), ids))


def others(datasets: Path) -> None:
    sets = [Set.read(datasets / it) for it in ("dog", "bm", "rte", "bluebird", "cf", "web")]
    rows = [_row("digits", [_digits()])]
    for name, strength in (("noise", 0), ("weak features", 0.1), ("strong features", 0.3)):
        own = [it.with_signal(strength) for it in sets]
        rows.append(_row(f"six crowds, {name}", own))
        rows.append(_row("… one answer an item", [it.one_answer_each(0) for it in own]))
    print_table("Other data", rows, 3)


def _with_features(data: Set, *, use_features: bool = True) -> livetally.Tally:
    tally = livetally.Tally("categorical", classes=sorted({*data.answers["value"]}))
    rows = zip(data.features.index, data.features.to_numpy(), strict=True)
    tally.add([{"item": item, "features": it if use_features else []} for item, it in rows])
    return tally


def _asked(data: Set, tally: livetally.Tally, seed: int) -> Iterator[int]:
    """Ask as `/next` does, among the items that have answers left. Yields the answers used."""
    left: dict[str, list[Any]] = {}
    for record in data.answers.sample(frac=1, random_state=seed).to_dict("records"):
        left.setdefault(record["item"], []).append(record)
    used = 0
    while left:
        states = [it for it in tally.items() if it["item"] in left]
        random.Random(used + seed).shuffle(states)
        least_sure = heapq.nsmallest(CANDIDATES, states, key=lambda it: it["confidence"])
        worth = gains(((it["item"], _outcome(it)) for it in least_sure), 0.75, None)
        chosen = heapq.nlargest(_ASKED_AT_ONCE, worth, key=worth.__getitem__)
        tally.add([left[item].pop() for item in chosen])
        left = {item: own for item, own in left.items() if own}
        yield (used := used + len(chosen))


def _outcome(state: Mapping[str, Any]) -> Outcome:
    fields = ("estimate", "confidence", "n", "tie", "probabilities")
    return Outcome(*map(state.get, fields))  # type: ignore[arg-type]


def _share_needed(folder: Path, use_features: bool, seed: int) -> float:
    data = Set.read(folder)
    goal, _ = data.scores(use_features=False, method="majority")
    tally, truth = _with_features(data, use_features=use_features), data.truth.to_dict()
    for used in _asked(data, tally, seed):
        if fmean(it["estimate"] == truth[it["item"]] for it in tally.items()) >= goal:
            return used / len(data.answers)
    return 1.0


def asking(datasets: Path) -> None:
    rows = []
    for use_features in (False, True):
        jobs = [(datasets / "labelme_features", use_features, seed) for seed in range(_DRAWS)]
        shares = in_parallel(_share_needed, jobs)
        rows.append({"features": use_features, "mean": fmean(shares), "most": max(shares)})
    print_table("The share of the answers that first matches a vote on all of them", rows, 3)


def live(datasets: Path) -> None:
    data, shares = Set.read(datasets / "labelme_features"), []
    exact = livetally.fit(data.answers, "categorical", features=data.features).items
    for seed in range(_DRAWS):
        tally = _with_features(data)
        for record in data.answers.sample(frac=1, random_state=seed).to_dict("records"):
            tally.add(record)
        found = {it["item"]: it["estimate"] for it in tally.items()}
        shares.append(float((exact["item"].map(found) == exact["estimate"]).mean()))
    print_table("Live agreement with the batch", [{"mean": fmean(shares), "least": min(shares)}], 3)


if __name__ == "__main__":
    run_reports({it.__name__: it for it in (labelme, others, asking, live)}, __doc__)
