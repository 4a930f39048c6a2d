"""History, its marks and the forecast."""

import json
import threading
import time
from pathlib import Path

import httpx
import pytest

from livetally.simulation import simulate
from livetally_stream.history.forecast import forecast, pace_of
from livetally_stream.history.recorder import Recorder
from livetally_stream.store.history import SPANS, History, Sample
from livetally_stream.store.keys import history_keys
from scripts.local_service import eventually
from tests.records import answer

STORED = Path(__file__).parents[1] / "stored"


def sample(time, answers=0, lag=0):
    return Sample(time, answers, items=0, settled=0, agreement=None, active=0, flagged=0, lag=lag)


def record(driver, now=None):
    Recorder(driver.service).record(now or time.time(), threading.Event())


def test_its_space_is_bounded_and_a_step_keeps_its_highest_lag(driver):
    history, instance = History(driver.create().store), driver.open().checkpoint.instance
    for step in range(400):
        history.add(sample(step * 21_600, lag=9), instance)
        history.add(sample(step * 21_600 + 1, answers=step), instance)
    for name, span in SPANS.items():
        assert len(history.samples(name)) == span.seconds // span.step + 1
        assert history.samples(name)[-1] == sample(399 * 21_600 + 1, answers=399, lag=9)


def test_it_outlasts_a_rebuild_but_not_its_project(api, driver):
    driver.create().send([answer("i", "p", "cat"), answer("i", "q", "cat")])
    driver.resync()
    driver.append(answer("i", "r", "cat"))
    record(driver)
    driver.ban("q")
    driver.declare(method="majority")
    driver.store.wipe()
    found = api.get(f"/v1/projects/{driver.name}/history?span=month").json()
    [kept] = found["samples"]  # and none from the replay
    figures = [kept[it] for it in ("answers", "items", "active", "lag", "agreement")]
    assert figures == [2, 1, 2, 1, 1]
    marks = [(it["type"], it["subject"]) for it in found["marks"]]
    assert marks == [("ban", "q"), ("settings", "method")]
    instance = driver.open().checkpoint.instance
    driver.service.delete(driver.name)
    History(driver.store).add(sample(time.time()), instance)
    assert not driver.service.connection.redis.exists(*history_keys(driver.name).values())


def test_annotators_cease_to_be_active(driver):
    driver.create().send(answer("i", "p", "cat"))
    record(driver)
    record(driver, time.time() + 400)
    assert [it.active for it in History(driver.store).samples("hour")] == [1, 0]


def test_the_resync_role_keeps_it(url, client, pets):
    client.send(pets, answer("i", "p", "cat"), wait=True)
    route = f"{url}/v1/projects/{pets}/history"
    eventually(
        lambda: [it["answers"] for it in httpx.get(route).json()["samples"]].count(1) > 1,
        "a sample",
    )


def test_a_stored_history_opens(driver):
    stored = json.loads((STORED / "0.2.0-history.json").read_text())
    driver.create()
    for key, members in stored.items():
        driver.service.connection.redis.zadd(key.replace("{pets}", f"{{{driver.name}}}"), members)
    assert [[it.answers for it in History(driver.store).samples(span)] for span in SPANS] == [
        [2]
    ] * 3


def test_the_pace_is_of_the_answers_that_keep_coming():
    def pace(answers_by, until):
        return pace_of([sample(time, answers_by(time)) for time in range(0, until + 1, 10)])

    def uploaded(time):
        return 50_000 * (time >= 20) + 20_000 * (time >= 30)

    assert pace(lambda time: 2 * time, 100) == pace(lambda time: 2 * time, 3000) == 2
    assert [pace(uploaded, until) for until in (20, 30, 100, 900)] == [0] * 4
    assert pace(lambda time: uploaded(time) + 2 * time, 300) == 2
    assert pace(lambda time: 2 * min(time, 200), 600) == 0


def test_the_pace_counts_the_time_in_which_nothing_changed():
    lately = [sample(5000 + 10 * step, 100 + 140 * step) for step in range(13)]
    assert pace_of([sample(0, 100), *lately]) == 1


@pytest.mark.parametrize("most", [4, 9])
def test_the_forecast_is_near_what_it_then_takes(driver, most):
    """Items are worked on twenty at a time, each until it closes."""
    crowd = simulate(
        "categorical", items=300, annotators=9, answers=9, classes=["cat", "dog"], noise=0.3
    )
    waiting = {item: [it for it in crowd.annotations if it["item"] == item] for item in crowd.truth}
    driver.create(method="majority", settle={"confidence": 0.8, "max_answers": most})
    driver.send([{"item": item, "metadata": {}} for item in waiting])
    assert forecast(driver.open(), []) is None
    expected, used = None, 0
    while items := [it["item"] for it in driver.items() if it["state"] == "open"]:
        if expected is None and len(items) < 200:
            expected, used = forecast(driver.open(), [])["answers"], 0
        used += len(driver.send([waiting[item].pop() for item in items[:20]]).edits)
    assert expected == pytest.approx(used, rel=0.15)
    assert forecast(driver.open(), [])["answers"] == 0
