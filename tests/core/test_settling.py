"""Settled means settled: rules by class, staying settled, and numbered decisions."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import SettingsError, Tally
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import answer, gold, retraction, rows_of


def course(tally, records):
    states = (tally.add(record)[0] for record in records)
    return [(state["state"], state.get("decision", 0)) for state in states]


def test_an_item_stays_settled_until_its_estimate_changes_or_its_confidence_falls_far():
    tally = Tally(method="majority", classes=["a", "b", "c"], settle={"confidence": 0.85})
    assert course(tally, [answer("i", j, value) for j, value in enumerate("aaaabcbc")]) == [
        *[("open", 0)] * 3,
        *[("settled", 1)] * 4,  # from 0.87 down to 0.54, since it is kept from 0.49
        ("open", 2),
    ]


def test_a_settled_item_whose_estimate_changes_is_corrected_or_reopened():
    tally = Tally(method="majority", classes=["a", "b"], settle={"confidence": 0.8})
    first, second = ([answer("i", j, value) for j in range(2)] for value in "ab")
    records = [first, second, retraction("i", 0)]
    assert course(tally, records) == [("settled", 1), ("settled", 2), ("open", 3)]


def test_gold_is_a_decision_and_is_not_kept_once_withdrawn():
    tally = Tally(method="majority", classes=["a", "b"], settle={"confidence": 0.9})
    tally.add([answer("i", j, "a") for j in range(2)])
    records = [
        gold("i", "a"),
        gold("i", "a", id="again"),
        gold("i", "b"),
        gold("i", "a"),
        gold("i"),
    ]
    numbers = [tally.add(record) and tally.item("i")["decision"] for record in records]
    assert (numbers, tally.item("i")["state"]) == ([1, [], 2, 3, 4], "open")


def test_small_moves_of_a_number_add_up_to_one_correction():
    tally = Tally("number", "mean", settle={"confidence": 0.1})
    tally.add([answer(n, j, 10 * n) for n in range(10) for j in range(2)])
    tally.resync()
    states = [tally.add(answer(0, 0, value))[0] for value in range(2, 10, 2)]
    assert [(it["estimate"], it["decision"]) for it in states] == [(1, 1), (2, 1), (3, 1), (4, 2)]


def test_a_rule_can_differ_by_class():
    own = {"Planet": {"confidence": 0.9, "min_answers": 5}}
    tally = Tally(method="majority", settle={"confidence": 0.8, "classes": own})
    for j in range(5):
        tally.add([answer("x", j, "nothing"), answer("y", j, "planet")])
        assert [it["state"] == "settled" for it in tally.items()] == [j >= 1, j >= 4]


def test_the_command_takes_a_rule_for_a_class(cli):
    rows = [f"{item},{j},{item}" for item in ("nothing", "planet") for j in range(4)]
    options = ["--method", "majority", "--settle", 0.8, "--settle-class", "planet=0.8:5"]
    result = cli("aggregate", "-", *options, stdin="\n".join(["item,annotator,value", *rows]))
    assert [row["state"] for row in rows_of(result.stdout)] == ["settled", "open"]


@pytest.mark.parametrize(
    ("kind", "own", "cause"),
    [
        ("categorical", {"c": {}}, "not one of the classes"),
        ("categorical", {"a": {}, "A": {}}, "the same class"),
        ("categorical", {"a": {"min_answers": 9}}, "max_answers for 'a' is below"),
        ("categorical", {"a": {"classes": {}}}, "unknown field"),
        ("multilabel", {"a": {}}, "cannot differ by class"),
    ],
)
def test_a_bad_rule_for_a_class_is_refused(kind, own, cause):
    with pytest.raises(SettingsError, match=cause):
        Tally(kind, classes=["a", "b"], settle={"max_answers": 5, "classes": own})


@examples(15)
@given(st.integers(0, 2**32), st.sampled_from(["categorical", "text", "pairwise", "multilabel"]))
def test_an_items_number_rises_whenever_its_state_changes_and_never_falls(seed, kind):
    crowd, rng = simulate(kind, items=12, annotators=8, seed=seed, noise=0.3), random.Random(seed)
    tally, last = Tally(kind, settle={"confidence": 0.6, "max_answers": 5}, auto_resync=False), {}
    for record in rng.sample(crowd.annotations, min(len(crowd.annotations), 60)):
        for state in tally.add(record) if rng.random() < 0.9 else tally.resync():
            was, number = last.get(state["item"], ("open", 0)), state.get("decision", 0)
            assert number > was[1] if state["state"] != was[0] else number >= was[1]
            last[state["item"]] = state["state"], number
