"""Small inputs that other aggregators get wrong: in batch, in `Tally` and in the service.

What is decided before a method sees the answers, such as spelling and order, is checked with the
default method. The conformance suite shows that the service follows `Tally` for every method.
"""

from itertools import product

import pytest

from livetally import aggregate
from livetally.kinds import KINDS, methods_for
from tests.records import answer, retraction

BINARY = KINDS["binary"]

every_method = pytest.mark.parametrize("method", methods_for(BINARY))
every_method_in_memory = pytest.mark.parametrize(
    ("run", "method"),
    [*product(["batch", "tally"], methods_for(BINARY)), ("service", BINARY.default_method)],
    indirect=["run"],
)


@pytest.fixture
def method():
    return BINARY.default_method


@pytest.fixture
def run(run, method):
    """Runs a method for labels, with two classes."""

    def run_labels(records, classes=("a", "b")):
        options = {"restarts": 2} if method == "ebcc" else {}
        states = run(records, classes, kind="binary", method=method, options=options)
        run_labels.skipped = run.skipped
        return states

    return run_labels


@every_method_in_memory
@pytest.mark.parametrize("classes", [("a", "b"), ("b", "a")])
def test_a_tie_is_flagged_and_breaks_the_same_way_in_any_order(run, classes):
    for values in ("ab", "ba"):
        state = run([answer("i", "p1", values[0]), answer("i", "p2", values[1])], classes)["i"]
        assert (state["estimate"], state["tie"]) == ("b", True)
        assert state["confidence"] == pytest.approx(0.5)


@every_method_in_memory
def test_repeats_are_one_answer(run):
    state = run([answer("i", "p1", "a")] * 3 + [answer("i", "p2", "b"), answer("i", "p3", "b")])
    assert (state["i"]["estimate"], state["i"]["n"]) == ("b", 3)


@every_method_in_memory
def test_unanimous_newcomers_beat_the_class_prior(run):
    settled = [answer(i, f"p{j}", "aab"[i % 3]) for i in range(30) for j in range(3)]
    assert run(settled + [answer("new", f"n{j}", "b") for j in range(3)])["new"]["estimate"] == "b"


@every_method_in_memory
@pytest.mark.parametrize("value", ["a", "b"])
@pytest.mark.parametrize("history", [0, 20])
def test_a_lone_answer_stands_but_is_not_certain(run, value, history):
    balanced = [answer(i, f"p{j}", "ab"[i % 2]) for i in range(history) for j in range(3)]
    state = run([*balanced, answer("new", "newcomer", value)])["new"]
    assert state["estimate"] == value
    assert state["confidence"] < 0.9
    assert state.get("state", "open") == "open"


@every_method
def test_a_lone_answer_is_not_certain_even_when_no_other_class_is_known(method):
    [state] = aggregate([answer("i", "p1", "a")], "binary", method)
    assert (state["estimate"], state["tie"]) == ("a", False)
    assert state["confidence"] < 0.9


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        ([1, 1, "1", "1"], ("1", "0")),
        ([1, 1, 1.0, "1.0"], (1, 0)),
        (["Cat", " cat", "CAT ", "cat"], ("cat", "0")),
        (["café", "cafe\u0301", "CAFÉ", "café"], ("café", "0")),
        ([True, "true", "TRUE", "true"], ("true", "0")),
    ],
)
def test_spellings_are_one_class(run, spellings, classes):
    records = [answer("i", f"p{j}", value) for j, value in enumerate([*spellings, 0, 0, 0])]
    state = run(records, classes)["i"]
    assert (state["estimate"], state["n"]) == (str(classes[0]), 7)
    [learned] = aggregate(records, "binary")
    assert (learned["estimate"], len(learned["probabilities"])) == (str(classes[0]), 2)


def test_declared_spellings_stay_apart(run):
    records = [answer("i", "p1", "US"), answer("j", "p1", "us"), answer("k", "p1", "Us")]
    states = run(records, classes=("us", "US"))
    assert {item: state["estimate"] for item, state in states.items()} == {"i": "US", "j": "us"}
    assert run.skipped == 1


def test_missing_answers_are_skipped_and_counted(run):
    missing = [answer("i", "p2", value) for value in ("", "  ", None, float("nan"))]
    missing += [answer("i", "", "b"), {"item": "i", "value": "b"}, {"item": "i", "annotator": "p3"}]
    state = run([answer("i", "p2", "a"), *missing])["i"]
    assert (state["estimate"], state["n"], run.skipped) == ("a", 1, 7)


@every_method_in_memory
def test_nothing_yet(run):
    assert run([]) == {}


def test_a_late_answer_does_not_displace_a_newer_one(run):
    newer = answer("i", "p1", "a", time="2026-03-01T10:05:00Z")
    older = answer("i", "p1", "b", time="2026-03-01T11:00:00+01:00")
    assert run([newer, older])["i"]["estimate"] == "a"


def test_a_late_answer_does_not_undo_a_retraction(run):
    assert run([retraction("i", "p1", time=200), answer("i", "p1", "b", time=100)]) == {}
    assert run([retraction("i", "p1", time=200), answer("i", "p1", "b", time=300)]).keys() == {"i"}


@pytest.mark.parametrize("order", [1, -1])
def test_deletion_by_id(run, order):
    records = [answer("i", "p1", "a", id=41), answer("i", "p2", "b"), {"id": "41", "retract": True}]
    state = run(records[::order])["i"]
    assert (state["estimate"], state["n"]) == ("b", 1)


def test_deletion_by_id_spares_a_later_answer(run):
    records = [
        answer("i", "p1", "a", id=1),
        answer("i", "p1", "b", id=2),
        {"id": 1, "retract": True},
    ]
    assert run(records)["i"]["estimate"] == "b"


@every_method
def test_the_last_retraction_is_announced_and_restores_the_annotator(client, project, method):
    client.create_project(project, "binary", method, classes=["a", "b"])
    client.send(project, [answer(i, p, "a") for i in range(3) for p in ("p1", "p2")], wait=True)
    before = client.annotator(project, "p1")
    client.send(project, answer("lone", "p1", "b"), wait=True)
    with client.subscribe(project) as events:
        client.send(project, retraction("lone", "p1"), wait=True)
        gone = next(event.data for event in events if event.type == "estimate")
    assert (gone["item"], gone["state"], gone["n"], gone["estimate"]) == (
        "lone",
        "deleted",
        0,
        None,
    )
    after = client.annotator(project, "p1")
    assert (after["quality"], after["n"]) == (before["quality"], 3)
    assert [state["item"] for state in client.items(project)] == ["0", "1", "2"]
