"""The lists behind the dashboard: decisions, actions, and searches for annotators."""

import pytest

from livetally_stream.queries import decisions, listing
from tests.records import answer, gold


def every_page(api, driver, name, **query):
    """Follow a list's cursors to its end, and return its pages."""
    pages, cursor = [], ""
    while cursor is not None:
        assert len(pages) < 100
        response = api.get(f"/v1/projects/{driver.name}/{name}", params=query | {"cursor": cursor})
        page = response.raise_for_status().json()
        pages.append(page[name])
        cursor = page["next"]
    return pages


def listed(api, driver, name, field, **query):
    return [row[field] for page in every_page(api, driver, name, **query) for row in page]


def test_decisions_come_newest_first_and_each_once(api, driver, monkeypatch):
    driver.create().send([gold(f"i{n}", "cat") for n in range(100)])
    driver.send(gold("i7", "dog"))
    driver.send({"item": "i8", "delete": True})
    deletion, correction, *others = every_page(api, driver, "decisions", limit=200)[0]
    assert (deletion["item"], deletion["change"], deletion["state"]) == (
        "i8",
        "reopened",
        "deleted",
    )
    assert correction.items() >= {"item": "i7", "decision": 2, "estimate": "dog"}.items()
    items = listed(api, driver, "decisions", "item", limit=7)
    assert items == ["i8", "i7", *(it["item"] for it in others)]
    assert len(items) == 102
    assert listed(api, driver, "decisions", "item", change="corrected") == ["i7"]
    monkeypatch.setattr(decisions, "MOST_SEARCHED", 10)
    assert len(every_page(api, driver, "decisions", item="i7")) == 11
    assert listed(api, driver, "decisions", "change", item="i7") == ["corrected", "settled"]
    assert api.get(f"/v1/projects/{driver.name}/decisions?cursor=x").status_code == 422


def test_an_erased_item_has_no_decisions_left(api, driver):
    driver.create().send([gold("kept", "cat"), gold("erased", "cat")])
    driver.erase(items=["erased"])
    assert listed(api, driver, "decisions", "item") == ["kept"]


def test_pauses_are_listed_newest_first_and_mark_their_annotators(api, driver):
    driver.create().send([answer("i", name, "cat") for name in "abcd"])
    base = f"/v1/projects/{driver.name}"
    for name in "abc":
        api.put(f"{base}/pauses/{name}").raise_for_status()
    api.delete(f"{base}/pauses/b").raise_for_status()
    assert listed(api, driver, "actions", "annotator", descending=True, limit=3) == [*"bcba"]
    assert listed(api, driver, "annotators", "annotator", only="paused") == [*"ac"]
    [states] = every_page(api, driver, "annotators")
    assert [it.get("paused") for it in states] == [True, None, True, None]


@pytest.mark.parametrize("most_sorted", [3, 1000])
def test_a_search_finds_every_annotator_however_many_match(api, driver, monkeypatch, most_sorted):
    monkeypatch.setattr(listing, "MOST_MATCHES", most_sorted)
    monkeypatch.setattr(listing, "_IDS_AT_ONCE", 4)
    records = [answer(f"i{at}", f"w{n}", "cat") for n in range(1, 10) for at in range(n)]
    driver.create().send([*records, answer("i0", "other", "cat")])
    driver.ban("w0")
    busiest = listed(
        api, driver, "annotators", "annotator", search="W", order="n", descending=True, limit=4
    )
    assert busiest == [f"w{n}" for n in reversed(range(10))]
