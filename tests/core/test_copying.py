"""Answers that repeat a suggestion, and answers that are given in haste."""

import random
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import livetally
from benchmarks.copying import Design, crowd_of_kind, label_crowd
from livetally import Tally, aggregate, rate_annotators
from livetally.batch.job import fit_edits
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.errors import RecordWarning
from livetally.kinds import KINDS, methods_for
from livetally.mapreduce.parts import Parts
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import answer, assert_same_fit, assert_same_results, gold, retraction
from tests.test_conformance import problems_of

CROWD = label_crowd(Design(), items=400)
COPIERS = sorted(CROWD.cheaters)


def accuracy(states, truth=CROWD.truth):
    return sum(it["estimate"] == truth[it["item"]] for it in states) / len(truth)


def flags(records, *settings, **more):
    rows = rate_annotators(records, *settings, **more)
    return {it["annotator"]: it["flag"] for it in rows if it["flag"]}


def without(field, records):
    return [{name: it for name, it in record.items() if name != field} for record in records]


def with_copiers(kind):
    if kind != "pairwise":
        return crowd_of_kind(kind, 3, items=80).annotations
    sides = {"c0": "left", "c1": "right"}
    return [
        {"left": f"m{at // 7 % 4}", "right": "base", "context": it["item"]}
        | {name: sides.get(cell, cell) for name, cell in it.items() if name != "item"}
        for at, it in enumerate(CROWD.annotations[:700])
    ]


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene", "coherence", "glad"])
def test_copies_cannot_outvote_the_careful(method):
    assert accuracy(aggregate(without("suggested", CROWD.annotations), method=method)) < 0.93
    assert accuracy(aggregate(CROWD.annotations, method=method)) > 0.96
    assert flags(CROWD.annotations, method=method) == dict.fromkeys(COPIERS, "copying")


@pytest.mark.parametrize(
    "design",
    [Design(shows_all=False), Design((0.9,) * 4 + (0,) * 3), Design((1,) * 5 + (0,) * 2)],
    ids=["only copiers see it", "partial copiers", "most copy"],
)
def test_other_crowds_gain_too(design):
    crowd = label_crowd(design, classes=4, items=500)
    assert accuracy(aggregate(crowd.annotations), crowd.truth) > 0.93
    assert flags(crowd.annotations) == dict.fromkeys(crowd.cheaters, "copying")


@pytest.mark.parametrize("guessers", [0, 2])
@pytest.mark.parametrize("right", [0.88, 1.0])
@pytest.mark.parametrize("model", [0.5, 0.95, 1.0])
def test_suggestions_that_no_one_copies_change_nothing(model, right, guessers):
    records = label_crowd(Design((0,) * 7, model, right, guessers=guessers), 3, 300).annotations
    assert aggregate(records) == aggregate(without("suggested", records))
    assert "copying" not in flags(records).values()


def test_those_who_leave_every_box_alone_copy_if_the_rest_redraw_them():
    crowd = simulate("box", items=60, annotators=6, answers=6, cheaters=0)
    shown = {it["item"]: it["value"] for it in crowd.annotations}
    records = [it | {"suggested": [0, 0, *shown[it["item"]][2:]]} for it in crowd.annotations]
    for it in (it for it in records if it["annotator"] < "player-3"):
        it["value"] = [side * (1 + 1e-15) for side in it["suggested"]]
    assert flags(records, "box") == {"player-1": "copying", "player-2": "copying"}


def test_copies_count_once_and_more_as_their_annotators_depart():
    def counted(rate):
        crowd = label_crowd(Design((rate,) * 8 + (0,) * 6, answers=14), items=400)
        repeats = Counter(
            it["item"]
            for it in crowd.annotations
            if it["annotator"] in crowd.cheaters and it["value"] == it["suggested"]
        )
        return {it["n"] - 6 for it in aggregate(crowd.annotations) if repeats[it["item"]] == 8}

    assert counted(1) == {1}
    assert counted(0.75) <= {3, 4, 5, 6}
    assert counted(0.3) == {8}


def test_a_copy_is_known_whatever_its_spelling_or_confidence():
    respelled = [it | {"suggested": it["suggested"].upper()} for it in CROWD.annotations]
    hedged = [it | {"confidence": 0.9} for it in respelled]
    assert flags(hedged) == dict.fromkeys(COPIERS, "copying")


def test_gold_shows_copying_when_everyone_does_it_and_scores_every_answer():
    crowd = label_crowd(Design((1,) * 3, model=0.6, answers=3), items=200)
    assert not flags(crowd.annotations)
    rows = rate_annotators(crowd.annotations, gold=dict([*crowd.truth.items()][:100]))
    assert [(it["flag"], it["gold_n"]) for it in rows] == [("copying", 100)] * 3


@pytest.mark.parametrize(("model", "are_copies_counted"), [(0.97, True), (0.55, False)])
def test_gold_shows_when_copies_of_a_better_model_should_count(model, are_copies_counted):
    """The three careful annotators are all fooled by the same quarter of the items."""
    rng, records, truth = random.Random(0), [], {}
    for item in range(400):
        true, false = rng.sample(["a", "b"], 2)
        suggested, seen = (true if rng.random() < it else false for it in (model, 0.75))
        truth[str(item)] = true
        for name in range(7):
            value = suggested if name < 4 else seen if rng.random() < 0.9 else rng.choice("ab")
            records.append(answer(str(item), f"p{name}", value, suggested=suggested))
    assert {it["n"] for it in aggregate(records)} == {4}
    tally = Tally()
    tally.add([*records, *(gold(*it) for it in [*truth.items()][:60])])
    tally.resync()
    assert problems_of(tally) == []
    assert {it["n"] for it in tally.items()} == {7 if are_copies_counted else 4}
    assert accuracy(tally.items(), truth) > (0.95 if are_copies_counted else 0.7)


def test_copies_are_reported_but_are_no_fault_and_agreement_is_of_all_answers():
    result = livetally.fit(pd.DataFrame(CROWD.annotations), strict=True)
    assert "set aside 800 answers that only copy a suggestion" in result.notes
    assert result.agreement() == livetally.agreement(without("suggested", CROWD.annotations))


@pytest.mark.parametrize(
    ("field", "cell"),
    [("seconds", -1), ("seconds", "slow"), ("suggested", "fox"), ("suggested", [1, 2])],
)
def test_an_unusable_circumstance_costs_only_a_warning(field, cell):
    with pytest.warns(RecordWarning, match=f"{field} is ignored"):
        [state] = aggregate([answer("i", "p", "cat", **{field: cell})], classes=["cat", "dog"])
    assert state["n"] == 1


def test_a_suggestion_adds_no_class_and_may_not_dwarf_its_answer():
    [state] = aggregate([answer("i", name, "cat", suggested="fox") for name in "pq"])
    assert [*state["probabilities"]] == ["cat"]
    with pytest.warns(RecordWarning, match="this answer allows 1,032"):
        aggregate([answer("i", "p", "hi", suggested="word " * 300)], "text")
    aggregate([answer("i", "p", "term " * 300, suggested="word " * 300)], "text", strict=True)


@pytest.mark.filterwarnings("ignore:(?s).*(its size is|item's options)")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_finds_copiers_live_as_in_the_batch(kind):
    records = with_copiers(kind)
    tally = Tally(kind)
    for start in range(0, len(records), 150):
        tally.add(records[start : start + 150])
        assert problems_of(tally) == []
    tally.resync()
    assert_same_results(tally.items(), aggregate(records, kind), tolerance=0)
    assert tally.annotators() == rate_annotators(records, kind)
    assert [it["flag"] for it in tally.annotators()].count("copying") == 3


def test_a_new_items_copies_are_set_aside_before_any_resync():
    tally = Tally(auto_resync=False, settle={"confidence": 0.7, "min_answers": 2})
    tally.add(CROWD.annotations)
    tally.resync()
    [state] = tally.add([answer("new", name, "c0", suggested="c0") for name in COPIERS])
    assert (state["n"], len(state["set_aside"]), state["state"]) == (1, 2, "open")
    [state] = tally.add([answer("new", name, "c0") for name in COPIERS])
    assert (state["n"], state["state"]) == (3, "settled")


@examples(10)
@given(st.sampled_from([*methods_for(KINDS["categorical"])]), st.integers(0, 2**32))
def test_any_order_edits_and_split_give_the_batchs_results(method, seed):
    rng = random.Random(seed)
    crowd = label_crowd(Design((1, 1, 1, 0.8, 0, 0, 0, 0), answers=6), 3, 100, seed)
    records = [*crowd.annotations, *(gold(*it) for it in [*crowd.truth.items()][:12])]
    for it in rng.sample(crowd.annotations, 40):
        revised = it | {"suggested": rng.choice(["c0", "fox", None]), "seconds": 2}
        records.append(rng.choice([revised, retraction(it["item"], it["annotator"])]))
    records = [it | {"time": time} for time, it in enumerate(records)]
    settings = {"method": method, "options": {"restarts": 2} if method == "ebcc" else {}}

    tally, shuffled = Tally(**settings), rng.sample(records, len(records))
    for start in range(0, len(records), 90):
        tally.add(shuffled[start : start + 90])
        assert problems_of(tally) == []
    tally.resync()
    assert any("set_aside" in it for it in tally.items())
    assert_same_results(tally.items(), aggregate(records, **settings), tolerance=0)

    model = Model(Settings(**settings))
    edits = [*Intake(model.kind).edits(enumerate(records), Skipped("record"))]
    groups = [{} for _ in range(4)]  # the last stays empty
    for name, item in collect(edits).items():
        groups[rng.randrange(3)][name] = item
    split = Fit(model, Parts.in_process(ResyncPart([items]) for items in groups))
    assert_same_fit(split, fit_edits(model, edits))


@pytest.mark.parametrize("kind", ["categorical", "number"])
def test_only_those_who_are_both_fast_and_poor_are_rushing(kind):
    crowd, rng = simulate(kind, items=200, annotators=10, cheaters=0.2), random.Random(0)
    hasty, slow = sorted(crowd.cheaters)
    expert = min({it["annotator"] for it in crowd.annotations} - crowd.cheaters)
    records = [
        it | {"seconds": rng.uniform(5, 15) / (8 if it["annotator"] in (hasty, expert) else 1)}
        for it in crowd.annotations
    ]
    assert flags(without("seconds", records), kind) == {hasty: "random", slow: "random"}
    assert flags(records, kind) == {hasty: "rushing", slow: "random"}
