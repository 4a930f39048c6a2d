"""What is particular to comparisons, and what the conformance suite checks of items."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from livetally import InputError, Tally, aggregate, agreement, rate_annotators, weigh_annotations
from livetally.engine.leaderboard.asking import best_pairs
from livetally.kinds.pairwise import errors
from livetally.simulation import simulate
from tests.records import assert_same_results, rows_of

ARENA = simulate("pairwise", items=12, annotators=3000, answers=300, cheaters=0, seed=1)


def game(left, right, value, annotator="p", **more):
    return {"left": left, "right": right, "annotator": annotator, "value": value, **more}


def by_item(states, field="estimate"):
    return {state["item"]: state[field] for state in states}


def test_scores_and_intervals_are_a_logistic_regressions(cli, file):
    table = pd.DataFrame(ARENA.annotations).drop_duplicates("annotator")
    design = pd.get_dummies(table["left"]) * 1.0 - pd.get_dummies(table["right"])
    won = (table["value"] == table["left"]) + (table["value"] == "tie") / 2
    design = design.iloc[:, :-1].sub(design.iloc[:, -1], axis=0).assign(bias=1.0)  # they sum to 0
    theirs = sm.GLM(won, design, sm.families.Binomial()).fit()
    result = cli("aggregate", file(table.to_csv(index=False)), "--method", "bradley-terry")
    ours = pd.DataFrame(rows_of(result.stdout))[:-1][["estimate", "low", "high"]].astype(float)
    assert [*ours["estimate"]] == pytest.approx([*theirs.params[:-1]], abs=0.25)
    assert [*(ours["high"] - ours["low"])] == pytest.approx([*3.92 * theirs.bse[:-1]], rel=0.15)
    left_wins = float(result.stderr.split("the left side wins ")[1].split("%")[0]) / 100
    assert np.log(left_wins / (1 - left_wins)) == pytest.approx(theirs.params["bias"], abs=0.03)


def test_the_intervals_of_an_honest_crowd_hold_the_true_scores():
    states, mean = aggregate(ARENA.annotations), np.mean([*ARENA.truth.values()])
    assert sum(it["low"] < ARENA.truth[it["item"]] - mean < it["high"] for it in states) >= 10


@pytest.mark.parametrize("has_gold", [False, True])
def test_a_leaderboard_too_large_to_invert_has_the_same_intervals(monkeypatch, has_gold):
    """In leagues that seldom meet, most of a score's error is that of its whole league."""
    rng, records = np.random.default_rng(0), []
    for n in range(4000):
        left = n % 200
        right = left // 5 * 5 + (left + rng.integers(1, 5)) % 5 if n >= 200 else (left + 5) % 200
        style = {"words": rng.integers(1, 99, 2).tolist()}
        records.append(game(left, int(right), rng.choice(["left", "right"]), n, style=style))
    records += [{"item": 0, "gold": True, "value": 0}] * has_gold

    def widths(records):
        states = aggregate(records, method="bradley-terry")
        return np.array([it["high"] - it["low"] for it in states if "gold" not in it])

    exact = widths(records)
    monkeypatch.setattr(errors, "_MOST_FOR_COVARIANCES", 0)
    sampled = widths(records)
    assert sampled == pytest.approx(exact, rel=0.25)
    assert sampled.mean() == pytest.approx(exact.mean(), rel=0.03)
    assert widths(records[::-1]) == pytest.approx(sampled)


def test_live_scores_stay_near_the_batchs_with_no_resync_and_end_as_them():
    tally, exact = Tally("pairwise", auto_resync=False), aggregate(ARENA.annotations)
    records = sorted(ARENA.annotations, key=lambda it: it["annotator"])
    for start in range(0, len(records), 20):
        tally.add(records[start : start + 20])
    assert by_item(tally.items(), "n") == by_item(exact, "n")
    assert by_item(tally.items()) == pytest.approx(by_item(exact), abs=0.4)
    tally.resync()
    assert_same_results(tally.items(), aggregate(records), tolerance=0)


def test_an_annotator_has_one_answer_on_a_pair_whichever_side_each_is_on():
    tally = Tally("pairwise")
    a, b = tally.add(game("a", "b", "a"))
    assert a["low"] < b["estimate"] < 0 < a["estimate"] < b["high"]
    tally.add(game("b", "a", "b"))
    assert (tally.item("a")["n"], tally.item("a")["estimate"] < 0) == (1, True)
    [listed] = tally.item("a", answers=True)["answers"]
    assert listed.items() >= game("b", "a", "b").items()
    gone = tally.add(game("a", "b", None, retract=True))
    assert by_item(gone, "state") == {"a": "deleted", "b": "deleted"}


def test_a_tie_draws_scores_together_and_more_answers_raise_the_confidence():
    wins = [game(*("ab", "ba")[n % 2], "a", n) for n in range(6)]
    ties = [game("a", "b", "tie", f"t{n}") for n in range(6)]
    (alone, _), (drawn, _) = aggregate(wins), aggregate(wins + ties)
    assert 0 < drawn["estimate"] < alone["estimate"]
    assert drawn["confidence"] > alone["confidence"]


def test_a_file_that_lists_each_winner_first_has_no_bias_and_no_one_sided_annotator():
    records = [game(a, b, a, n) for n in range(2) for a in range(8) for b in range(a + 1, 8)]
    scores = [*by_item(aggregate(records)).values()]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] - scores[-1] > 3
    assert [row["flag"] for row in rate_annotators(records)] == [None, None]


def test_groups_that_were_never_compared_are_told_and_asked_about_first():
    records = [game(*pair, "tie", n) for pair in ("ab", "bc", "xy") for n in range(30)]
    with pytest.warns(UserWarning, match="2 groups that were never compared"):
        assert by_item(aggregate(records), "group") == dict(
            zip("abcxy", (1, 1, 1, 2, 2), strict=True)
        )
    tally = Tally("pairwise")
    tally.add(records)
    tally.resync()
    outcomes = {name: tally._project.stored[name].outcome for name in "abcxy"}
    first, second = next(best_pairs(outcomes, 5))[:2]
    assert (first in "abc", second in "xy") == (True, True)


def test_deleting_a_competitor_takes_its_comparisons_even_those_that_come_late():
    records = [game("a", "b", "a", time=1), game("b", "c", "b", time=2)]
    records += [{"item": "a", "delete": True, "time": 5}, game("c", "a", "a", time=3)]
    tally = Tally("pairwise")
    for record in records:
        tally.add(record)
    assert by_item(tally.items(), "n") == by_item(aggregate(records), "n") == {"b": 1, "c": 1}


def test_gold_on_pairs_unseats_a_majority_in_league_and_gold_on_a_competitor_fixes_its_score():
    pairs = [(a, b) if (a + b) % 2 else (b, a) for a in range(8) for b in range(a)]
    records = [game(*it, (min, max)[who in "ab"](it), who) for it in pairs for who in "abxyz"]
    known = [{"left": a, "right": b, "value": max(a, b)} for a, b in pairs[:15]]
    misled, led = (by_item(aggregate(records, gold=it)) for it in (None, known))
    assert misled["7"] < misled["0"]
    assert led["7"] > led["0"]
    assert [row["gold_accuracy"] for row in rate_annotators(records, gold=known)] == [1, 1, 0, 0, 0]
    first, *_ = aggregate(records, gold={"0": 2.5})
    assert (first["estimate"], first["high"], first["gold"], first["n"]) == (2.5, 2.5, True, 35)


def test_one_who_always_picks_the_left_is_flagged():
    crowd = simulate("pairwise", items=20, annotators=10, answers=10, cheaters=0).annotations
    lazy = [it | {"annotator": "lazy", "value": it["left"]} for it in crowd[:60]]
    row = rate_annotators(crowd + lazy)[0]
    assert (row["flag"], row["reason"].endswith("pick the left")) == ("constant", True)


def test_tables_in_crowd_kits_and_an_arenas_shapes():
    theirs = pd.DataFrame({"worker": [1, 2], "left": [7, 8], "right": [8, 7], "label": [7, 7]})
    arena = pd.DataFrame(
        {"judge": [1, 2], "model_a": [7, 8], "model_b": [8, 7], "winner": ["model_a", "model_b"]}
    )
    assert aggregate(theirs).equals(aggregate(arena))
    assert [*aggregate(theirs)][5:] == ["low", "high", "group", "best_rank", "worst_rank"]
    assert [*weigh_annotations(theirs)][:4] == ["left", "right", "annotator", "value"]
    assert (
        agreement(pd.concat([theirs, theirs.assign(left=[1, 2], label=[8, 7])[:1]]))["items"] == 1
    )


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (game("a", "a", "a"), "left and right are both 'a'"),
        (game("a", "b", "c"), "value must be 'a', 'b' or tie, not 'c'"),
        (game("a", None, "a"), "right is missing"),
        (game("tie", "b", "b"), "cannot be called tie"),
        ({"item": "a", "annotator": "p", "value": 1}, "left is missing"),
    ],
)
def test_a_bad_comparison_is_refused_with_its_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        aggregate([record], "pairwise", strict=True)
