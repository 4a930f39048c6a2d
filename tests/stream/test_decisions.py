"""Decisions are facts: the log has each before anyone hears of it, and none is made twice."""

import json
import random

import pytest

from livetally.simulation import simulate
from livetally_stream.errors import StorageError
from livetally_stream.log.base import NewMessage
from livetally_stream.resync.writer import ResyncWriter
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.store.queues.outbox import decode_entries
from tests.driver import Driver, SteppedOwner, crashing
from tests.kafka_tools import published
from tests.records import answer, gold, retraction
from tests.stream.test_backups import copy_of
from tests.stream.test_webhooks import Hook, local, receiving

RULE = {"confidence": 0.8, "max_answers": 4}


def logged(driver):
    return published(driver.service, driver.open().project.decisions_topic)


def announced(driver):
    entries = decode_entries(driver.service.connection.redis.xrange(driver.store.keys.outbox))
    events = (it for entry in entries for it in entry.events if it.type == "decision")
    return [json.loads(body) for it in events for body in it.bodies()]


def facts(states):
    return {it["item"]: (it["state"], it.get("decision")) for it in states}


def votes(item, values):
    return [answer(item, f"p{j}", {"c": "cat", "d": "dog"}[it]) for j, it in enumerate(values)]


def live_through(driver, kind):
    """Send a crowd's answers a few at a time, so that items settle, reopen and settle again."""
    classes = ["cat", "dog"] if kind in ("categorical", "multilabel") else None
    crowd = simulate(kind, items=25, annotators=10, answers=6, noise=0.35, classes=classes)
    driver.create(kind, classes, settle={"confidence": 0.6, "max_answers": 5})
    records = random.Random(0).sample(crowd.annotations, min(len(crowd.annotations), 150))
    for start in range(0, len(records), 15):
        driver.send(records[start : start + 15])
        driver.resync()
    assert max(it["decision"] for it in logged(driver)) > (kind != "pairwise")


@local
def test_the_log_subscribers_and_webhooks_get_the_same_numbered_decisions(api, driver):
    driver.create(method="majority", settle=RULE)
    with receiving() as receiver:
        hook = Hook(api, driver, receiver.url)
        for records in (
            votes("i", "cc"),
            votes("i", "ccd"),  # less sure than the rule, and still settled
            votes("i", "ddd"),
            gold("i", "dog"),
            [gold("i"), *votes("i", "ddcc")],
            [retraction("i", "p2"), retraction("i", "p0")],
            {"item": "i", "delete": True},
            votes("i", "cc"),
        ):
            driver.send(records)
        hook.send()
    assert [(it["decision"], it["change"], it["estimate"]) for it in logged(driver)] == [
        *[(1, "settled", "cat"), (2, "corrected", "dog"), (3, "confirmed", "dog")],
        *[(4, "disputed", "dog"), (5, "reopened", "dog"), (6, "settled", "cat")],
    ]
    assert logged(driver) == announced(driver) == [it["data"] for it in receiver.taken]
    assert driver.verify() == []


@pytest.mark.parametrize(
    "kind", ["categorical", "multilabel", "number", "boxes", "text", "pairwise"]
)
@pytest.mark.parametrize("loss", ["wipe", "rebuild", "backup"])
def test_no_decision_is_made_again_or_undone(api, driver, kind, loss):
    live_through(driver, kind)
    decisions, states, points = (
        logged(driver),
        facts(driver.items()),
        driver.open().points.leaders(),
    )
    if loss == "backup":
        driver = copy_of(api, driver)
    elif loss == "rebuild":
        rebuild(driver.service, driver.name)
    else:
        driver.store.wipe()
        driver.catch_up()
        assert not driver.status()["deciding"]
    driver.resync()
    assert driver.status()["deciding"]
    assert (logged(driver), facts(driver.items())) == (decisions, states)
    assert driver.open().points.leaders() == points
    assert driver.verify() == []


def test_a_replay_decides_nothing_on_the_way_and_then_says_what_has_changed(driver):
    driver.create(method="majority", settle=RULE).send(votes("late", "cd"))
    driver.send(votes("kept", "cc") + votes("turned", "cc"))
    driver.send(votes("kept", "ccd"))
    driver.store.wipe()
    for record in votes("turned", "dd") + votes("late", "cc") + votes("fleeting", "cc"):
        driver.append(record)
    driver.append(retraction("fleeting", "p0"))
    owner = SteppedOwner(driver, 0)
    while driver.status()["lag"]:
        owner.step()
    assert len(logged(driver)) == 2
    assert facts(driver.items())["kept"] == ("settled", 1)
    driver.resync()
    assert {it["item"]: it["change"] for it in logged(driver)[2:]} == {
        "late": "settled",
        "turned": "corrected",
    }


def test_a_project_is_not_exact_while_its_decisions_are_on_hold(driver, monkeypatch):
    driver.create(method="majority", settle=RULE).send(votes("first", "cc"))
    driver.store.wipe()
    driver.catch_up()
    driver.append(votes("second", "cc"))
    driver.service.request_resync(driver.name)
    begin = ResyncWriter.__init__

    def begin_as_the_lag_ends(*arguments):
        driver.catch_up()
        begin(*arguments)

    monkeypatch.setattr(ResyncWriter, "__init__", begin_as_the_lag_ends)
    driver.resync()  # it saw lag, so it may not end the hold
    assert (driver.status()["deciding"], driver.status()["exact"]) == (False, False)
    assert driver.verify() == []
    driver.resync()
    assert (driver.status()["deciding"], driver.status()["exact"]) == (True, True)
    assert facts(driver.items())["second"] == ("settled", 1)


@pytest.mark.parametrize("seed", range(5))
def test_an_owner_that_dies_at_any_commit_repeats_no_decision(driver, seed):
    driver.create(method="majority", settle=RULE)
    rng, owner = random.Random(seed), SteppedOwner(driver, 0)
    for _ in range(60):
        driver.append(answer(rng.randrange(6), rng.randrange(4), rng.choice(["cat", "cat", "dog"])))
        with crashing(driver.service.connection, lambda: rng.random() < 0.15):
            owner.step()
        if rng.random() < 0.3:
            driver.catch_up()
            driver.resync()
    driver.catch_up()
    driver.resync()
    last = {}
    for it in logged(driver):
        number, gist = last.get(it["item"], (0, None))
        last[it["item"]] = (
            it["decision"],
            (it["state"], it["state"] == "settled" and it["estimate"]),
        )
        assert last[it["item"]][0] == number + 1
        assert last[it["item"]][1] != gist
    assert announced(driver) == logged(driver) != []
    assert driver.verify() == []


def test_what_a_deposed_owner_wrote_first_stands_and_is_then_corrected(driver):
    driver.create(method="majority", settle=RULE).send(votes("other", "cc"))
    stray = {"item": "i", "decision": 1, "state": "settled", "estimate": "dog"}
    messages = [NewMessage(0, b"junk"), NewMessage(0, json.dumps(stray, indent=1).encode())]
    driver.service.log.append(driver.open().project.decisions_topic, messages)
    driver.send(votes("i", "cc"))
    driver.resync()
    heard = [(it["decision"], it["estimate"]) for it in announced(driver) if it["item"] == "i"]
    assert heard == [(1, "dog"), (1, "cat"), (2, "cat")]
    assert driver.verify() == []


def test_new_classes_undo_no_decision_while_the_statistics_start_again(driver):
    driver.create(settle={"confidence": 0.95})
    driver.send([answer(n, j, ("cat", "dog")[n % 2]) for n in range(40) for j in range(4)])
    driver.resync()
    decisions = logged(driver)
    driver.declare(classes=("cat", "dog", "fox"), settle={"confidence": 0.95})
    driver.send(answer(0, "newcomer", "dog"))
    driver.resync()
    assert logged(driver) == decisions != []


def test_a_new_project_does_not_inherit_the_decisions_of_a_deleted_one(driver):
    driver.create(method="majority", settle=RULE).send(votes("i", "cc"))
    driver.service.delete(driver.name)
    driver.declare(method="majority", settle=RULE)
    Driver(driver.service).use(driver.name).send(votes("i", "dd"))
    assert facts(driver.items()) == {"i": ("settled", 1)}
    assert driver.verify() == []


def test_a_log_that_has_lost_decisions_stops_the_project(driver):
    driver.create(method="majority", settle=RULE).send(votes("i", "cc"))
    driver.service.connection.redis.hset(driver.store.keys.checkpoint, "decided:0", 5)
    with pytest.raises(StorageError, match="more of project"):
        Driver(driver.service).use(driver.name).catch_up()


def test_a_subscriber_that_starts_afresh_gets_each_last_decision(client, project):
    client.create_project(project, "categorical", "majority", classes=["cat", "dog"], settle=RULE)
    client.send(project, votes("a", "cc") + votes("b", "cd"), wait=True)
    with client.subscribe(project, snapshot=True, type="decision", state="settled") as events:
        reset, past, ready = next(events), next(events), next(events)
        client.send(project, votes("b", "cc"))
        new = next(events)
    assert [it.type for it in (reset, past, ready, new)] == [
        "reset",
        "decision",
        "ready",
        "decision",
    ]
    assert facts([past.data, new.data]) == {"a": ("settled", 1), "b": ("settled", 1)}
