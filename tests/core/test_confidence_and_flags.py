"""Calibration, settling, flags and the worth of an answer."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import SettingsError, Tally, aggregate, rate_annotators, weigh_annotations
from livetally.annotators.information_gain import gains
from livetally.decisions.calibration import KNOTS, Calibration, curve_from_audit, curve_from_gold
from livetally.kinds import KINDS
from livetally.kinds.base import Outcome
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import answer, audit, gold, retraction


def crowd_with_traps(share, items=1200):
    """Good annotators, who are all misled on a share of the items."""
    rng = random.Random(0)
    truth = {str(number): rng.choice("ab") for number in range(items)}
    records = []
    for item, label in truth.items():
        trap = rng.random() < share
        for j in rng.sample(range(20), 7):
            records.append(answer(item, j, "ab"[(label == "b") ^ trap ^ (rng.random() < 0.2)]))
    return records, truth


def overconfidence(states, truth):
    scored = [state for state in states if "gold" not in state]
    return np.mean([s["confidence"] - (s["estimate"] == truth[s["item"]]) for s in scored])


def test_confidence_in_independent_annotators_is_cautious_until_an_audit_shows_that_they_are():
    records, truth = crowd_with_traps(0)
    assert -0.15 < overconfidence(aggregate(records), truth) < 0
    audit = dict(list(truth.items())[:150])
    assert abs(overconfidence(aggregate(records, audit=audit), truth)) < 0.04


def test_the_batch_sees_when_annotators_err_together():
    def correlation(hard_share):
        rng, records = random.Random(0), []
        for item in range(400):
            error_rate = 0.5 if rng.random() < hard_share else 0.2 - 0.5 * hard_share
            records += [answer(item, j, item % 2 ^ (rng.random() < error_rate)) for j in range(9)]
        tally = Tally()
        tally.add(records)
        return tally._project.calibration.correlation

    assert correlation(0) < 0.2 < 0.4 < correlation(0.4)


@pytest.mark.parametrize("method", ["dawid-skene", "majority", "glad"])
def test_gold_corrects_what_agreement_cannot_show(method):
    records, truth = crowd_with_traps(0.35)
    known = dict(list(truth.items())[:300])
    assert overconfidence(aggregate(records, method=method), truth) > 0.1
    assert abs(overconfidence(aggregate(records, method=method, gold=known), truth)) < 0.06


def test_an_audit_corrects_the_confidence_of_boxes_and_holds_live():
    crowd = simulate("box", items=100, annotators=10, cheaters=0)
    shifted = {item: [x + 60 for x in box] for item, box in list(crowd.truth.items())[:50]}
    tally = Tally("box")
    tally.add(crowd.annotations)
    before = tally.item("item-99")["confidence"]
    tally.add([audit(item, box) for item, box in shifted.items()])
    tally.resync()
    assert tally.item("item-99")["confidence"] < before - 0.2
    [live] = tally.add([answer("new", f"player-{j}", [0, 0, 99, 99 + j]) for j in (1, 2, 3)])
    assert live["confidence"] < 0.8


@examples(100)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=200))
def test_a_curve_keeps_items_in_order_and_in_range(pairs):
    for fit in (curve_from_gold, curve_from_audit):
        curve = (*fit(KNOTS, *np.array(pairs).T),)
        corrected = Calibration(curve=curve).corrected(np.linspace(0, 1, 21))
        assert 0 <= corrected[0] < corrected[-1] <= 1
        assert (np.diff(corrected) > 0).all()


def test_gold_on_unsure_items_does_not_raise_the_confidence_of_sure_ones():
    curve = curve_from_gold(KNOTS, np.linspace(0.4, 0.6, 50), np.ones(50))
    assert curve[1] > KNOTS[1]
    assert curve[2:] == pytest.approx(KNOTS[2:])


@pytest.mark.parametrize(
    ("kind", "method", "classes"),
    [
        ("categorical", None, 4),
        ("categorical", None, 30),
        ("ordinal", None, 5),
        ("choice", None, 0),
    ],
)
@pytest.mark.parametrize("is_right", [0, 1])
def test_probabilities_are_calibrated_with_the_confidence(kind, method, classes, is_right):
    labels, rng = [*map(str, range(classes))] or None, random.Random(0)
    crowd = simulate(kind, items=200, answers=3, classes=labels, noise=0.4)
    plain = aggregate(crowd.annotations, kind, method)
    audited = {
        it["item"]: it["estimate"] if rng.random() < is_right else plain[at + 1]["estimate"]
        for at, it in enumerate(plain[:80])
    }
    states = aggregate(crowd.annotations, kind, method, audit=audited)[80:]
    moves = [
        new["confidence"] - old["confidence"] for old, new in zip(plain[80:], states, strict=True)
    ]
    assert np.mean(moves) > 0.01 if is_right == 1 else np.mean(moves) < -0.02
    for state in states:
        shares = state["probabilities"]
        assert shares[state["estimate"]] == pytest.approx(state["confidence"])
        assert min(shares.values()) >= 0
        assert sum(shares.values()) == pytest.approx(1) or kind == "choice"
        assert max(shares.values()) == pytest.approx(state["confidence"]) or kind == "ordinal"


def test_two_answers_an_item_are_trusted_less_than_the_same_two_among_many():
    def confidence(others):
        rng, pair = random.Random(0), [answer("new", j, "a") for j in range(2)]
        records = [
            answer(item, (item + j) % 8, "ab"[item % 2 ^ (rng.random() < 0.1)])
            for item in range(400)
            for j in range(others)
        ]
        return aggregate(records + pair, method="dawid-skene")[-1]["confidence"]

    assert confidence(2) < 0.93 < 0.95 < confidence(8)


def test_each_move_between_states_is_announced():
    tally = Tally(
        method="majority", classes=["a", "b"], settle={"confidence": 0.8, "max_answers": 4}
    )
    records = [answer("i", j, value) for j, value in enumerate("aabb")]
    records += [retraction("i", 3), gold("i", "b"), gold("i")]
    assert [tally.add(record)[0]["state"] for record in records] == [
        *("open", "settled", "settled", "disputed"),
        *("open", "settled", "open"),
    ]


def test_withdrawn_gold_stops_vouching_for_itself():
    tally = Tally(classes=["a", "b"])
    changes = [tally.add(record) for record in (answer("i", "p", "a"), gold("i", "b"), gold("i"))]
    assert [state["estimate"] for [state] in changes] == ["a", "b", "a"]


def test_a_lone_answer_does_not_settle_unless_the_rule_says_so():
    for rule, state in (({}, "open"), ({"min_answers": 1}, "settled")):
        tally = Tally("number", settle={"confidence": 0.1, **rule})
        assert tally.add(answer("i", "p", 1))[0]["state"] == state


@pytest.mark.parametrize(
    "rule", [0.9, {"confidence": 2}, {"most": 3}, {"max_answers": 1}, {"min_answers": -1}]
)
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(SettingsError, match="settle"):
        Tally(settle=rule)


def test_replay_drops_answers_for_retired_items_and_says_so(cli):
    rows = [f"easy,{j},a" for j in range(6)] + [f"hard,{j},{'ab'[j % 2]}" for j in range(6)]
    options = ["--method", "majority", "--settle", 0.8, "--max-answers", 4]
    result = cli("replay", "-", *options, stdin="\n".join(["item,annotator,value", *rows]))
    assert [line.split(",")[3] for line in result.stdout.splitlines()] == ["n", "2", "4"]
    assert (
        "used 6 of 12 annotations (50.0%), saving 50.0%; items: 1 settled, 1 disputed"
        in result.stderr
    )
    assert "need --settle" in cli("replay", "-", "--max-answers", 4, stdin="", status=2).stderr


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "binary"])
def test_cheaters_are_flagged_and_the_honest_are_not(kind):
    crowd = simulate(kind, items=160, annotators=20, cheaters=0.4, assignment="regular")
    rows = rate_annotators(crowd.annotations, kind)
    flagged = {row["annotator"] for row in rows if row["flag"]}
    assert flagged <= crowd.cheaters
    assert len(flagged) >= 6
    assert all(bool(row["reason"]) == bool(row["flag"]) for row in rows)


@pytest.mark.parametrize("method", ["dawid-skene", "majority", "coherence"])
def test_each_flag_has_its_reason_and_a_newcomer_has_none(method):
    crowd, rng = simulate("binary", items=80, annotators=10, cheaters=0), random.Random(1)
    records = [*crowd.annotations]
    for place, (item, label) in enumerate(crowd.truth.items()):
        wrong = "no" if label == "yes" else "yes"
        habits = {"guesser": rng.choice([label, wrong]), "presser": "yes", "saboteur": wrong}
        habits |= {"newcomer": wrong} if place < 9 else {}
        records += [answer(item, name, value) for name, value in habits.items()]
    rows = {row["annotator"]: row for row in rate_annotators(records, "binary", method)}
    flags = {name: row["flag"] for name, row in rows.items() if row["flag"]}
    assert flags == {"guesser": "random", "presser": "constant", "saboteur": "contrary"}
    assert rows["presser"]["reason"] == "80 of 80 answers are 'yes'"
    assert rows["saboteur"]["reason"].startswith("over 80 answers, agreement with the others is")


def test_rankings_in_reverse_are_contrary():
    crowd = simulate("ranking", items=80, annotators=10, cheaters=0)
    backwards = [answer(item, "saboteur", order[::-1]) for item, order in crowd.truth.items()]
    assert rate_annotators(crowd.annotations + backwards, "ranking")[-1]["flag"] == "contrary"


@pytest.mark.parametrize(
    ("kind", "usual", "rare"), [("binary", 0, 1), ("boxes", [], [[0, 0, 1, 1]])]
)
def test_no_one_is_constant_for_being_right_about_a_common_value(kind, usual, rare):
    records = [answer(i, j, rare if i < 3 else usual) for i in range(100) for j in range(4)]
    assert [row["flag"] for row in rate_annotators(records, kind)] == [None] * 4


def test_the_interval_holds_the_true_accuracy_and_narrows_with_checked_answers():
    rng = random.Random(0)
    records = [answer(i, j, i % 2 ^ (rng.random() < 0.2)) for i in range(60) for j in range(40)]
    records += [answer(f"lone-{i}", "hermit", 1) for i in range(100)]
    *rows, hermit = rate_annotators(records)
    assert np.mean([row["quality_low"] < 0.8 < row["quality_high"] for row in rows]) >= 0.9
    assert hermit["quality_high"] - hermit["quality_low"] > 3 * (
        rows[0]["quality_high"] - rows[0]["quality_low"]
    )


def test_accuracy_on_gold_and_agreement():
    records = [answer(i, "p", "a") for i in range(4)] + [answer(0, "q", "a"), answer(0, "r", "a")]
    p, q, _ = rate_annotators(records, gold={1: "a", 2: "b"})
    assert [(row["gold_n"], row["gold_accuracy"]) for row in (p, q)] == [(2, 0.5), (0, None)]
    rows = weigh_annotations(records, gold={1: "a", 2: "b"})
    assert [row["agreement"] for row in rows if row["annotator"] == "p"] == [1, 1, 0, None]


def between(first, second, n=2, share=0.5):
    shares = dict.fromkeys("abcd", 0.0) | {first: share, second: 1 - share}
    return Outcome(first, share, n, False, shares)


def test_an_answer_is_worth_most_where_it_tells_most():
    items = {
        "sure": between("a", "b", share=0.95),
        "ambiguous": between("a", "b", n=30),
        "unsure": between("a", "b"),
        "new": Outcome(None, 0, 0, False),
    }
    worth = gains(items.items(), 0.8, None)
    assert worth["new"] > worth["unsure"] > max(worth["sure"], worth["ambiguous"])


def test_the_worth_depends_on_what_the_annotator_can_tell_apart():
    items = {"ab": between("a", "b"), "cd": between("c", "d")}
    muddles_a_and_b = {t: {"a": 20, "b": 20} for t in "ab"} | {t: {t: 40} for t in "cd"}
    worth = gains(items.items(), 0.75, muddles_a_and_b)
    assert worth["cd"] > 10 * worth["ab"]


def test_no_one_is_flagged_where_the_items_are_much_alike():
    rng = random.Random(0)
    records = [
        answer(i, j, [edge + rng.gauss(0, 1 + j / 8) for edge in (0, 0, 60, 60)])
        for i in range(150)
        for j in rng.sample(range(20), 5)
    ]
    assert [row["flag"] for row in rate_annotators(records, "box")] == [None] * 20


@pytest.mark.parametrize("kind", ["categorical", "number"])
def test_gold_exposes_a_crowd_that_nearly_all_cheats(kind):
    crowd = simulate(kind, items=80, annotators=10, answers=10, cheaters=0.9)
    rows = rate_annotators(crowd.annotations, kind, gold=crowd.truth)
    assert {row["annotator"] for row in rows if row["flag"]} == crowd.cheaters


def test_a_fixed_correlation_sets_what_answers_are_worth():
    def odds(correlation):
        tally = Tally(classes=["a", "b"], options={"correlation": correlation})
        [state] = tally.add([answer("i", j, "a") for j in range(3)])
        return state["confidence"] / (1 - state["confidence"])

    assert [odds(0), odds(1)] == pytest.approx([8, 2])
