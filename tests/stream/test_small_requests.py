"""A small request is checked on the event loop, unless it needs Redis or the control topic."""

from threading import current_thread

import pytest

from livetally.settings import Settings
from livetally_stream.control.projects import Projects
from livetally_stream.ingest import submit
from scripts.local_service import eventually
from tests.records import answer


@pytest.fixture
def post(api, driver, monkeypatch):
    """Posts records. Gives the receipt, and whether they were checked on a thread."""
    on_threads, blocking = [], submit.submit
    monkeypatch.setattr(submit, "submit", lambda *it: on_threads.append(it) or blocking(*it))

    def post(*records):
        on_threads.clear()
        receipt = api.post(f"/v1/projects/{driver.name}/annotations", json=records).json()
        return receipt, bool(on_threads)

    driver.create()
    eventually(lambda: not post(answer("first", "p", "cat"))[1], "a request to need no thread")
    return post


def test_a_request_on_the_loop_is_logged_as_one_on_a_thread_is(post, driver):
    records = [answer("i", "p", "cat"), answer("i", "q", "cat", confidence="high")]
    receipt, on_thread = post(*records)
    assert (receipt["accepted"], receipt["warnings"][0]["index"], on_thread) == (2, 1, False)
    driver.send(records)
    log = driver.service.log
    ours, theirs = log.read(driver.topic, 0, 0).messages[-2:]
    assert (ours.value, ours.headers) == (theirs.value, theirs.headers)


def test_a_class_that_another_replica_has_just_added_is_accepted(post, driver, monkeypatch):
    control, refresh = driver.service.control, driver.service.control.refresh
    monkeypatch.setattr(control, "refresh", lambda: "watch" in current_thread().name or refresh())
    Projects(driver.service.log).declare(driver.name, Settings(classes=("cat", "dog", "fox")))
    assert post(answer("i", "p", "fox")) == ({"accepted": 1, "rejected": []}, True)
