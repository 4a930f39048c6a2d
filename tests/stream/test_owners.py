"""Several owners of one project's partitions, on a real broker, stepped by hand."""

import json
import random

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from livetally import aggregate
from livetally.simulation import simulate
from livetally_stream.config import Config
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Listing
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
from livetally_stream.store.keys import home_of
from livetally_stream.store.queues.inbox import Barrier
from livetally_stream.store.queues.outbox import RelayCursor
from livetally_stream.worker import owner as owner_module
from livetally_stream.worker import shares
from scripts.local_service import eventually
from tests.driver import Driver, SteppedOwner, crashing
from tests.records import answer, assert_same_results, gold, retraction

PETS = ("cat", "dog")
CROWD = simulate("categorical", items=40, annotators=10, classes=PETS).annotations


@pytest.fixture
def driver(kafka, redis_url):
    with connect(Config(kafka=kafka, redis=redis_url, partitions=4)) as service:
        driver = Driver(service)
        yield driver
        service.delete(driver.name)


def step_until_no_lag(driver, owners):
    for _ in range(200):
        for owner in owners:
            owner.step()
        if not driver.status()["lag"]:
            return
    raise AssertionError("the owners are stuck")


def last_events(driver, wanted):
    cursor, heard = RelayCursor(driver.service.connection, driver.name), {}
    for entry in cursor.advance(None).entries:
        for events in entry.events:
            if events.type == wanted:
                heard |= zip(events.keys, map(json.loads, events.bodies()), strict=True)
    return heard


def item_at(partition):
    return next(name for name in map(str, range(99)) if home_of(name, 4) == partition)


@pytest.mark.parametrize(("seed", "method"), [*enumerate(["dawid-skene", "coherence"] * 2)])
def test_any_interleaving_with_crashes_counts_each_record_once(driver, monkeypatch, seed, method):
    rng = random.Random(seed)
    history = [record | {"id": f"a{at}", "time": at} for at, record in enumerate(CROWD)]
    history += [{"id": f"a{at}", "retract": True} for at in range(0, 40, 7)]
    history += [retraction(it["item"], it["annotator"]) | {"time": 900} for it in CROWD[50:55]]
    history += [
        gold("item-3", "dog") | {"time": 1},
        {"item": "item-30", "delete": True, "time": 999},
    ]
    records = rng.sample([*history, answer("item-1", "p", "cow")], len(history) + 1)
    driver.create(method=method, settle={"confidence": 0.7})
    for start in range(0, len(records), 8):
        driver.append(records[start : start + 8], rng.randrange(4))

    crashes = []

    def crashes_now():
        crashes.append(rng.random() < 0.12)
        return crashes[-1]

    monkeypatch.setattr(driver.service.connection, "can_span_slots", seed < 2)
    with monkeypatch.context() as patch, crashing(driver.service.connection, crashes_now):
        for module in (owner_module, shares):
            patch.setattr(module, "FULL_QUEUE", 2)
        owners = []  # those that have been replaced go on trying
        for _ in range(4):
            order, cut = rng.sample(range(4), 4), rng.randint(1, 3)
            owners = [
                *owners[-1:],
                SteppedOwner(driver, *order[:cut]),
                SteppedOwner(driver, *order[cut:]),
            ]
            for _ in range(8):
                rng.choice(owners).step()
        step_until_no_lag(driver, owners := owners[-2:])
    assert sum(crashes) > 3
    assert driver.open().points.leaders(), "verify has no points to check"
    assert driver.verify() == []
    assert (driver.status()["processed"], driver.status()["rejected"]) == (len(history), 1)

    assert resync(driver.service, driver.name, owner_step=lambda: [it.step() for it in owners])
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(history, method=method, classes=PETS), 0)
    for event, field, states in (
        ("estimate", "item", driver.items()),
        ("annotator", "annotator", driver.annotators()),
    ):
        heard = last_events(driver, event)
        assert all(heard[state[field]]["version"] == state["version"] for state in states)


def test_lag_and_waiting_cover_each_hop(driver):
    driver.create().append(answer(item_at(2), "p", "cat"), partition=1)
    barrier = Barrier(driver.service.log.ends(driver.topic))
    for partition in (1, 2, 0):  # where it arrived, its item's home, and the annotators' owner
        assert (driver.status()["lag"], barrier.is_passed(driver.open().checkpoint)) == (1, False)
        SteppedOwner(driver, partition).step()
    assert (driver.status()["lag"], barrier.is_passed(driver.open().checkpoint)) == (0, True)
    assert [state["n"] for state in driver.items() + driver.annotators()] == [1, 1]


def test_an_owner_stops_reading_while_another_is_far_behind(driver, monkeypatch):
    monkeypatch.setattr(owner_module, "FULL_QUEUE", 2)
    driver.create()
    for annotator in "pqrs":
        driver.append(answer(item_at(3), annotator, "cat"))
    source = SteppedOwner(driver, 0, 1, 2)
    for _ in range(4):
        source.step()
    assert driver.open().checkpoint.positions[0] == 2
    step_until_no_lag(driver, [source, SteppedOwner(driver, 3)])
    assert driver.items()[0]["n"] == 4


def test_items_stay_at_home_when_partitions_are_added(driver, kafka):
    driver.create().send(CROWD[::2])
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_partitions([NewPartitions(driver.topic, 7)])[driver.topic].result()
    eventually(lambda: len(driver.service.log.ends(driver.topic)) == 7, "the partitions")
    driver.use(driver.name).send(CROWD[1::2])
    assert max(driver.open().checkpoint.positions) == 6
    driver.resync()
    for homes in (4, 7):  # a rebuild spreads the items over all of them
        assert (driver.open().checkpoint.partitions, driver.verify()) == (homes, [])
        assert_same_results(driver.items(), aggregate(CROWD), tolerance=0)
        rebuild(driver.service, driver.name)


@pytest.mark.parametrize(("kind", "classes"), [("categorical", PETS), ("pairwise", None)])
def test_an_owner_with_no_home_only_passes_edits_on(driver, kafka, kind, classes):
    """Were it to post a share, the owner of every home would take that for one of its own."""
    driver.create(kind, classes).catch_up()
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_partitions([NewPartitions(driver.topic, 5)])[driver.topic].result()
    eventually(lambda: len(driver.service.log.ends(driver.topic)) == 5, "the new partition")
    driver.append({"id": "a", "retract": True}, partition=4)
    SteppedOwner(driver, 4).step()
    checkpoint = driver.open().checkpoint
    assert (checkpoint.positions[4], checkpoint.posted.get("shares")) == (1, None)
    driver.catch_up()
    assert driver.verify() == []


def test_pages_merge_the_partitions(driver):
    def paged(read):
        return Listing(driver.service, driver.name, read).pages()

    driver.create().send([*CROWD, *(answer(f"é{n}", "lone", "cat") for n in range(30))])
    opened, states = driver.open(), driver.items()
    by_id = paged(lambda opened, place: listing.items_by_id(opened, 7, place))
    assert [it["item"] for page in by_id for it in page] == sorted(it["item"] for it in states)
    pages = paged(lambda opened, place: listing.items_by_confidence(opened, None, 7, place))
    wanted = sorted(states, key=lambda it: (round(it["confidence"] * 2**40), it["item"]))
    assert [state for page in pages for state in page] == wanted
    offered = [name for names in opened.rankings.each_least_sure("open", 5) for name in names]
    assert offered[:5] == [state["item"] for state in wanted[:5]]
    assert sorted(offered) == [state["item"] for state in states]


def test_comparisons_on_any_partition_reach_their_one_home(driver, kafka):
    driver.create("pairwise", None)
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_partitions([NewPartitions(driver.topic, 3)])[driver.topic].result()
    eventually(lambda: len(driver.service.log.ends(driver.topic)) == 3, "the new partitions")
    games = simulate("pairwise", items=6, annotators=10).annotations
    for number, record in enumerate(games):
        driver.append(record | {"time": number}, partition=number % 3)
    step_until_no_lag(driver, [SteppedOwner(driver, 0), SteppedOwner(driver, 1, 2)])
    assert driver.verify() == []
    driver.resync()
    assert_same_results(driver.items(), aggregate(games), tolerance=0)


@pytest.mark.parametrize(("kind", "classes"), [("categorical", PETS), ("number", None)])
def test_a_new_owners_share_does_not_overtake_a_queued_one(driver, kind, classes):
    """The later share takes back points that the earlier one pays."""
    items = [name for name in map(str, range(99)) if home_of(name, 4) == 1][:6]

    def answers(*places):
        values = (PETS[at % 2] if classes else 100 * at for at in places)
        pairs = zip(places, values, strict=True)
        return [answer(items[at], name, value) for at, value in pairs for name in "uv"]

    driver.create(kind, classes, settle={"confidence": 0.01}).send(answers(0))
    driver.append(answers(1), 1)
    SteppedOwner(driver, 1).step()
    driver.append({"item": items[1], "delete": True}, 1)
    driver.catch_up()
    driver.send(answers(2, 3, 4, 5))
    assert driver.verify() == []
