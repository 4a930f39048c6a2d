"""Many records parse as each would alone, and both merges agree with a plain model."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally.engine.model import Model
from livetally.engine.store import last_write, merge
from livetally.engine.store.standing import standing_answers
from livetally.errors import InputError
from livetally.kinds import KINDS
from livetally.records import GOLD, Annotation, Deletion, Registration, RetractionById, bulk
from livetally.records.edits import Edits
from livetally.records.fields import are_parsed_ids, parse_id
from livetally.records.pairs import competitors_of, is_pair, pair_id
from livetally.records.stamps import pack_stamps
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import answer

NOW = 1_800_000_000
IDS = ["a", "b", " a", "\u2003é", "", " ", None, 7, 7.5, True, "\ud800", "x" * 2049, ["a"]]
DEEP = ["x"]
for _ in range(40):
    DEEP = [DEEP]
CELLS = {
    "item": IDS,
    "annotator": IDS,
    "id": IDS,
    "value": ["cat", " Dog ", "fox", "", None, 1, True, 1.0, float("nan"), {"cat": 0.7}, ["cat"]],
    "time": [None, "", 0, 5, "2026-03-01T10:05:00Z", NOW, NOW + 1, "soon", -1],
    "confidence": [None, 0.5, "80%", 1, 7, "high"],
    "seconds": [None, 0, 2.5, "3", -1, True, "slow", float("inf"), 10**400, DEEP],
    "suggested": [None, "cat", " Dog ", "fox", "", 1, {"cat": 0.7}, "x" * 2000, DEEP],
    "familiarity": [None, 3, "7", 3.0, 9],
    "retract": [None, True, False, "yes", "maybe"],
    "gold": [None, True, False, 1, "cat"],
    "delete": [None, True, False, 1],
    "metadata": [None, {"a": 1}, "junk"],
    "source": ["web", "app", None, DEEP],
}
changes = st.lists(
    st.sampled_from([(name, it) for name in CELLS for it in CELLS[name]]), max_size=3
)
usual = st.sampled_from(
    [
        answer("i", "p", "cat"),
        answer("j", "q", "dog", confidence=0.6, id="1"),
        answer("k", "q", "dog", seconds=4, suggested="cat"),
        {"item": "i", "gold": True, "value": "cat"},
        {"item": "i", "annotator": "p", "retract": True},
        {"item": "i"},
        {"id": "1", "retract": True},
    ]
)
records = st.builds(lambda record, odd: record | dict(odd), usual, changes)
not_records = st.sampled_from([None, "text", [], InputError("unreadable")])


@pytest.mark.parametrize(
    "settings",
    [Settings(classes=("cat", "dog")), Settings(use_confidence=False), Settings("number")],
    ids=["classes", "no confidence", "number"],
)
@examples(100)
@given(st.lists(records, min_size=1, max_size=20), st.lists(not_records, max_size=1))
def test_records_parse_together_as_they_do_alone(monkeypatch, settings, good, bad):
    monkeypatch.setattr(bulk, "_WORTH_COLUMNS", 0)
    kind, given = Model(settings).kind, [*bad, *good]
    arrivals = pack_stamps((NOW * 10**6, 2, 5, at) for at in range(len(given)))
    found = bulk.parse_records(given, arrivals, kind)
    wanted = bulk.parse_singly(enumerate(given), arrivals, kind)
    assert sorted(map(repr, found.edits())) == sorted(map(repr, wanted.singly))
    assert [*found.errors.items()] == [*wanted.errors.items()]
    assert [*found.warnings.items()] == [*wanted.warnings.items()]
    assert all(edit.stamp[0] <= NOW * 10**6 for edit in found.together)


@pytest.mark.parametrize("name", KINDS)
def test_every_kinds_values_parse_together_as_they_do_alone(monkeypatch, name):
    monkeypatch.setattr(bulk, "_WORTH_COLUMNS", 0)
    kind, given = Model(Settings(name)).kind, simulate(name, items=5).annotations
    given[::2] = [it | {"seconds": 1, "suggested": it["value"]} for it in given[::2]]
    arrivals = pack_stamps((NOW * 10**6, 0, at, 0) for at in range(len(given)))
    wanted = bulk.parse_singly(enumerate(given), arrivals, kind).singly
    found = bulk.parse_records(given, arrivals, kind).edits()
    assert wanted
    assert sorted(map(repr, found)) == sorted(map(repr, wanted))


def test_ordinary_records_are_not_parsed_one_by_one():
    sorts = [
        answer(7, "p", "Cat", time=5, id=1, confidence="high", familiarity=3, source="web"),
        answer(7, "q", "Cat", seconds=0.5, suggested="dog"),
        {"item": "i", "gold": True, "value": "cat"},
        {"item": "i", "annotator": "p", "retract": "yes"},
    ]
    arrivals = pack_stamps((NOW * 10**6, 0, at, 0) for at in range(400))
    found = bulk.parse_records(sorts * 100, arrivals, Model(Settings()).kind)
    assert (len(found.together), found.singly, len(found.warnings)) == (400, [], 100)


@given(st.lists(st.sampled_from(IDS) | st.text(max_size=3), max_size=3))
def test_ids_that_are_said_to_be_parsed_are_left_as_they_are(cells):
    assert not are_parsed_ids(cells) or [parse_id(it, "id") for it in cells] == cells


def random_edits(rng, count):
    """Edits whose stamps differ in any of their four parts, some of them on pairs."""
    stamps = {tuple(rng.choice([0, 1, 255, 256]) for _ in range(4)) for _ in range(count)}
    for stamp in rng.sample(sorted(stamps), len(stamps)):
        item, chance = (
            rng.choice(["a", "b", "c", pair_id("a", "b"), pair_id("b", "c")]),
            rng.random(),
        )
        id = rng.choice([None, "1", "2", "3", "4 of task 9"])
        if chance < 0.04:
            yield RetractionById(id or "task 9")
        elif chance < 0.1:
            yield Deletion(item, stamp)
        elif chance < 0.2 and not is_pair(item):
            yield Registration(item, {"options": list(stamp)}, stamp)
        else:
            value, annotator = rng.choice(["x", "y", "z", None]), rng.choice([GOLD, "p", "é", "q"])
            more = id, None, rng.choice([None, None, 0.0, 1.5]), rng.choice([None, None, "x", []])
            yield Annotation(item, annotator, value, stamp, *(more if value else ()))


def given_in(annotation):
    return annotation.value, annotation.seconds, annotation.suggested


def played_in_order(edits):
    """Return the answers and the options that are left by applying each edit in turn."""
    gone = {it.id for it in edits if isinstance(it, RetractionById)}
    gone |= {"4 of task 9"} if "task 9" in gone else set()
    answers, options = {}, {}
    for edit in sorted((it for it in edits if hasattr(it, "stamp")), key=lambda it: it.stamp):
        if isinstance(edit, Annotation):
            stands = edit.value and edit.id not in gone
            answers[edit.item, edit.annotator] = stands and given_in(edit)
        elif isinstance(edit, Registration):
            options[edit.item] = edit.metadata["options"]
        else:
            options.pop(edit.item, None)
            for item, annotator in answers:
                if edit.item in (item, *(competitors_of(item) if is_pair(item) else ())):
                    answers[item, annotator] = None
    return {key: value for key, value in answers.items() if value}, options


@examples(100)
@given(st.integers(0, 2**32), st.integers(0, 60), st.integers(1, 30), st.sampled_from([1, 1000]))
def test_stored_items_and_tables_keep_the_last_write(monkeypatch, seed, count, size, packing):
    monkeypatch.setattr(merge, "_EDITS_AT_ONCE", size)
    monkeypatch.setattr(last_write, "_WORTH_PACKING", packing)
    rng = random.Random(seed)
    edits = [*random_edits(rng, count)]
    wanted = played_in_order(edits)
    edits += rng.sample(edits, len(edits) // 3)  # as after a crash

    items = merge.collect(edits).items()
    assert wanted == (
        {(name, it.annotator): given_in(it) for name, item in items for it in item.answers(name)},
        {name: item.metadata["options"] for name, item in items if item.metadata},
    )
    parts = [Edits.of(edits[at : at + size]) for at in range(0, len(edits), size)]
    answers, annotators, *_ = standing_answers(parts)
    names = [[*annotators, GOLD][row] for row in answers.annotator]
    keys = zip(np.repeat(answers.items, answers.counts).tolist(), names, strict=True)
    columns = (it or [None] * len(names) for it in (answers.seconds, answers.suggested))
    found = zip(answers.values, *columns, strict=True)
    assert wanted == (dict(zip(keys, found, strict=True)), answers.options)
