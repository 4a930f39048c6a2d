"""The working set, priorities, and the gold that players are handed."""

import random

import pytest

from livetally.settings import Settings
from livetally_stream.control.games import Play
from livetally_stream.games.asking import Ask, next_items
from livetally_stream.games.asking.working_set import PATIENCE
from livetally_stream.games.rounds import Round, hand_out
from livetally_stream.rules.admission import NEWCOMER_ANSWERS
from livetally_stream.store.items.reader import ItemStore
from tests.games import ask, say
from tests.records import answer, gold

RULE = {"confidence": 0.6, "min_answers": 3}


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def game(driver, items, settle=RULE, **choices):
    driver.create(settle=settle)
    settings = driver.open().model.settings
    driver.service.projects.declare(driver.name, settings, **choices)
    metadata = items if isinstance(items, dict) else {f"i{n}": {} for n in range(items)}
    driver.send([{"item": item, "metadata": it} for item, it in metadata.items()])
    return driver


def asked(driver, *annotators, limit=1):
    asks = [Ask(annotator, limit, 0) for annotator in annotators]
    return [
        it["item"] for own in next_items(driver.service, driver.name, asks) for it in own["items"]
    ]


def test_a_project_with_a_settle_rule_has_a_working_set_by_default(client, project, service):
    assert client.create_project(project, "number", settle=RULE)["working_set"] == 100
    client.create_project(project, "number", settle=RULE, working_set=7, play={"anonymous": 2})
    kept = client.create_project(project, "number")
    assert (kept["working_set"], kept["play"]["anonymous"]) == (7, 2)

    projects, settings = service.projects, Settings("number", settle=RULE)
    assert projects.declare(project, Settings("number"))[0].working_set == 0
    assert projects.declare(project, settings)[0].working_set == 100


def test_no_more_items_are_opened_until_some_settle(driver):
    game(driver, 200, working_set=5)
    first = {*asked(driver, *map(str, range(40)))}
    assert len(first) == 5
    done = sorted(first)[:2]
    driver.send([answer(item, name, "cat") for item in done for name in "pqr"])
    then = {*asked(driver, *map(str, range(40)))}
    assert (len(then), first - then) == (5, {*done})


def test_items_that_are_begun_come_before_new_ones(driver):
    game(driver, 300, working_set=10)
    driver.send([answer("i7", "p", "cat"), answer("i8", "p", "cat"), answer("i8", "q", "cat")])
    assert asked(driver, "r", limit=2) == ["i8", "i7"]


@pytest.mark.parametrize("size", [0, 10])
def test_the_last_item_that_an_annotator_has_not_answered_is_found(driver, size):
    game(driver, 0, working_set=size)
    driver.send([answer(f"i{n:05}", "me", "cat") for n in range(9000)])
    assert asked(driver, "me") == []
    driver.send(answer("i08765x", "you", "cat"))
    assert asked(driver, "me", limit=3) == ["i08765x"]


def test_asking_reads_as_many_items_in_a_large_project_as_in_a_small_one(driver, monkeypatch):
    get, counts = ItemStore.get, []
    for items in (1000, 20_000):
        game(driver, items).send([answer(f"i{n}", "me", "cat") for n in range(items // 2)])
        read = []
        with monkeypatch.context() as patch:
            patch.setattr(
                ItemStore, "get", lambda it, ids, seen=read: seen.extend(ids) or get(it, ids)
            )
            assert len(asked(driver, "me", "you")) == 2
        counts.append(len(read))
    assert counts[0] == counts[1] <= 200


@pytest.mark.parametrize("is_skipped", [False, True])
def test_an_item_that_never_settles_makes_room(driver, is_skipped):
    game(driver, 3, working_set=1)
    [stuck] = asked(driver, "first")
    values = ["cat", "dog"] * (PATIENCE // 2)
    driver.send([answer(stuck, n, it, retract=is_skipped) for n, it in enumerate(values)])
    assert stuck not in asked(driver, "p", "q", "r")
    assert stuck in asked(driver, "s", limit=3)


def test_higher_priorities_are_asked_first_and_only_while_they_have_one(driver):
    ranks = {"low": 0.5, "high": 10**12, "middle": 3, "word": "high", "flag": True, "below": -1}
    game(driver, 100, working_set=10)
    asked(driver, "early")
    driver.send([{"item": item, "metadata": {"priority": it}} for item, it in ranks.items()])
    assert asked(driver, "p", limit=3) == ["high", "middle", "low"]
    driver.send([answer("high", name, "cat") for name in "xyz"])
    driver.send([{"item": "middle", "metadata": {}}, {"item": "low", "delete": True}])
    assert driver.open().rankings.by_priority(10) == []
    driver.send({"item": "high", "annotator": "z", "retract": True})
    assert driver.open().rankings.by_priority(10) == ["high"]


def test_priorities_hold_when_there_are_more_than_the_working_set(driver):
    game(driver, {f"i{n}": {"priority": n} for n in range(50)}, working_set=4)
    assert asked(driver, "p", limit=10) == [f"i{n}" for n in range(49, 39, -1)]


@pytest.mark.parametrize("size", [0, 100])
def test_gold_comes_at_its_rate_in_any_place_and_more_for_newcomers(driver, size):
    game(driver, {f"i{n}": {"n": n, "priority": n % 2} for n in range(400)}, working_set=size)
    known = {f"i{n}" for n in range(0, 400, 4)}
    veterans = [f"v{n}" for n in range(60)]
    driver.send([gold(item, "cat") for item in known] + [gold("unregistered", "cat")])
    driver.send([answer(f"old{n}", it, "cat") for it in veterans for n in range(NEWCOMER_ANSWERS)])
    for players, rate in ((veterans, 0.1), ([f"n{n}" for n in range(60)], 0.3)):
        rounds = hand_out(driver.service, driver.name, [Round(it, 10) for it in players])
        tasks = [task for own in rounds for task in own["items"]]
        assert tasks == [
            {"item": it["item"], "metadata": {"n": int(it["item"][1:])}} for it in tasks
        ]
        places = [
            at for own in rounds for at, task in enumerate(own["items"]) if task["item"] in known
        ]
        assert len(places) / len(tasks) == pytest.approx(rate, abs=0.05)
        assert {*places} == {*range(10)}


def test_asking_again_shows_the_same_items_and_gold_alone_is_not_handed_out(driver):
    game(driver, 12, play=Play(gold_rate=0.5))
    driver.send([gold(f"i{n}", "cat") for n in range(2, 12)])
    held = ask(driver, "p", 2)
    driver.send([answer(item, name, "cat") for item in held for name in "xyz"])
    assert ask(driver, "p", 2) == held
    while items := ask(driver, "p"):
        say(driver, "p", item=items[0], skip=True)
    driver.send([answer(f"i{n}", name, "cat") for n in range(2) for name in "xyz"])
    assert ask(driver, "q", 5) == []
