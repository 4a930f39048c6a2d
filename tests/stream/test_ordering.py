"""Neither a time in the future, nor a reused id, nor a ban holds up what comes after it."""

import time

import pytest

from livetally import Tally, aggregate
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.store.keys import PartitionKeys
from tests.driver import SteppedOwner
from tests.records import answer, assert_same_results, gold, retraction

TOMORROW = time.time() + 86_400
DELETION = {"item": "i", "delete": True}


@pytest.fixture(params=["tally", "api", "producer"])
def state_after(request):
    """Sends each message in turn, and gives the one item's state."""

    def run(*messages):
        if request.param == "tally":
            tally = Tally(classes=["cat", "dog"])
            for message in messages:
                tally.add(message)
            return tally.item("i") or {}
        driver = request.getfixturevalue("driver").create()
        for message in messages:
            (driver.send if request.param == "api" else driver.append)(message)
        driver.catch_up()
        live = [state["estimate"] for state in driver.items()]
        rebuild(driver.service, driver.name)
        assert [state["estimate"] for state in driver.items()] == live
        assert driver.verify() == []
        return next(iter(driver.items()), {})

    return run


@pytest.mark.parametrize(
    ("first", "then", "estimate"),
    [
        (answer("i", "p", "cat"), answer("i", "p", "dog"), "dog"),
        (answer("i", "p", "cat"), retraction("i", "p"), None),
        (answer("i", "p", "cat"), DELETION, None),
        (gold("i", "cat"), gold("i", "dog"), "dog"),
        (retraction("i", "p"), answer("i", "p", "dog"), "dog"),
        (DELETION, answer("i", "p", "dog"), "dog"),
    ],
)
def test_a_record_dated_tomorrow_gives_way_to_the_next(state_after, first, then, estimate):
    assert state_after(first | {"time": TOMORROW}, then).get("estimate") == estimate
    assert state_after([first | {"time": TOMORROW}, then]).get("estimate") == estimate


def test_future_times_in_one_message_keep_their_order(state_after):
    newest_first = [
        answer("i", "p", "dog", time=TOMORROW + 1),
        answer("i", "p", "cat", time=TOMORROW),
    ]
    assert state_after(newest_first)["estimate"] == "dog"
    assert state_after(newest_first, answer("i", "p", "cat", time=5))["estimate"] == "dog"


def test_a_reused_id_costs_each_answer_the_same(driver):
    def send(records):
        before = redis.info("stats")["total_net_input_bytes"]
        driver.send(records)
        return redis.info("stats")["total_net_input_bytes"] - before

    redis = driver.create().service.connection.redis
    driver.send([answer(f"item-{number}", "p", "cat", id="1") for number in range(3000)])
    driver.send([answer("0item", "p", "cat", id="10"), answer("other", "p", "cat", id="1:")])
    assert send(answer("next", "p", "cat", id="1")) < 10_000
    driver.send({"id": "1", "retract": True})
    assert send([answer("late", "p", "cat", id="1"), {"id": "1", "retract": True}]) < 10_000
    assert [state["item"] for state in driver.items()] == ["0item", "other"]
    assert redis.scard(PartitionKeys.of(driver.name, 0).withdrawn) == 1
    assert driver.verify() == []


def test_a_resync_finishes_through_bans_and_only_the_last_is_exact(driver):
    records = [answer(n % 11, f"p{n % 7}", "cat" if n % 3 else "dog") for n in range(77)]
    driver.create().send(records)
    driver.ban("p0")
    driver.ban("p1")
    changes = iter([("p1", False), *((f"p{2 + n % 2}", n % 4 < 2) for n in range(1000))])

    def change_a_ban_and_step():
        driver.ban(*next(changes))
        driver.counter.step()

    summary = resync(driver.service, driver.name, owner_step=change_a_ban_and_step)
    assert summary["annotations"] == 55
    assert not driver.status()["exact"]
    assert driver.verify() == []
    driver.resync()
    assert driver.status()["exact"]
    kept = [it for it in records if it["annotator"] not in driver.open().project.bans]
    assert_same_results(driver.items(), aggregate(kept, classes=["cat", "dog"]))


def test_a_ban_holds_for_the_next_answer_though_its_notice_was_lost(driver):
    owner = SteppedOwner(driver.create(), 0)
    owner.step()
    driver.ban("p")
    driver.append([answer("i", "p", "cat"), answer("i", "q", "dog")])
    owner.owner.step([driver.service.log.read(driver.topic, 0, 0)])
    assert [(state["estimate"], state["n"]) for state in driver.items()] == [("dog", 1)]
