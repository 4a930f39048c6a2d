"""Conditional changes of settings, and the events that say only that something changed."""

import time

import pytest
from httpx_sse import connect_sse

from livetally.settings import Settings
from livetally_stream.control.projects import Projects
from livetally_stream.errors import StaleError
from tests.records import answer


def test_settings_are_replaced_only_if_they_are_those_that_were_read(api, project):
    def put(method, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = {"kind": "number", "method": method}
        return api.put(f"/v1/projects/{project}", json=body, headers=headers).status_code

    assert [put("mean", if_none_match="*") for _ in range(2)] == [201, 412]
    tag = api.get(f"/v1/projects/{project}").headers["ETag"]
    assert [put(it, if_match=f"W/{tag}") for it in ("median", "mean")] == [200, 412]
    api.delete(f"/v1/projects/{project}")
    assert put("mean", if_match=tag) == 412


def test_of_two_replicas_that_race_only_the_first_changes_them(driver, monkeypatch):
    name, ours = driver.create("number", None).name, driver.service.projects
    theirs, read, append = (
        Projects(driver.service.log),
        ours.get(name).declaration,
        ours.control.append,
    )

    def append_second(entry):
        theirs.declare(name, Settings("number", "median"), replaces=read)
        append(entry)

    monkeypatch.setattr(ours.control, "append", append_second)
    with pytest.raises(StaleError):
        ours.declare(name, Settings("number", "mean"), replaces=read)
    assert {it.get(name, fresh=True).model.settings.method for it in (ours, theirs)} == {"median"}


def test_a_name_with_a_slash_reaches_no_other_project(api, driver):
    assert api.put(f"/v1/projects/{driver.create().name}%2Fbans%2Fw1").status_code == 422
    assert not driver.open().project.bans


def test_changes_come_at_most_once_a_second_and_a_stalled_worker_is_one(api, driver):
    began = time.monotonic()
    with connect_sse(api, "GET", f"/v1/changes?project={driver.create().name}") as source:
        events = source.iter_sse()
        assert next(events).event == "change"
        driver.append(answer("i", "p", "cat"))
        assert next(events).event == "change"
        for number in range(20):
            driver.send(answer("i", number, "cat"))
        assert next(events).event == "change"
        events.close()
    assert time.monotonic() - began >= 2
