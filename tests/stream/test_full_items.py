"""An item's size is bounded, yet nothing that was acknowledged is refused, or lost in a rebuild."""

import pytest

from livetally.kinds.ranking import Ranking
from livetally_stream import limits
from livetally_stream.errors import BusyError
from livetally_stream.ingest.submit import submit
from livetally_stream.resync import run
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.worker import resync_results, splitting
from scripts.local_service import eventually
from tests.records import answer, gold, retraction

DELETION = {"item": "i", "delete": True}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "ANSWERS_AN_ITEM", 10)
    monkeypatch.setattr(Ranking, "max_item_bytes", 2**20 // 8)


def crowd(count, value="cat", prefix="p"):
    return [answer("i", f"{prefix}{number}", value) for number in range(count)]


def counts(driver):
    return [driver.status()[count] for count in ("annotations", "rejected")]


def test_a_full_item_takes_revisions_but_no_newcomers(driver):
    [refusal] = driver.create().send(crowd(11)).rejected
    assert refusal == {"index": 10, "reason": "item 'i' has 10 annotators, which is the limit"}
    later = [answer("i", "p0", "dog"), answer("i", "new", "dog"), retraction("i", "p1")]
    assert [it["index"] for it in driver.send([*later, gold("i", "cat")]).rejected] == [1]
    assert counts(driver) == [9, 2]
    assert driver.verify() == []
    assert driver.send([DELETION, answer("i", "new", "dog")]).rejected == []
    assert counts(driver) == [1, 2]
    assert not driver.open().checkpoint.crowded


def test_an_item_of_large_answers_can_shrink_but_not_grow(driver):
    long = [f"{number:0>100}" for number in range(500)]
    [refusal] = driver.create("ranking", None).send(crowd(4, long)).rejected
    assert refusal["reason"] == "item 'i' has 0.125 MiB of answers, which is the limit"
    later = [
        answer("i", "p0", [*long, "more"]),
        answer("i", "p1", long[::-1]),
        retraction("i", "p2"),
    ]
    assert [it["index"] for it in driver.send([*later, answer("i", "new", long)]).rejected] == [0]


@pytest.mark.parametrize("way", ["send", "append"])
@pytest.mark.parametrize("count", [10, 25])
def test_a_rebuild_keeps_the_answer_that_followed_a_full_items_deletion(driver, way, count):
    driver.create()
    for records in (crowd(count), DELETION, answer("i", "new", "dog")):
        getattr(driver, way)(records)
        driver.catch_up()
    before = counts(driver)
    assert before == [1, max(count - (10 if way == "send" else 20), 0)]
    rebuild(driver.service, driver.name)
    assert counts(driver) == before
    assert driver.verify() == []


def test_what_the_api_acknowledged_is_counted_however_far_past_the_limit(driver):
    driver.create()
    for prefix in "abc":  # none can see the others, since nothing is being counted
        assert submit(driver.service, driver.name, crowd(10, prefix=prefix)).rejected == []
    driver.append(answer("i", "straight to the log", "cat"))
    driver.catch_up()
    assert counts(driver) == [30, 1]
    assert "has 20 annotators" in driver.store.recent_rejections(1)[0]["reason"]
    assert driver.verify() == []


def test_a_flood_of_one_item_has_to_wait_for_the_workers(driver):
    backlog = driver.create().service.backlog
    for prefix in "abcde":
        submit(driver.service, driver.name, crowd(10, prefix=prefix))
    backlog.refresh()
    with pytest.raises(BusyError, match="item 'i' has too many answers waiting"):
        backlog.check(driver.name)
    driver.catch_up()
    backlog.refresh()
    backlog.check(driver.name)


@pytest.mark.parametrize(
    ("module", "step", "task"),
    [
        (splitting, "apply_edits", "counting"),
        (resync_results, "apply_results", "applying a resync"),
        (run, "Fit", "the resync"),
    ],
)
def test_a_lack_of_memory_shows_until_it_passes(driver, api, monkeypatch, module, step, task):
    def exhaust_memory(*_):
        raise MemoryError

    def work():
        driver.catch_up()
        driver.resync()

    def is_broken(value):
        return f'livetally_broken{{project="{driver.name}"}} {value}' in api.get("/metrics").text

    driver.create().append(crowd(3))
    with monkeypatch.context() as patch:
        patch.setattr(module, step, exhaust_memory)
        with pytest.raises(MemoryError):
            work()
    assert driver.status()["failure"] == f"{task} fails with lack of memory"
    eventually(lambda: is_broken(1.0), "the metric")
    work()
    assert driver.status()["failure"] is None
    assert is_broken(0.0)
