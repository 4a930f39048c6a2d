"""What every registered kind and method must do. A new one is tested by being registered."""

import json
import random
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import Tally, aggregate, rate_annotators
from livetally.engine.audit import audit
from livetally.kinds import KINDS
from livetally.methods import methods_for
from livetally.model import Model
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, assert_same_results, histories, in_batches, retraction


class Case(NamedTuple):
    kind: str
    method: str
    options: dict | None = None
    classes: tuple | None = None

    def __str__(self):
        many = [f"{len(self.classes)}-classes"] if self.classes else []
        return "-".join([self.kind, self.method, *(self.options or {}).values(), *many])

    @property
    def settings(self):
        values = (record["value"] for record in self.crowd)
        classes = self.classes or Model(Settings(self.kind)).learn(values).settings.classes
        return {**self._asdict(), "options": self.options or {}, "classes": classes}

    @property
    def crowd(self):
        return simulate(self.kind, items=40, annotators=12, classes=self.classes).annotations

    @property
    def values(self):
        return [record["value"] for record in self.crowd[:20]]


CASES = [Case(name, method) for name, kind in KINDS.items() for method in methods_for(kind)] + [
    Case("binary", "coherence", {"variant": "paper"}),
    Case("categorical", "coherence", {"variant": "paper"}),
    Case("categorical", "dawid-skene", classes=tuple(f"c{number}" for number in range(25))),
]


@pytest.fixture(params=CASES, ids=str)
def case(request):
    return request.param


def problems_of(tally):
    project = tally._project
    return audit(project, project.stored, project.answer_counts)


def test_row_order_changes_nothing(case):
    shuffled = random.Random(1).sample(case.crowd, len(case.crowd))
    for run in (aggregate, rate_annotators):
        assert run(shuffled, **case.settings) == run(case.crowd, **case.settings)


def test_repeats_count_once(case):
    assert aggregate(case.crowd * 3, **case.settings) == aggregate(case.crowd, **case.settings)
    tally = Tally(**case.settings)
    tally.add(case.crowd)
    before = tally.items()
    assert tally.add(case.crowd) == []
    assert tally.items() == before


def test_a_revision_leaves_no_trace(case):
    first_thoughts = [{**record, "value": case.values[0]} for record in case.crowd]
    wanted = aggregate(case.crowd, **case.settings)
    assert aggregate(first_thoughts + case.crowd, **case.settings) == wanted
    tally = Tally(**case.settings)
    tally.add(first_thoughts)
    tally.add(case.crowd)
    tally.resync()
    assert_same_results(tally.items(), wanted, tolerance=0)


def test_a_retraction_leaves_no_trace(case):
    kept, withdrawn = case.crowd[::2], case.crowd[1::2]
    retractions = [retraction(record["item"], record["annotator"]) for record in withdrawn]
    assert aggregate(case.crowd + retractions, **case.settings) == aggregate(kept, **case.settings)


def test_retracting_everything_returns_every_sum_to_zero(case):
    tally = Tally(**case.settings)
    for batch in in_batches(case.crowd, random.Random(0)):
        tally.add(batch)
    for record in case.crowd:
        tally.add(retraction(record["item"], record["annotator"]))
    assert tally.items() == tally.annotators() == []
    everyone = list(tally._project.answer_counts)
    assert not any(map(np.any, tally._project.statistics(everyone)))


@given(data=st.data(), seed=st.integers(0, 99))
def test_any_history_keeps_its_sums_and_ends_as_the_batch(case, data, seed):
    history, rng = data.draw(histories(case.values)), random.Random(seed)
    tally, heard = Tally(**case.settings), {}
    for batch in in_batches(rng.sample(history, len(history)), rng):
        changed = tally.add(batch) + (tally.resync() if rng.random() < 0.2 else [])
        heard |= {state["item"]: state for state in changed}
        assert problems_of(tally) == []
        assert_same_results([s for s in heard.values() if s["n"]], tally.items(), tolerance=1e-3)
    tally.resync()
    assert problems_of(tally) == []
    assert_same_results(tally.items(), aggregate(history, **case.settings), tolerance=0)
    assert tally.annotators() == rate_annotators(history, **case.settings)


@given(data=st.data(), seed=st.integers(0, 99))
def test_redis_follows_any_history_as_memory_does(case, driver, data, seed):
    history, settings = data.draw(histories(case.values)), case.settings
    driver.create(**settings)
    tally = Tally(**settings, auto_resync=False)
    for batch in in_batches(history, random.Random(seed)):
        driver.send(batch)
        tally.add(batch)
    assert_same_results(driver.items(), tally.items())
    assert driver.verify() == []
    driver.resync()
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(history, **settings), tolerance=0)
    rated = rate_annotators(history, **settings)
    assert [{key: state[key] for key in rated[0]} for state in driver.annotators()] == rated


@pytest.mark.parametrize("shape", ["none", "lone", "unanimous", "opposed", "deep"])
def test_output_is_finite(case, shape):
    first = case.values[0]
    other = next(value for value in case.values if value != first)
    records = {
        "none": [],
        "lone": [answer("i", "a", first)],
        "unanimous": [answer(i, a, first) for i in range(30) for a in range(4)],
        "opposed": [answer(i, a, v) for i in range(30) for a, v in enumerate([first, other])],
        "deep": [answer("i", a, first if a % 3 else other) for a in range(3000)],
    }[shape]
    tally = Tally(**case.settings, auto_resync=False)
    tally.add(records)
    states = aggregate(records, **case.settings) + tally.items()
    annotators = rate_annotators(records, **case.settings) + tally.annotators()
    json.dumps([states, annotators], allow_nan=False)
    assert len(states) == 2 * len({record["item"] for record in records})
    assert all(0 < state["confidence"] <= 1 for state in states)
    assert all(0 <= state["quality"] <= 1 for state in annotators)


def test_a_packed_value_parses_to_itself(case):
    kind = Model(Settings(**case.settings)).kind
    packed = [kind.parse(value) for value in case.values]
    assert [kind.parse(value) for value in packed] == packed


def test_the_honest_score_above_the_cheaters(case):
    crowd = simulate(case.kind, items=300, annotators=20, classes=case.classes)
    qualities = {False: [], True: []}
    for state in rate_annotators(crowd.annotations, **case.settings):
        qualities[state["annotator"] in crowd.cheaters].append(state["quality"])
    assert np.mean(qualities[False]) > np.mean(qualities[True]) + 0.1
