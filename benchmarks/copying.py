"""Copying and rushing: what `suggested` and `seconds` gain, and whom their flags accuse.

python -m benchmarks.copying DATASETS [crowds] [methods] [kinds] [real] [rushing]
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from benchmarks.accuracy import GOLD_SHARE
from benchmarks.data import LABEL_SETS, Data, in_parallel, print_table, run_reports
from livetally.annotators.guessing import FEWEST_ANSWERS
from livetally.engine.model import Model
from livetally.evaluation import score
from livetally.records import GOLD, Annotation
from livetally.settings import Settings
from livetally.simulation import Crowd, simulate

CROWDS = 5
METHODS = ("auto", "majority", "dawid-skene", "coherence", "bwa", "ebcc", "glad", "mace")


class Design(NamedTuple):
    """A crowd of labellers. Each copies at their own rate, and otherwise answers for themselves."""

    rates: Sequence[float] = (1, 1, 1, 0, 0, 0, 0)
    model: float = 0.75  # its accuracy
    accuracy: float = 0.88
    answers: int = 7  # on each item
    shows_all: bool = True  # or only the copiers see the suggestion
    guessers: int = 0  # the last so many answer at random


DESIGNS = {
    "3 of 7 always copy": Design(),
    "the same, and only they are shown it": Design(shows_all=False),
    "the same, with a 50% model": Design(model=0.5),
    "the same, with a 95% model": Design(model=0.95),
    "the same, and the rest are 70% right": Design(accuracy=0.7),
    "5 of 7 always copy": Design((1,) * 5 + (0,) * 2),
    "4 of 7 copy 80% of the time": Design((0.8,) * 4 + (0,) * 3),
    "3 of 7 copy half the time": Design((0.5,) * 3 + (0,) * 4),
    "all copy half the time": Design((0.5,) * 7),
    "16 of 40 always copy; 3 answers an item": Design((1,) * 16 + (0,) * 24, answers=3),
    "200 of 500 always copy; 10 answers each": Design((1,) * 200 + (0,) * 300, answers=5),
    "no one copies": Design((0,) * 7),
    "no one copies; a 95% model": Design((0,) * 7, model=0.95),
    "no one copies; a 99% model, 97% right, 2 guess": Design((0,) * 7, 0.99, 0.97, guessers=2),
    "no one of 500 copies; 10 answers each": Design((0,) * 500, answers=5),
}


def label_crowd(design: Design, classes: int = 2, items: int = 1000, seed: int = 0) -> Crowd:
    """The crowd's `cheaters` are those who ever copy."""
    rng, labels = random.Random(seed), [f"c{number}" for number in range(classes)]
    rates = {f"player-{number}": rate for number, rate in enumerate(design.rates)}
    truth, records = {f"item-{number}": rng.choice(labels) for number in range(items)}, []
    guessers = [*rates][len(rates) - design.guessers :]
    for item, true in truth.items():
        suggested = _noisy(true, design.model, labels, rng)
        for name in rng.sample([*rates], design.answers):
            own = _noisy(true, 1 / classes if name in guessers else design.accuracy, labels, rng)
            value = suggested if rng.random() < rates[name] else own
            shown = {"suggested": suggested} if design.shows_all or rates[name] else {}
            records.append({"item": item, "annotator": name, "value": value, **shown})
    return Crowd(records, truth, frozenset(name for name, rate in rates.items() if rate))


def crowd_of_kind(kind: str, copiers: int, items: int = 300, seed: int = 0) -> Crowd:
    """Seven annotators. A quarter of the suggestions are a cheater's, and the rest are good.

    Where values are a matter of degree, the careful accept 70% of the good ones unchanged.
    """
    rng, by_subject = random.Random(seed), defaultdict(list)
    crowd = simulate(kind, items=items, annotators=9, answers=9, cheaters=1 / 9, seed=seed)
    [bad], accepts = crowd.cheaters, Model(Settings(kind)).kind.continuous * 0.7
    good, *names = sorted({it["annotator"] for it in crowd.annotations} - {bad})
    for record in crowd.annotations:
        by_subject[record["item"]].append(record)
    records = []
    for own in by_subject.values():
        source = good if rng.random() < 0.75 else bad
        [suggested] = (it["value"] for it in own if it["annotator"] == source)
        for it in (it for it in own if it["annotator"] in names):
            takes = it["annotator"] in names[:copiers] or rng.random() < accepts * (source == good)
            records.append(it | {"suggested": suggested} | ({"value": suggested} if takes else {}))
    return Crowd(records, crowd.truth, frozenset(names[:copiers]))


def with_model(data: Data, model: float | None, share: float) -> tuple[Data, set[str]]:
    """Show a real crowd a simulated model's labels, and have a share of it copy them all.

    With no accuracy, the model errs as people do: it takes over one real answer on each item.
    """
    rng, by_item = random.Random(0), defaultdict(list)
    for edit in data.edits:
        if isinstance(edit, Annotation) and edit.item in data.truth:
            by_item[edit.item].append(edit)
    labels = sorted({it.value for own in by_item.values() for it in own})
    names = sorted({it.annotator for own in by_item.values() for it in own})
    copiers, edits = {*rng.sample(names, round(share * len(names)))}, list[Any]()
    for item, own in by_item.items():
        rng.shuffle(own)
        if model is None:
            suggested = (own.pop() if own[1:] else own[0]).value
        else:
            suggested = _noisy(data.truth[item], model, labels, rng)
        for it in own:
            value = suggested if it.annotator in copiers else it.value
            edits.append(msgspec.structs.replace(it, value=value, suggested=suggested))
    return replace(data, edits=edits), copiers


def _noisy(true: str, accuracy: float, labels: Sequence[str], rng: random.Random) -> str:
    return true if rng.random() < accuracy else rng.choice([it for it in labels if it != true])


def trial(data: Data, copiers: Collection[str], method: str | None = None) -> dict[str, float]:
    """Fit with and without the suggestions. Flags are counted on those with enough answers."""
    edits = [it for it in data.edits if isinstance(it, Annotation)]
    blind = replace(data, edits=[msgspec.structs.replace(it, suggested=None) for it in edits])
    counts = Counter(it.annotator for it in edits if it.annotator != GOLD)
    judged = {name for name, count in counts.items() if count >= FEWEST_ANSWERS}
    found: dict[str, float] = {"copiers": len(judged & {*copiers})}
    found["careful"] = len(judged) - found["copiers"]
    for name, own in (("without", blind), ("with", data)):
        fit = own.fit(method)
        found[name] = next(it for key, it in score(fit, data.truth).items() if key != "items")
        flags = [(it["annotator"] in copiers, it["flag"]) for it in fit.annotator_rows()]
        found[f"flagged {name}"] = sum(bool(flag) for copies, flag in flags if not copies)
    return found | {
        "found": flags.count((True, "copying")),
        "accused": flags.count((False, "copying")),
    }


def _row(trials: Sequence[dict[str, float]]) -> dict[str, object]:
    mean = {name: fmean(it[name] for it in trials) for name in trials[0]}
    return {
        "without": mean["without"],
        "with": mean["with"],
        "copiers found": f"{mean['found'] / mean['copiers']:.0%}" if mean["copiers"] else "",
        "careful called copying": f"{mean['accused'] / (mean['careful'] or 1):.2%}",
        "careful with any flag, without; with": "; ".join(
            f"{mean[f'flagged {it}'] / (mean['careful'] or 1):.1%}" for it in ("without", "with")
        ),
    }


def label_trial(design: Design, classes: int, method: str | None, seed: int) -> dict[str, float]:
    crowd = label_crowd(design, classes, seed=seed)
    return trial(Data.of(crowd, "categorical"), crowd.cheaters, method)


def kind_trial(kind: str, copiers: int, seed: int) -> dict[str, float]:
    crowd = crowd_of_kind(kind, copiers, seed=seed)
    return trial(Data.of(crowd, kind), crowd.cheaters)


def real_trial(folder: Path, model: float | None, share: float, gold: float) -> dict[str, float]:
    data, copiers = with_model(Data.read_labels(folder), model, share)
    return trial(data.with_gold(gold) if gold else data, copiers)


def _over_crowds(work: Any, designs: dict[str, tuple[Any, ...]]) -> list[dict[str, object]]:
    jobs = [(*design, seed) for design, seed in product(designs.values(), range(CROWDS))]
    trials = in_parallel(work, jobs)
    return [
        {"crowd": name} | _row(trials[at * CROWDS : (at + 1) * CROWDS])
        for at, name in enumerate(designs)
    ]


def report_crowds(datasets: Path) -> None:
    for classes in (2, 10):
        designs = {name: (it, classes, None) for name, it in DESIGNS.items()}
        print_table(f"{classes} classes", _over_crowds(label_trial, designs), 3)


def report_methods(datasets: Path) -> None:
    print_table("Methods", _over_crowds(label_trial, {it: (Design(), 2, it) for it in METHODS}), 3)


def report_kinds(datasets: Path) -> None:
    kinds = ("ordinal", "choice", "multilabel", "number", "box", "boxes", "text", "spans")
    designs = {f"{kind}, {n} copiers": (kind, n) for kind, n in product(kinds, (3, 0))}
    print_table("Kinds", _over_crowds(kind_trial, designs), 3)


def report_real(datasets: Path) -> None:
    rows = []
    for gold, share, model in product((0.0, GOLD_SHARE), (0.4, 0.0), (0.75, 0.95, None)):
        jobs = ((datasets / it, model, share, gold) for it in LABEL_SETS)
        trials = in_parallel(real_trial, jobs)
        changes = sorted(
            zip((it["with"] - it["without"] for it in trials), LABEL_SETS, strict=True)
        )
        worst = ", ".join(f"{name} {change:+.3f}" for change, name in changes[:3])
        about = {"copiers": f"{share:.0%}", "model": f"{model:.0%}" if model else "a person"}
        rows.append({"gold": f"{gold:.0%}"} | about | _row(trials) | {"worst sets": worst})
    print_table("The sixteen sets", rows, 3)


def timed(data: Data, spread: float, rushers: Collection[str], seed: int = 0) -> Data:
    """Give log-normal times, in which annotators' paces have this spread.

    Rushers take a fifth of the usual time, and give another item's answer on half of theirs.
    """
    rng, edits = random.Random(seed), [it for it in data.edits if isinstance(it, Annotation)]
    lengths = defaultdict[str, float](lambda: 10 * rng.lognormvariate(0, 0.5))
    paces = defaultdict[str, float](lambda: rng.lognormvariate(0, spread))
    paces |= dict.fromkeys(rushers, 0.2)

    def with_time(it: Annotation) -> Annotation:
        slips = it.annotator in rushers and rng.random() < 0.5
        seconds = lengths[it.item] * paces[it.annotator] * rng.lognormvariate(0, 0.5)
        value = rng.choice(edits).value if slips else it.value
        return msgspec.structs.replace(it, seconds=seconds, value=value)

    return replace(data, edits=[*map(with_time, edits)])


def rushing_trial(folder: Path, spread: float) -> Counter[tuple[bool, str | None]]:
    data = Data.read_labels(folder)
    names = sorted({it.annotator for it in data.edits if isinstance(it, Annotation)})
    rushers = {*random.Random(0).sample(names, len(names) // 10)}
    rows = timed(data, spread, rushers).fit().annotator_rows()
    return Counter((it["annotator"] in rushers, it["flag"]) for it in rows if it["n"] >= 30)


def report_rushing(datasets: Path) -> None:
    rows = []
    for spread in (0.5, 1.0):
        jobs = ((datasets / it, spread) for it in LABEL_SETS)
        flags = sum(in_parallel(rushing_trial, jobs), Counter())
        rushers = sum(count for (rushes, _), count in flags.items() if rushes)
        others = flags.total() - rushers
        rows.append(
            {
                "spread of paces": str(spread),
                "rushers": rushers,
                "called rushing": f"{flags[True, 'rushing'] / rushers:.0%}",
                "with any flag": f"{1 - flags[True, None] / rushers:.0%}",
                "others": others,
                "others called rushing": f"{flags[False, 'rushing'] / others:.2%}",
            }
        )
    print_table("Rushing, among those with 30 answers", rows)


REPORTS = {
    "crowds": report_crowds,
    "methods": report_methods,
    "kinds": report_kinds,
    "real": report_real,
    "rushing": report_rushing,
}

if __name__ == "__main__":
    run_reports(REPORTS, __doc__)
