"""The default method for single labels."""

import random

import pandas as pd
import pytest

from benchmarks.data import Data
from livetally import Tally, aggregate, rate_annotators
from livetally.batch.job import fit_edits
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.mapreduce.parts import Parts
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, assert_same_fit, assert_same_results, gold

MOSTLY_CLEAR = [answer(item, name, "clear") for item in range(12) for name in ("ann", "bob")]


@pytest.mark.parametrize("others", [0, 30])
def test_a_unanimous_item_is_not_overturned(run, others):
    classes = ("clear", "rain", *(f"c{number}" for number in range(others)))
    states = run([*MOSTLY_CLEAR, answer("q", "cyd", "rain"), answer("q", "dee", "rain")], classes)
    assert (states["q"]["estimate"], states["q"]["tie"]) == ("rain", False)
    assert max(states["q"]["probabilities"].values()) == states["q"]["confidence"]


def test_a_lone_sighting_is_kept(run):
    sightings = {"p0": (["zebra"],) * 2, "p1": ([], []), "p2": ([], []), "d0": ([], [], ["hare"])}
    records = [
        answer(item, name, value)
        for item, values in sightings.items()
        for name, value in zip(("ann", "bob", "cyd"), values, strict=False)
    ]
    states = run(
        [*records, answer("q", "cyd", ["eland"])], ("eland", "hare", "zebra"), kind="multilabel"
    )
    assert states["q"]["estimate"] == ["eland"]
    assert states["q"]["confidence"] < 0.6


@pytest.mark.parametrize("kind", ["categorical", "multilabel"])
@pytest.mark.parametrize("seed", range(8))
def test_without_contrary_annotators_the_estimate_is_what_all_said(kind, seed):
    rng = random.Random(seed)
    labels = "a" * rng.randint(1, 30) + "bc"

    def value():
        return rng.choice(labels) if kind == "categorical" else sorted({*rng.choices(labels, k=2)})

    records, said = [], {}
    for item in range(60):
        said[str(item)] = value()
        records += [
            answer(item, it, said[str(item)]) for it in rng.sample(range(40), rng.randint(1, 2))
        ]
    assert {state["item"]: state["estimate"] for state in aggregate(records, kind)} == said


@pytest.mark.parametrize("shown_by", ["gold", "others"])
@pytest.mark.parametrize("kind", ["binary", "multilabel"])
def test_contrary_annotators_are_overturned(kind, shown_by):
    values = ("a", "b") if kind == "binary" else (["a"], ["b"])
    truth = {item: values[item % 2] for item in range(30)}
    records = [answer(item, name, values[1 - item % 2]) for item in truth for name in "xy"]
    if shown_by == "others":
        records += [answer(item, name, truth[item]) for item in truth for name in "pqrst"]
    records += [answer("new", name, values[0]) for name in "xy"]
    states = aggregate(records, kind, gold=truth if shown_by == "gold" else None)
    assert states[-1]["estimate"] == values[1]


def test_an_unused_class_changes_nothing():
    records = simulate("binary", items=200, annotators=30).annotations
    wider = {"classes": ["no", "yes", "maybe"]}
    states = aggregate(records, **wider)
    assert {state["probabilities"].pop("maybe") for state in states} == {0}
    assert_same_results(states, aggregate(records), tolerance=1e-6)
    assert [it["flag"] for it in rate_annotators(records, **wider)] == [
        it["flag"] for it in rate_annotators(records)
    ]


@pytest.mark.parametrize("method", ["auto", "dawid-skene", "majority"])
def test_an_unused_class_adds_next_to_no_flags_on_rte(datasets, method):
    table = pd.read_csv(datasets / "rte" / "annotations.csv")
    plain, wider = (
        rate_annotators(table, method=method, classes=classes)["flag"].notna()
        for classes in ([0, 1], [0, 1, 2])
    )
    assert (plain != wider).sum() <= 2
    assert plain.sum() >= 5


def test_a_class_can_come_into_use_live():
    tally = Tally(classes=["clear", "rain", "snow"])
    tally.add([*MOSTLY_CLEAR, answer("r", "ann", "rain")])
    tally.resync()
    assert tally.add(answer("s", "bob", "snow"))[0]["estimate"] == "snow"


def test_it_says_what_it_chose_and_why(cli):
    table = pd.DataFrame(simulate("binary", items=50).annotations).to_csv(index=False)
    assert "auto chose" in cli("aggregate", "-", stdin=table).stderr
    assert "auto chose" not in cli("aggregate", "-", "--method", "mace", stdin=table).stderr


@pytest.mark.parametrize(
    ("name", "loss"), [("wb", 0.005), ("zc_us", 0.005), ("zc_all", 0.005), ("llm_judges", 0.015)]
)
def test_it_does_not_lose_to_a_vote_where_dawid_skene_does(datasets, name, loss):
    data = Data.read_labels(datasets / name)
    assert data.figures()["accuracy"] >= data.figures("majority")["accuracy"] - loss


def test_a_part_allows_for_a_class_that_only_another_part_has():
    """The first sweep's statistics come from the gold item alone, which has only one class."""
    rng, model = random.Random(0), Model(Settings(classes=("a", "b", "c")))
    records = [gold("known", "a"), answer("known", 0, "a")]
    for item in range(60):
        labels = "abc" if item % 2 else "ab"
        truth = rng.choice(labels)
        records += [
            answer(item, who, truth if rng.random() < 0.7 else rng.choice(labels))
            for who in range(5)
        ]
    edits = [*Intake(model.kind).edits(enumerate(records), Skipped("record", strict=True))]
    groups = [{}, {}]
    for name, item in collect(edits).items():
        groups[name == "known" or int(name) % 2][name] = item
    split = Fit(model, Parts.in_process(ResyncPart([items]) for items in groups))
    assert split.choice.model == "dawid-skene"
    assert_same_fit(split, fit_edits(model, edits))
