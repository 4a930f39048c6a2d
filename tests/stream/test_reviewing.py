"""The reads that a reviewer's page rests on."""

from concurrent.futures import ThreadPoolExecutor, wait

import httpx

from tests.records import answer, audit, gold


def test_an_audit_is_listed_without_being_changed(url, client, pets):
    client.send(pets, [answer(item, "p", "cat") for item in "abcdef"])
    address = f"{url}/v1/projects/{pets}/audits"
    assert httpx.get(address).json() == {"items": [], "size": 0, "audited": 0}
    first, *others = client.sample(pets, 3)
    client.send(pets, audit(first, "dog"))
    assert httpx.get(address, timeout=60).json() == {"items": others, "size": 3, "audited": 1}
    assert httpx.get(f"{url}/v1/projects/{pets}/gold-pairs").status_code == 422


def test_pinned_comparisons_are_listed_until_they_are_withdrawn(url, client, project):
    def listed(**query):
        return httpx.get(f"{url}/v1/projects/{project}/gold-pairs", params=query).json()["pairs"]

    client.create_project(project, "pairwise")
    taste = {"left": "rye", "right": "oat", "context": "taste", "value": "rye"}
    level = {"left": "corn", "right": "oat", "value": "tie"}
    client.send(project, [it | {"gold": True} for it in (taste, level)], wait=True)
    assert (listed(), listed(item="rye")) == ([level, taste], [taste])
    client.send(project, taste | {"gold": True, "retract": True, "value": None}, wait=True)
    assert listed() == [level]
    assert httpx.get(f"{url}/v1/projects/{project}/audits").status_code == 422


def test_a_read_can_wait_for_gold_that_is_not_yet_counted(api, driver, monkeypatch):
    monkeypatch.setattr("livetally_stream.api.routes.items._CATCH_UP_SECONDS", 30)
    driver.create().send(answer("i", "p", "cat"))
    driver.append(gold("i", "dog"))
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(api.get, f"/v1/projects/{driver.name}/items/i?wait=true")
        assert wait([reading], timeout=0.2).not_done
        driver.catch_up()
    assert reading.result().json()["estimate"] == "dog"


def test_an_item_on_which_no_two_answers_agree_is_listed_as_answered(url, client, project):
    client.create_project(project, "boxes")
    apart = [(item, n, [[100 * n, 0, 100 * n + 10, 10]]) for item in range(30) for n in range(4)]
    client.send(project, [answer(*it) for it in apart])
    client.register(project, ["unasked"])
    client.resync(project, wait=True)
    listed = httpx.get(f"{url}/v1/projects/{project}/items?state=open&answered=true").json()
    assert [it["confidence"] for it in listed["items"]] == [0] * 30
