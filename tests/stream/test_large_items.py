"""However large its items are, a page, a read and a worker's step hold only so many bytes."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count, islice, repeat, takewhile

import pytest

from livetally import aggregate
from livetally_stream import Client, limits
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.queues import outbox
from livetally_stream.store.server import chunks as records
from livetally_stream.store.server import topology
from livetally_stream.worker import resync_results, splitting
from livetally_stream.worker.cache import ItemCache
from livetally_stream.worker.updates import Updates
from tests.driver import crashing
from tests.outbox import following
from tests.records import answer, assert_same_results

NAMES = [f"item-{number:02}" for number in range(12)]
ITEM_BYTES = 10_000
MOST_BYTES = 35_000
FIRST = [
    answer(name, "x", "cat" if at % 3 else "dog") | {"id": name} for at, name in enumerate(NAMES)
]
SECOND = [answer(name, "y", "cat") for name in NAMES]


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", MOST_BYTES)
    for module in (splitting, resync_results):
        monkeypatch.setattr(module, "STEP_BYTES", MOST_BYTES)
    monkeypatch.setattr(limits, "PAGE_BYTES", MOST_BYTES - ITEM_BYTES)


def register(driver, **fields):
    driver.send([{"item": it, "metadata": {"text": "t" * ITEM_BYTES}, **fields} for it in NAMES])


@pytest.fixture
def path(driver):
    register(driver.create())
    driver.send(FIRST)
    return f"/v1/projects/{driver.name}"


@pytest.fixture
def largest_reply(service, monkeypatch):
    """Returns the most bytes that one round trip to Redis has brought."""
    sizes, pipelined = [0], topology.pipelined

    def size_of(reply):
        if isinstance(reply, list):
            return sum(map(size_of, reply))
        return len(reply) if isinstance(reply, bytes) else 0

    def measured(*arguments):
        sizes.append(size_of(replies := pipelined(*arguments)))
        return replies

    monkeypatch.setattr(topology, "pipelined", measured)
    return lambda: max(sizes)


@pytest.fixture
def steps(monkeypatch):
    """Lists the bytes of the items that each of a worker's steps writes."""
    sizes, commit = [], Updates.commit

    def measured(self, update, *more, **options):
        sizes.append(sum(len(it) for change in update.changes.values() for it in change.records))
        commit(self, update, *more, **options)

    monkeypatch.setattr(Updates, "commit", measured)
    return sizes


def all_pages(api, url, **query):
    pages = [api.get(url, params=query)]
    while cursor := pages[-1].json()["next"]:
        pages.append(api.get(url, params=query | {"cursor": cursor}))
    assert max(len(page.content) for page in pages) < MOST_BYTES
    return [row for page in pages for row in page.json()[url.rpartition("/")[2]]]


def test_pages_are_short_and_make_up_the_whole_list(api, driver, path, largest_reply):
    for query in ({}, {"limit": 4}, {"search": "EM"}, {"order": "confidence"}, {"prefix": "i"}):
        assert sorted(it["item"] for it in all_pages(api, f"{path}/items", **query)) == NAMES
    assert len(all_pages(api, f"{path}/annotations")) == 2 * len(NAMES)
    exported = api.get(f"{path}/export?format=jsonl").iter_lines()
    assert [json.loads(line)["item"] for line in exported] == NAMES
    assert api.get(f"{path}/work?annotator=x").json()["found"] == len(NAMES)
    assert len(api.get(f"{path}/next?annotator=y&limit=12").json()["items"]) == 3
    with Client(str(api.base_url)) as client:
        assert [it["item"] for it in client.items(driver.name)] == NAMES
        with client.subscribe(driver.name, snapshot=True) as events:
            snapshot = takewhile(lambda event: event.type != "ready", events)
            assert [it.data["item"] for it in snapshot if it.type == "estimate"] == NAMES
    assert ITEM_BYTES < largest_reply() <= MOST_BYTES


def test_a_leaderboard_of_large_competitors(api, driver, largest_reply):
    register(driver.create("pairwise", None))
    pairs = [(left, right) for left in NAMES for right in NAMES if left < right]
    driver.send([{"left": a, "right": b, "annotator": "x", "value": "left"} for a, b in pairs])
    path = f"/v1/projects/{driver.name}"
    work = api.get(f"{path}/work?annotator=x").json()
    assert len([it for it in work["answers"] if it["agreement"] is not None]) == len(pairs)
    assert largest_reply() <= MOST_BYTES
    driver.resync()
    assert [it["item"] for it in all_pages(api, f"{path}/items", order="score")] == NAMES
    assert driver.verify() == []


def test_options_are_checked_a_chunk_at_a_time(driver, largest_reply):
    register(driver.create("choice", None), options=["cat", "cow"])
    refused = driver.send(FIRST).rejected
    assert [it["index"] for it in refused] == [0, 3, 6, 9]
    assert ITEM_BYTES < largest_reply() <= MOST_BYTES


def test_waiting_gives_every_state_unless_they_are_too_many(
    api, driver, path, largest_reply, monkeypatch
):
    def post_and_wait(sent):
        with ThreadPoolExecutor() as threads:
            posted = threads.submit(api.post, f"{path}/annotations?wait=true", json=sent)
            while not posted.done():
                driver.catch_up()
        return posted.result()

    receipt = post_and_wait(SECOND).json()
    assert [it["item"] for it in receipt["items"]] == NAMES
    assert [it["item"] for it in receipt["scores"]] == NAMES
    assert largest_reply() <= MOST_BYTES
    monkeypatch.setattr(limits, "BODY_BYTES", MOST_BYTES)
    assert post_and_wait(SECOND).status_code == 202


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_message_and_a_resync_go_in_bounded_steps(driver, path, steps, monkeypatch, is_cached):
    monkeypatch.setattr("livetally_stream.resync.parts.CHUNK_SIZE", 10)
    if not is_cached:
        driver.use(driver.name)
    driver.send(SECOND)
    driver.send([{"id": name, "retract": True} for name in NAMES])
    driver.ban("y")
    driver.resync()
    assert sum(steps) > 3 * len(NAMES) * ITEM_BYTES
    assert max(steps) < MOST_BYTES + ITEM_BYTES
    assert driver.verify() == []


@pytest.mark.parametrize("can_span_slots", [True, False], ids=["one phase", "two phases"])
def test_a_split_message_counts_once_wherever_its_worker_dies(driver, monkeypatch, can_span_slots):
    connection = driver.service.connection
    monkeypatch.setattr(connection, "can_span_slots", can_span_slots)
    for survived in count():
        register(driver.create())
        driver.send(FIRST)
        driver.append([*SECOND, {"item": "bad"}])
        crashes = chain([False] * survived, [True], repeat(False))
        with crashing(connection, crashes.__next__):
            driver.catch_up()
        if any(islice(crashes, survived + 1)):  # it got through before the crash was due
            break
        counts = [driver.status()[it] for it in ("annotations", "processed", "rejected")]
        assert counts == [24, 36, 1]
        assert [it["n"] for it in driver.annotators()] == [12, 12]
        assert driver.verify() == []
    assert survived >= 8
    driver.resync()
    assert_same_results(driver.items(), aggregate(FIRST + SECOND, classes=["cat", "dog"]))


@pytest.mark.parametrize("name", ["item", "🐈" * 2000], ids=["short", "long"])
def test_the_cache_counts_the_bytes_that_it_takes(service, name):
    held = ItemCache(service.connection, PartitionKeys.of("any", 0), is_empty=True)
    tracemalloc.start()
    for number in range(2000):
        held.keep([f"{name}{number}"], [bytes(300)])
    held.trim(held.size // 2)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken == pytest.approx(held.size, rel=0.25)


def test_the_outbox_has_no_entry_much_larger_than_an_event(driver, monkeypatch):
    monkeypatch.setattr(splitting, "STEP_BYTES", 2**20)
    monkeypatch.setattr(outbox, "_ENTRY_BYTES", ITEM_BYTES + 1000)
    cursor = driver.create().open().checkpoint.outbox_head
    register(driver)
    groups = []
    while cursor != driver.open().checkpoint.outbox_head:
        entries = following(driver, cursor)
        groups += (group for entry in entries for group in entry.events)
        cursor = entries[-1].id
    assert [group.keys for group in groups] == [NAMES[at : at + 2] for at in range(0, 12, 2)]
    assert [json.loads(it)["item"] for group in groups for it in group.bodies()] == NAMES
