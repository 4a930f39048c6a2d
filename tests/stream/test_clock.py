"""Embedded mode with a clock that is wrong for a while."""

import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from livetally_stream.log.sqlite import clock
from tests.driver import Driver
from tests.records import answer, retraction

DAY = 86_400
YEAR = 365 * DAY


@pytest.fixture
def clock_off_by(monkeypatch):
    @contextmanager
    def shifted(seconds):
        wrong = SimpleNamespace(time_ns=lambda: time.time_ns() + seconds * 10**9)
        with monkeypatch.context() as patch:
            patch.setattr(clock, "time", wrong)
            yield

    return shifted


def estimates(driver):
    return {it["item"]: it["estimate"] for it in driver.items()}


def times(driver):
    messages = driver.service.log.read(driver.topic, 0, 0).messages
    return [message.timestamp for message in messages]


@pytest.mark.parametrize("fast_by", [YEAR, 3600])
def test_revisions_count_after_a_write_with_a_fast_clock(driver, clock_off_by, fast_by):
    other = Driver(driver.service).create()
    with clock_off_by(fast_by):
        driver.create().send([answer("fast", "p", "cat"), answer("gone", "p", "cat")])
    for it in (other, driver):
        it.send(answer("later", "p", "cat"))
        it.send(answer("later", "p", "dog", time=time.time()))
    driver.send([answer("fast", "p", "dog", time=time.time()), retraction("gone", "p")])
    assert estimates(other) == {"later": "dog"}
    assert estimates(driver) == {"fast": "dog", "later": "dog"}
    assert driver.verify() == other.verify() == []


def test_the_first_write_after_a_fast_clock_can_be_the_revision(driver, clock_off_by):
    driver.create().send(answer("i", "p", "cat"))
    with clock_off_by(YEAR):
        driver.send(answer("i", "p", "cat"))
        driver.declare(classes=("cat", "dog", "fox"))
    driver.send(answer("i", "p", "fox", time=time.time()))
    driver.declare(classes=("cat", "dog", "fox"), aliases={"fox": "dog"})
    driver.resync()
    assert (estimates(driver), driver.verify()) == ({"i": "dog"}, [])


@pytest.mark.parametrize("slow_by", [1, 30 * DAY, 50 * YEAR])
def test_a_slow_clock_changes_no_stored_time_and_loses_no_revision(driver, clock_off_by, slow_by):
    driver.create()
    for days_ago in (25, 10, 0):
        with clock_off_by(-days_ago * DAY):
            driver.send(answer("i", "p", "cat"))
    before, epoch = times(driver), driver.status()["epoch"]
    with clock_off_by(-slow_by):
        driver.send(answer("i", "p", "dog"))
    assert (times(driver)[:3], driver.status()["epoch"]) == (before, epoch)
    assert (estimates(driver), driver.verify()) == ({"i": "dog"}, [])


@pytest.mark.parametrize("steps", [[YEAR, 0], [0, -10], [0, -3600], [YEAR, DAY, 0]])
def test_moved_records_keep_the_order_of_their_own_times(driver, clock_off_by, steps):
    first, *later = steps
    driver.create()
    with clock_off_by(first):
        now = time.time() + first
        driver.send(retraction("i", "p"))
        for item, value, age in (("i", "cat", 0.5), ("j", "dog", 5), ("j", "cat", 5.1)):
            driver.send(answer(item, "p", value, time=now - age))
    for step in later:
        with clock_off_by(step):
            driver.send(answer("k", "p", "cat"))
    assert times(driver) == sorted(times(driver))
    assert times(driver)[-1] <= 1000 * (time.time() + later[-1])
    assert (estimates(driver), driver.verify()) == ({"j": "dog", "k": "cat"}, [])
