"""What every kind and method must do. A new one is found and tested with no edit here."""

import json
import random
import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import Tally, aggregate, rate_annotators, weigh_annotations
from livetally.batch.job import fit_edits
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.explain.audit import audit
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.evaluation import score
from livetally.evaluation.measures import LOWER_IS_BETTER
from livetally.kinds import KINDS, methods_for
from livetally.kinds.custom import custom_kind
from livetally.mapreduce.parts import Parts
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import (
    answer,
    assert_same_fit,
    assert_same_results,
    gold,
    histories,
    in_batches,
)

EXAMPLE = runpy.run_path(Path(__file__).parent.parent / "examples" / "angle" / "angle.py")
ALL_KINDS = KINDS | {"angle": custom_kind("angle", SimpleNamespace(**EXAMPLE))}
ODD_SIZES = {"vector": [1, 2], "mask": {"size": [1, 2], "counts": [1, 1]}}

some_misfits = pytest.mark.filterwarnings(
    "ignore:(?s).*(its size is|item's options|never compared)"
)


@cache
def crowd_of(kind, classes, items, annotators, answers=5):
    if kind == "pairwise":  # as many answers, on fewer items
        items, answers = items // 2, min(answers * 2, annotators)
    crowd = simulate(
        kind.replace("angle", "number"),
        items=items,
        annotators=annotators,
        answers=answers,
        classes=classes,
    )
    if kind == "pairwise":
        once = {
            (it["annotator"], *sorted([it["left"], it["right"]])): it for it in crowd.annotations
        }
        return SimpleNamespace(records=[*once.values()], **vars(crowd))
    parse = Model(Settings(kind)).kind.parse
    stretched = (lambda number: round(number * 3.6) % 360) if kind == "angle" else parse
    records = [{**record, "value": stretched(record["value"])} for record in crowd.annotations]
    truth = {item: stretched(value) for item, value in crowd.truth.items()}
    return SimpleNamespace(records=records, truth=truth, cheaters=crowd.cheaters)


@cache
def classes_of(kind):
    values = (record["value"] for record in crowd_of(kind, None, items=20, annotators=12).records)
    return Model(Settings(kind)).learn(values).settings.classes


@cache
def two_values_of(kind, classes):
    records = crowd_of(kind, classes, items=20, annotators=12).records
    first, *others = filter(None, (record["value"] for record in records))
    similarity = Model(Settings(kind)).kind.similarity
    return first, min(others, key=lambda other: similarity(first, other))


class Case(NamedTuple):
    kind: str
    method: str
    options: dict | None = None
    classes: tuple | None = None

    def __str__(self):
        many = [f"{len(self.classes)}-classes"] if self.classes else []
        return "-".join([self.kind, self.method, *map(str, (self.options or {}).values()), *many])

    @property
    def settings(self):
        classes = self.classes or classes_of(self.kind)
        options = {"restarts": 2} if self.method == "ebcc" else self.options or {}
        return {**self._asdict(), "options": options, "classes": classes}

    @property
    def crowd(self):
        return crowd_of(self.kind, self.classes, items=20, annotators=12).records

    @property
    def values(self):
        if self.kind == "pairwise":
            return ["left", "right", "tie"]
        return [record["value"] for record in self.crowd[:20]]

    @property
    def histories(self):
        found = histories(self.values + [ODD_SIZES.get(self.kind, self.values[0])] * 5)
        if self.kind == "choice":
            return found.map(with_options(self.values))
        return found.map(on_pairs) if self.kind == "pairwise" else found

    @property
    def two_values(self):
        """Values that differ, and of which neither is empty."""
        is_pairwise = self.kind == "pairwise"
        return ("left", "right") if is_pairwise else two_values_of(self.kind, self.classes)


def has_variants(kind):
    coherence = methods_for(kind).get("coherence")
    return coherence and "variant" in coherence.options_type.__struct_fields__


def on_pairs(history):
    """Answers and gold go to pairs of x, y and z, and so does one deletion; the rest to those."""

    def moved(record):
        left, right = {"a": "xy", "b": "yz", "c": "zx", "d": "yx"}[record["item"]]
        if "metadata" in record or (record.get("delete") and record["item"] != "d"):
            return record | {"item": left}
        if record.get("gold") and record["item"] == "d":
            return record | {"item": left, "value": record["value"] and 1.5}
        return record | {"item": None, "left": left, "right": right}

    return [moved(record) if "item" in record else record for record in history]


def with_options(values):
    options = [*dict.fromkeys(values)][:4]
    return lambda history: [it | {"options": options} if "metadata" in it else it for it in history]


def withdrawn(record):
    return record | {"value": None, "retract": True}


def as_value(case, estimate):
    """An estimate may say more than a value does, as of each box's confidence."""
    return Model(Settings(**case.settings)).kind.parse(estimate)


# Some methods run the same code for two kinds: binary is categorical, and a number is a vector.
COVERED = {
    "binary": methods_for(KINDS["categorical"]),
    "ordinal": ("dawid-skene", "majority"),
    "number": ("mean", "median"),
}
CASES = [
    Case(name, method)
    for name, kind in ALL_KINDS.items()
    for method in methods_for(kind)
    if method == kind.default_method or method not in COVERED.get(name, ())
]
CASES += [
    Case(name, "coherence", {"variant": "paper"})
    for name, kind in ALL_KINDS.items()
    if name != "number" and has_variants(kind)
]
CASES += [
    Case("box", "coherence", {"variant": "paper", "estimate": "median"}),
    Case("binary", "worker-history", {"evaluation": "hard", "discriminate": True}),
    Case("categorical", "auto", classes=tuple(f"c{number}" for number in range(25))),
    Case("ordinal", "auto", classes=tuple(map(str, range(25)))),
    Case("categorical", "dawid-skene", classes=tuple(f"c{number}" for number in range(120))),
]
DEFAULTS = [Case(name, kind.default_method) for name, kind in ALL_KINDS.items()]


@pytest.fixture(params=CASES, ids=str)
def case(request, monkeypatch):
    monkeypatch.setitem(KINDS, "angle", ALL_KINDS["angle"])
    return request.param


def on(cases, slow=False):
    """Run a check on these cases. `make test` runs a slow check only on each kind's default."""
    marked = [
        pytest.param(it, marks=[pytest.mark.system] * (slow and it not in DEFAULTS)) for it in cases
    ]
    return pytest.mark.parametrize("case", marked, ids=str, indirect=True)


# A comparison is no answer on an item. tests/core/test_pairwise.py has these checks' likes for it.
ON_ITEMS = [it for it in CASES if not ALL_KINDS[it.kind].compares]
on_items = on(ON_ITEMS)
# Repeats, revisions and retractions are resolved before any method sees the answers.
once_for_each_kind = on(DEFAULTS)


def discrete(state):
    return [state.get(field) for field in ("item", "state", "version", "gold", "metadata")]


def problems_of(tally):
    project = tally._project
    return audit(project, project.stored, project.answer_counts)


def test_row_order_changes_nothing(case):
    shuffled = random.Random(1).sample(case.crowd, len(case.crowd))
    for run in (aggregate, rate_annotators, weigh_annotations):
        assert run(shuffled, **case.settings) == run(case.crowd, **case.settings)


@once_for_each_kind
def test_repeats_count_once(case):
    assert aggregate(case.crowd * 3, **case.settings) == aggregate(case.crowd, **case.settings)
    tally = Tally(**case.settings)
    tally.add(case.crowd)
    before = tally.items()
    assert tally.add(case.crowd) == []
    assert tally.items() == before


@once_for_each_kind
def test_a_revision_leaves_no_trace(case):
    first_thoughts = [{**record, "value": case.values[0]} for record in case.crowd]
    wanted = aggregate(case.crowd, **case.settings)
    assert aggregate(first_thoughts + case.crowd, **case.settings) == wanted
    tally = Tally(**case.settings)
    tally.add(first_thoughts)
    tally.add(case.crowd)
    tally.resync()
    assert_same_results(tally.items(), wanted, tolerance=0)


@once_for_each_kind
def test_a_retraction_leaves_no_trace(case):
    kept, retractions = case.crowd[::2], [*map(withdrawn, case.crowd[1::2])]
    assert aggregate(case.crowd + retractions, **case.settings) == aggregate(kept, **case.settings)


def test_retracting_everything_returns_every_sum_to_zero(case):
    tally = Tally(**case.settings)
    for batch in in_batches(case.crowd, random.Random(0)):
        tally.add(batch)
    for batch in in_batches(case.crowd, random.Random(1)):
        tally.add([*map(withdrawn, batch)])
    assert tally.items() == tally.annotators() == []
    everyone = list(tally._project.answer_counts)
    assert not any(map(np.any, tally._project.statistics(everyone)))


@some_misfits
@examples(7)
@given(data=st.data(), seed=st.integers(0, 99))
def test_any_history_keeps_its_sums_and_ends_as_the_batch(case, data, seed):
    history, rng = data.draw(case.histories), random.Random(seed)
    tally, heard = Tally(**case.settings, settle={"confidence": 0.7, "max_answers": 4}), {}
    for batch in in_batches(rng.sample(history, len(history)), rng):
        changed = tally.add(batch) + (tally.resync() if rng.random() < 0.2 else [])
        heard |= {state["item"]: state for state in changed}
        assert problems_of(tally) == []
        present = [state for _, state in sorted(heard.items()) if state["state"] != "deleted"]
        assert [*map(discrete, present)] == [*map(discrete, tally.items())]
        assert_same_results(present, tally.items(), tolerance=1e-3, estimate_tolerance=2)
    tally.resync()
    assert problems_of(tally) == []
    assert_same_results(tally.items(), aggregate(history, **case.settings), tolerance=0)
    assert tally.annotators() == rate_annotators(history, **case.settings)


@on(CASES, slow=True)
@some_misfits
@examples(3)
@given(data=st.data(), seed=st.integers(0, 99))
def test_redis_follows_any_history_as_memory_does(case, driver, data, seed):
    history, settings = data.draw(case.histories), case.settings
    driver.create(**settings)
    tally = Tally(**settings, auto_resync=False)
    for batch in in_batches(history, random.Random(seed)):
        driver.append(batch) if case.kind == "choice" else driver.send(
            batch
        )  # past the API's check
        driver.catch_up()
        tally.add(batch)
    assert_same_results(driver.items(), tally.items())
    assert driver.verify() == []
    driver.ban("u")
    driver.send(history[:3])
    driver.resync()
    assert driver.verify() == []
    without = [record for record in history if record.get("annotator") != "u"]
    assert_same_results(driver.items(), aggregate(without, **settings), tolerance=0)
    driver.ban("u", banned=False)
    driver.resync()
    assert driver.verify() == []
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(history, **settings), tolerance=0)
    rated = rate_annotators(history, **settings)
    assert [
        {key: it for key, it in state.items() if key not in ("banned", "version", "epoch")}
        for state in driver.annotators()
    ] == rated


@pytest.mark.parametrize("shape", ["none", "lone", "unanimous", "opposed", "deep"])
def test_output_is_finite(case, shape):
    first, other = case.two_values
    records = {
        "none": [],
        "lone": [answer("i", "a", first)],
        "unanimous": [answer(i, a, first) for i in range(30) for a in range(4)],
        "opposed": [answer(i, a, v) for i in range(30) for a, v in enumerate([first, other])],
        "deep": [answer("i", a, first if a % 3 else other) for a in range(600)],
    }[shape]
    if case.kind == "pairwise":
        records = [it | {"item": None, "left": it["item"], "right": "other"} for it in records]
    tally = Tally(**case.settings, auto_resync=False)
    tally.add(records)
    states = aggregate(records, **case.settings) + tally.items()
    annotators = rate_annotators(records, **case.settings) + tally.annotators()
    json.dumps([states, annotators], allow_nan=False)
    named = {it.get(field) for it in records for field in ("item", "left", "right")} - {None}
    assert len(states) == 2 * len(named)
    assert all(0 <= state["confidence"] <= 1 for state in states)
    assert all(0 <= state["quality"] <= 1 for state in annotators)


@on_items
def test_a_packed_value_parses_to_itself(case):
    kind = Model(Settings(**case.settings)).kind
    packed = [kind.parse(value) for value in case.values]
    assert [kind.parse(value) for value in packed] == packed


def test_the_honest_score_above_the_cheaters(case):
    crowd = crowd_of(case.kind, case.classes, items=120, annotators=20)
    needs_gold = Model(Settings(**case.settings)).method.needs_gold
    known = dict(list(crowd.truth.items())[: 80 * needs_gold])
    qualities = {False: [], True: []}
    for state in rate_annotators(crowd.records, **case.settings, gold=known):
        qualities[state["annotator"] in crowd.cheaters].append(state["quality"])
    assert np.mean(qualities[False]) > 1.2 * np.mean(qualities[True])


def test_the_first_measure_prefers_the_truth_to_other_items_truths(case):
    crowd = crowd_of(case.kind, case.classes, items=20, annotators=12)
    model = Model(Settings(**case.settings))
    edits = Intake(model.kind).edits(enumerate(crowd.records), Skipped("record", strict=True))
    fit, values = fit_edits(model, list(edits)), [*crowd.truth.values()]
    shifted = dict(zip(crowd.truth, values[1:] + values[:1], strict=True))
    right, wrong = score(fit, crowd.truth), score(fit, shifted)
    _, name, *_ = right
    assert right[name] < wrong[name] if name in LOWER_IS_BETTER else right[name] > wrong[name]


@on_items
def test_a_lone_answer_stands_but_is_not_certain(case):
    value, _ = case.two_values
    [state] = aggregate([answer("i", "p", value)], **case.settings)
    assert as_value(case, state["estimate"]) == value
    assert 0.1 < state["confidence"] < 0.9


@on_items
def test_agreement_raises_the_confidence(case):
    first, other = case.two_values
    records = [answer("agreed", p, first) for p in "abcd"]
    records += [answer("split", p, v) for p, v in zip("efgh", [first, other] * 2, strict=True)]
    agreed, split = aggregate(case.crowd + records, **case.settings)[:: len(case.crowd) // 5 + 1]
    assert as_value(case, agreed["estimate"]) == first
    assert agreed["confidence"] > split["confidence"]


@on_items
def test_gold_pins_an_item_until_it_is_withdrawn(case):
    said, known = case.two_values
    records = [*case.crowd, *(answer("i", p, said) for p in "abc")]
    tally = Tally(**case.settings)
    tally.add(records)
    changed = tally.add([gold("i", known), gold("unanswered", known)])
    batch = aggregate(records, **case.settings, gold={"i": known, "unanswered": known})
    for states in (changed, batch):
        pins = [
            (s["item"], as_value(case, s["estimate"]), s["confidence"], s["n"])
            for s in states
            if "gold" in s
        ]
        assert pins == [("i", known, 1, 3), ("unanswered", known, 1, 0)]
    freed, gone = tally.add([gold("i"), gold("unanswered")])
    assert ("gold" in freed, gone["state"]) == (False, "deleted")
    tally.resync()
    assert_same_results(tally.items(), aggregate(records, **case.settings), tolerance=0)


@on_items
def test_gold_unseats_a_majority_in_league(case):
    """Two annotators are always right. Three always give the other value."""
    values = case.two_values
    truth = {f"i{number:02}": values[number % 2] for number in range(30)}
    records = [
        answer(item, name, value if name in "ab" else values[value == values[0]])
        for item, value in truth.items()
        for name in "abxyz"
    ]
    known = dict(list(truth.items())[:20])
    a, _, x, _, _ = rate_annotators(records, **case.settings, gold=known)
    assert a["quality"] > x["quality"]
    if Model(Settings(**case.settings)).method.weighted:
        similarity = Model(Settings(case.kind)).kind.similarity
        estimate = aggregate(records, **case.settings, gold=known)[-1]["estimate"]
        assert similarity(estimate, values[1]) > similarity(estimate, values[0])


@on(ON_ITEMS, slow=True)
def test_live_weights_after_a_resync_are_the_batchs(case):
    crowd = crowd_of(case.kind, case.classes, items=120, annotators=20).records
    tally = Tally(**case.settings)
    tally.add(crowd)
    assert tally.exact
    wanted = weigh_annotations(crowd, **case.settings)
    found = [row for s in tally.items() for row in tally.item(s["item"], answers=True)["answers"]]
    assert [(r["annotator"], r["value"]) for r in found] == [
        (r["annotator"], r["value"]) for r in wanted
    ]
    apart = sum(abs(a["weight"] - b["weight"]) for a, b in zip(found, wanted, strict=True))
    assert apart <= 0.1 * sum(abs(row["weight"]) for row in wanted)


@on(CASES, slow=True)
@some_misfits
@examples(5)
@given(data=st.data())
def test_any_split_into_parts_gives_the_same_results(case, data):
    """With gold, cheats, a constant annotator, lone answers, and parts that are empty."""
    crowd = crowd_of(case.kind, case.classes, items=40, annotators=8)
    known = [gold(*pair) for pair in [*crowd.truth.items()][: data.draw(st.sampled_from([12, 0]))]]
    constant = [
        it | {"annotator": "constant", "value": case.two_values[0]} for it in crowd.records[::5]
    ]
    records = [*crowd.records, *constant, *known, *data.draw(case.histories)]
    model = Model(Settings(**case.settings))
    edits = [*Intake(model.kind).edits(enumerate(records), Skipped("record", strict=True))]
    count, rng = data.draw(st.integers(2, 6)), data.draw(st.randoms(use_true_random=True))
    groups = [{} for _ in range(count + 1)]
    for name, item in collect(edits).items():
        groups[rng.randrange(count)][name] = item
    rng.shuffle(groups)
    split = Fit(model, Parts.in_process(ResyncPart([items]) for items in groups))
    assert_same_fit(split, fit_edits(model, edits))
