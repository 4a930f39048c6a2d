"""An annotator's answers are found through an index, and not by reading every item."""

import random

import pytest

from livetally_stream.queries import listing, work
from livetally_stream.store.annotators import answered
from livetally_stream.store.items import reader
from livetally_stream.worker import splitting
from tests.records import answer, gold, retraction


def listed(driver, annotator=None, limit=1000):
    records, cursor = [], ""
    while cursor is not None:
        page, cursor = listing.annotations(driver.open(), limit, cursor, annotator)
        records += page
    return records


@pytest.mark.parametrize("step_bytes", [splitting.STEP_BYTES, 1], ids=["whole", "in rounds"])
def test_the_index_finds_what_a_scan_does_after_any_edits(driver, monkeypatch, step_bytes):
    monkeypatch.setattr(answered, "_PAGE_BYTES", 20)
    monkeypatch.setattr(answered, "_ARGUMENTS_AT_ONCE", 4)
    monkeypatch.setattr(answered, "_PAGES_A_READ", 2)
    monkeypatch.setattr(splitting, "STEP_BYTES", step_bytes)
    monkeypatch.setattr(splitting, "_BYTES_AN_EDIT", 0)
    dice, people = random.Random(0), ["p", "p1", "q", "é"]

    def edit():
        item, name = f"ü{dice.randrange(12)}", dice.choice(people)
        others = [retraction(item, name), gold(item, "cat"), {"item": item, "delete": True}]
        return dice.choice([answer(item, name, "cat"), answer(item, name, "dog")] * 2 + others)

    driver.create().ban("q")
    for _ in range(15):
        driver.send([edit() for _ in range(6)])
        everything = listed(driver)
        for name in people:
            own = [it for it in everything if it.get("annotator") == name]
            assert listed(driver, name, limit=2) == own
            assert work.work_of(driver.open(), name)["found"] == len(own)


def test_an_answer_is_found_when_it_leaves_its_item_no_larger(driver):
    driver.create().send([answer("i", "p", "cat"), retraction("j", "q")])
    driver.send(answer("j", "q", "cat"))
    driver.send([{"item": "i", "delete": True}, answer("i", "q", "dog")])
    assert [it["item"] for it in listed(driver, "q")] == ["i", "j"]


def test_revisions_do_not_grow_the_index(driver):
    driver.create()
    for value in ("cat", "dog", "cat"):
        driver.send(answer("i", "p", value))
    assert driver.service.connection.redis.hgetall(driver.store.keys.answered) == {b"p": b"i\xff"}


def test_only_the_annotators_own_items_are_read(driver, monkeypatch):
    driver.create().send([answer(n, "busy", "cat") for n in range(3000)])
    driver.send([answer(n, "rare", "dog") for n in (2999, 7, 500)])
    read, decode = [], reader.decode_item
    monkeypatch.setattr(reader, "decode_item", lambda it: read.append(it) or decode(it))
    assert [it["item"] for it in listed(driver, "rare")] == ["2999", "500", "7"]
    page = work.work_of(driver.open(), "rare")
    assert [it["item"] for it in page["answers"]] == ["500", "7", "2999"]
    assert (page["complete"], len(read) < 20) == (True, True)
    assert len(listed(driver, "busy", limit=100)) == 3000  # by a scan

    monkeypatch.setattr(work, "ITEMS_READ", 2)
    page = work.work_of(driver.open(), "rare")
    assert ([it["item"] for it in page["answers"]], page["complete"]) == (["500", "7"], False)
