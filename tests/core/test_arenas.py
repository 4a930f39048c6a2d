"""Comparisons in contexts, with no annotators and with styles; and ranks and chances."""

import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.arenas import arena, coverage
from livetally import InputError, Tally, aggregate, chances, rate_annotators, weigh_annotations
from livetally.engine.model import Model
from livetally.records.bulk import parse_records, parse_singly
from livetally.records.intake import Intake
from livetally.settings import Settings
from tests.records import rows_of


def vote(value, annotator="p", left="oak", right="elm", **more):
    return {"left": left, "right": right, "annotator": annotator, "value": value, **more}


def counts(states):
    return {it["item"]: it["n"] for it in states}


def test_an_annotator_has_one_answer_on_a_pair_in_each_context():
    records = [vote("oak", context=it) for it in (1, 2, "long " * 1000)] + [
        vote("elm", context="2")
    ]
    assert sorted(it["value"] for it in weigh_annotations(records)) == ["elm", "oak", "oak"]
    tally = Tally("pairwise")
    tally.add(records)
    assert counts(tally.add(vote(None, context=1, retract=True))) == {"oak": 2, "elm": 2}
    assert len(tally.item("elm", answers=True)["answers"]) == 2
    tally.add({"item": "elm", "delete": True})
    assert tally.items() == []


def test_votes_with_no_annotator_all_count_and_one_with_an_id_counts_once():
    records = [vote("oak", None)] * 3 + [vote("elm", None, id="v")] * 2
    assert (
        counts(aggregate(records))
        == counts(aggregate(pd.DataFrame(records)).to_dict("records"))
        == {"oak": 4, "elm": 4}
    )
    tally = Tally("pairwise")
    tally.add(records)
    assert counts(tally.add({"id": "v", "retract": True})) == {"oak": 3, "elm": 3}


@pytest.mark.parametrize("seed", range(20))
def test_many_comparisons_are_parsed_as_each_would_be_alone(seed):
    rng, kind = random.Random(seed), Model(Settings(kind="pairwise")).kind
    names = ["oak", " elm", 7, "Draw", "A", "tie", "left", None][: rng.randint(3, 8)]
    choices = {
        "left": names,
        "right": names,
        "value": [*names, "right", "B", "both_bad", "OAK", 7.0],
        "annotator": ["p", "anonymous", None][rng.randrange(3) :],
        "context": [None, "q", 3, 3.0, " q"],
        "id": [None, "v", "w"],
        "style": [None, {"words": [1, 2]}, '{"words": [3, 2]}', {"words": 1}],
        "item": [None, "oak"],
        **{flag: [None] * 8 + [True] for flag in ("gold", "retract", "delete")},
    }
    fields = ["left", "right", "value", *rng.sample([*choices][3:], rng.randint(0, 8))]
    records = [{it: rng.choice(choices[it]) for it in fields} for _ in range(200)]
    arrivals = Intake(kind).arrivals(len(records))
    together, singly = (
        parse_records(records, arrivals, kind),
        parse_singly(enumerate(records), arrivals, kind),
    )
    assert (together.errors, together.warnings) == (singly.errors, singly.warnings)
    assert sorted(map(repr, together.edits())) == sorted(map(repr, singly.edits()))


@pytest.mark.parametrize(("contexts", "scatter"), [(8, 1.0), (60, 1.0), (60, 0)])
def test_intervals_allow_for_votes_that_share_a_context(contexts, scatter):
    found = [coverage(seed, 8, contexts, 2400, scatter) for seed in range(25)]
    assert 0.92 <= np.mean([it["covered"] for it in found]) < 1
    if scatter:
        assert np.mean([it["covered, ignoring contexts"] for it in found]) < 0.9


def test_ranks_are_those_that_the_intervals_allow_within_a_group():
    table, _ = arena(0, 12, 600, 1500, 0)
    apart = pd.DataFrame([vote("x", n, "x", "y") for n in range(40)])
    with pytest.warns(UserWarning, match="2 groups"):
        scores = aggregate(
            pd.concat([table.drop(columns="context"), apart]).astype(str), "pairwise"
        )
    for it in scores.itertuples():
        group = scores[scores["group"] == it.group]
        assert it.best_rank == 1 + (group["low"] > it.high).sum()
        assert it.worst_rank == len(group) - (group["high"] < it.low).sum()
    assert scores["best_rank"].max() > 3
    assert len(chances(scores)) == 12 * 11 + 2


def test_chances_are_how_often_one_beats_another():
    table, truth = arena(1, 6, 3000, 9000, 0)
    for it in chances(aggregate(table, "pairwise", "bradley-terry")).itertuples():
        assert it.wins == pytest.approx(expit(truth[it.item] - truth[it.opponent]), abs=0.04)
        assert (it.is_better > 0.5) == (it.wins > 0.5)
    with pytest.raises(InputError, match="only competitors"):
        chances(aggregate([{"item": 1, "annotator": 1, "value": "a"}]))


def wordy_arena():
    """Equal models, of which one writes more; voters like that, and one also likes the left."""
    rng, rows = np.random.default_rng(0), []
    for number in range(4000):
        sides = rng.permutation(["long", "short", "usual"])[:2].tolist()
        left, right = (rng.lognormal({"long": 6, "short": 4, "usual": 5}[it], 0.7) for it in sides)
        chance = expit(2 * (left - right) / (left + right) + (number % 8 == 0))
        value = sides[int(rng.random() > chance)]
        rows.append(
            vote(value, f"p{number % 8}", *sides, prompt=number, left_words=left, right_words=right)
        )
    return pd.DataFrame(rows)


def test_scores_are_corrected_for_style_and_each_annotator_has_a_bias(cli, tmp_path):
    table = wordy_arena()
    assert aggregate(table)["estimate"].max() > 0.5
    assert aggregate(table, columns={"style": "words"})["estimate"].abs().max() < 0.12
    biases = rate_annotators(table, columns={"style": "words"})["left_bias"]
    assert biases[0] == pytest.approx(1, abs=0.25)
    assert biases[1:].abs().max() < 0.3

    table.to_csv(path := tmp_path / "votes.csv", index=False)
    assert "--style would correct" in cli("aggregate", path).stderr
    said = cli("aggregate", path, "--style", "words", "--method", "bradley-terry").stderr
    assert float(said.partition("whose effect is ")[2][:5]) == pytest.approx(2, abs=0.25)
    assert (
        "needs columns such as left_size"
        in cli("aggregate", path, "--style", "size", status=1).stderr
    )


def test_style_counts_live_and_can_be_turned_off():
    records = [
        it | {"context": it["prompt"], "style": {"words": [it["left_words"], it["right_words"]]}}
        for it in wordy_arena().to_dict("records")
    ]
    tally = Tally("pairwise", auto_resync=False)
    tally.add(records[:1000])
    tally.resync()
    for start in range(1000, 4000, 50):
        tally.add(records[start : start + 50])
    for live, exact in zip(tally.items(), aggregate(records), strict=True):
        assert live["estimate"] == pytest.approx(exact["estimate"], abs=0.1)
    assert aggregate(records, options={"style": False})[0]["estimate"] > 0.5


@pytest.mark.parametrize(
    ("more", "options", "n"),
    [
        ({"scene": [0, 1, 2, 3] * 6}, [], 12),
        ({"prompt": [0, 1] * 12, "turn": [0, 0, 1, 1] * 6}, [], 12),
        ({}, [], 24),
        ({}, ["--context-column", ""], 3),
        ({"prompt": [0, 1] * 12, "scene": range(24)}, ["--context-column", "scene"], 24),
    ],
)
def test_readers_find_what_tells_an_annotators_votes_apart(cli, tmp_path, more, options, n):
    table = pd.DataFrame([vote("oak", f"p{at // 8}") for at in range(24)]).assign(**more)
    table = table.iloc[[at for at in range(24) if n != 12 or at % 8 < 4]]
    table.to_csv(path := tmp_path / "votes.csv", index=False)
    assert {it["n"] for it in rows_of(cli("aggregate", path, *options).stdout)} == {str(n)}
    with warnings.catch_warnings(action="ignore"):
        named = {"context": options[1]} if options else None
        assert {*aggregate(table, columns=named)["n"]} == {n}


def test_no_vote_of_a_real_arena_is_lost(datasets):
    table = pd.read_csv(datasets / "llm_arena" / "annotations.csv")
    keys = np.sort(table[["left", "right"]], axis=1)
    distinct = len({*zip(*keys.T, table["annotator"], table["prompt"], strict=True)})
    assert aggregate(table)["n"].sum() == 2 * distinct > 2 * 8900


def test_one_who_always_picks_the_left_does_not_take_over_a_small_arena():
    table, truth = arena(0, 12, 10**5, 1200, 0, annotators=5)
    table.loc[table["annotator"] == "p0", "value"] = "left"
    rated = rate_annotators(table)
    assert (rated["flag"][0], rated["quality"][1:].min() > 0.85) == ("constant", True)
    assert aggregate(table).set_index("item")["estimate"].corr(truth) > 0.85
