"""The flags `colluding` and `declined`, and false flags on real crowds."""

import random
import tracemalloc
from collections import Counter

import pytest

from benchmarks.flags import crowd_with_ring, crowd_with_turncoats, false_flags, found
from livetally import rate_annotators
from livetally.batch.job import fit_edits
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.mapreduce.parts import Holder, Parts, run_calls
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, assert_same_fit


@pytest.mark.parametrize(
    "design", [(4, 20, 1.0, False), (4, 20, 0.5, False), (2, 20, 1.0, True), (4, 5, 1.0, True)]
)
def test_a_ring_is_found_and_the_honest_are_not(design):
    records, ring = crowd_with_ring(*design, seed=100)
    caught, accused = found(records, "categorical", ring, "colluding")
    assert caught >= 0.9
    assert accused < 0.01


def test_items_that_mislead_everyone_make_no_ring():
    rng, records = random.Random(0), []
    for item in range(300):
        error_rate = 0.45 if item % 3 == 0 else 0.05
        for name in rng.sample(range(40), 15):
            records.append(answer(item, name, (item + (rng.random() < error_rate)) % 4))
    assert {row["flag"] for row in rate_annotators(records)} == {None}


@pytest.mark.parametrize("kind", ["categorical", "number", "multilabel"])
def test_a_turncoat_is_found_within_40_answers(kind):
    records, turncoats = crowd_with_turncoats(kind, good=60, bad=40, seed=100)
    rows = {row["annotator"]: row for row in rate_annotators(records, kind) if row["flag"]}
    assert rows.keys() <= turncoats
    assert [row["flag"] for row in rows.values()] in (["declined"] * 4, ["declined"] * 5)
    assert rows["player-2"]["reason"].startswith("agreement with the others fell from")


def test_a_decline_goes_by_time_and_one_who_improves_has_none():
    records, turncoats = crowd_with_turncoats("categorical", good=60, bad=40, seed=100)
    timed = [record | {"time": second} for second, record in enumerate(records)]
    assert found(timed[::-1], "categorical", turncoats, "declined")[0] == 1
    assert found(records[::-1], "categorical", turncoats, "declined")[0] == 0


def test_a_run_of_hard_items_is_no_ones_decline():
    crowd, rng = simulate("categorical", items=560, annotators=20, cheaters=0), random.Random(0)
    easy, hard = crowd.annotations[:2000], crowd.annotations[2000:]
    guesses = [record | {"value": rng.choice(hard)["value"]} for record in hard]
    assert "declined" not in [row["flag"] for row in rate_annotators(easy + guesses)]


def test_the_service_flags_a_turncoat(driver):
    records, turncoats = crowd_with_turncoats("categorical", good=30, bad=30, seed=100)
    driver.create(classes=("bird", "cat", "dog", "fox"))
    driver.send([record | {"time": second} for second, record in enumerate(records)])
    driver.resync()
    wanted = {row["annotator"]: row["flag"] for row in rate_annotators(records)}
    assert {state["annotator"]: state["flag"] for state in driver.annotators()} == wanted
    assert "declined" in map(wanted.get, turncoats)


def test_any_split_into_parts_finds_the_same():
    rings, turncoats = (
        crowd_with_ring(4, 20, 1.0, True, 0),
        crowd_with_turncoats("categorical", 150, 40, 0),
    )
    model = Model(Settings())
    for (records, _), flag in ((rings, "colluding"), (turncoats, "declined")):
        edits = [*Intake(model.kind).edits(enumerate(records), Skipped("record", strict=True))]
        items, whole = [*collect(edits).items()], fit_edits(model, edits)
        for parts in (3, 12):
            each = (ResyncPart([dict(items[start::parts])]) for start in range(parts))
            split = Fit(model, Parts.in_process(each))
            assert_same_fit(split, whole)
            assert flag in {row["flag"] for row in split.annotator_rows()}


def test_flags_hold_little_while_they_wait_for_other_parts():
    pick, model, held = random.Random(0), Model(Settings()), []
    records = [
        answer(f"i{item}", f"p{who}", "abcd"[(item + (pick.random() < 0.3)) % 4])
        for item in range(6000)
        for who in pick.sample(range(20), 5)
    ]
    edits = Intake(model.kind).edits(enumerate(records), Skipped("record", strict=True))
    holders = {0: Holder(ResyncPart([collect([*edits])]))}

    def run(calls):
        replies = run_calls(holders, calls)
        held.append(tracemalloc.get_traced_memory()[0])
        return replies

    fit = Fit(model, Parts(1, run))
    tracemalloc.start()
    try:
        assert fit.agreement > 0.5
    finally:
        tracemalloc.stop()
    assert 8 < max(held) / len(records) < 110


def test_good_annotators_in_real_crowds_are_seldom_flagged(datasets):
    names = ("rte", "temp", "wb", "cf", "sp_amt", "bluebird", "dog", "web", "labelme")
    flags = sum((false_flags(datasets / name) for name in names), Counter())
    assert flags[None] > 0.99 * flags.total() > 200
