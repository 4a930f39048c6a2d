"""Our overrides of Faust and aiokafka, with no worker behind them."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from aiokafka.errors import GroupAuthorizationFailedError
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from livetally.settings import Settings
from livetally_stream.config import Config
from livetally_stream.errors import StorageError
from livetally_stream.log.base import NewMessage, topic_of
from livetally_stream.log.kafka import fetcher
from livetally_stream.log.kafka.group_member import GroupMember
from livetally_stream.log.kafka.siblings import sibling_headers
from livetally_stream.service import connect
from livetally_stream.worker.feeds import kafka as feed_module
from livetally_stream.worker.feeds import membership
from livetally_stream.worker.feeds.kafka import FaustFeed
from scripts.local_service import eventually
from tests.driver import Driver

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own


@pytest.fixture(scope="module")
def service(kafka, redis_url):
    with connect(Config(kafka=kafka, redis=redis_url, partitions=1)) as service:
        yield service


@pytest.fixture(scope="module")
def feed(service):
    feed, stop = FaustFeed(service), threading.Event()
    feed.deliveries = []
    with ThreadPoolExecutor() as threads:
        running = threads.submit(feed.run, stop, feed.deliveries.append, lambda project: None)
        yield feed
        stop.set()
        running.result()


@pytest.fixture
def new_project(service, feed):
    """Creates a project, which the running feed has to find."""
    created = []

    def create():
        created.append(driver := Driver(service).create())
        eventually(lambda: feed.assignment(driver.name), "an assignment", 40)  # Faust would take 45
        return driver

    yield create
    for driver in created:
        service.delete(driver.name)


def read(feed, driver, start, end):
    """The bodies from `start` until the position is `end`."""
    bodies = []

    def has_reached_end():
        nonlocal start
        for taken in feed.take(driver.name, {0: start}):
            assert taken.start == start
            bodies.extend(message.value for message in taken.messages)
            start = taken.end
        return start == end

    eventually(has_reached_end, "Faust to deliver")
    return bodies


def append(driver, bodies):
    driver.service.log.append(driver.topic, [NewMessage(0, body) for body in bodies])


@contextmanager
def transaction(kafka, driver, body):
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": driver.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(driver.topic, body)
    producer.flush(30)
    yield
    producer.abort_transaction(30)


def test_it_delivers_whole_fetches_from_whatever_position_is_asked(feed, new_project):
    driver, bodies = new_project(), [b"\xff not JSON %d" % number for number in range(1000)]
    append(driver, bodies)
    assert read(feed, driver, 2, 1000) == bodies[2:]
    assert feed.deliveries.count(driver.name) < 10
    assert read(feed, driver, 0, 1000) == bodies


def test_a_rebalance_loses_and_repeats_nothing(feed, new_project):
    driver = new_project()
    append(driver, [b"before"])
    assert read(feed, driver, 0, 1) == [b"before"]
    append(driver, [b"during"])
    new_project()
    append(driver, [b"after"])
    assert read(feed, driver, 1, 3) == [b"during", b"after"]


def test_a_fetch_that_faust_drops_is_delivered_again(feed, new_project, monkeypatch):
    driver, flow, dropped = new_project(), feed._app._consumer.fetcher, []
    take = flow.take

    def drop_the_first():
        return take() if dropped else dropped.append(True) or []

    monkeypatch.setattr(flow, "take", drop_the_first)
    append(driver, [b"the last"])
    assert (read(feed, driver, 0, 1), len(dropped)) == ([b"the last"], 1)


def test_an_open_transaction_holds_up_only_its_partition_and_an_aborted_one_is_passed(
    feed, new_project, kafka
):
    held, other = new_project(), new_project()
    with transaction(kafka, held, b"aborted"):
        append(other, [b"free"])
        assert read(feed, other, 0, 1) == [b"free"]
        assert feed.take(held.name, {0: 0}) == []
    assert read(feed, held, 0, 2) == []


def test_a_backlog_is_fetched_only_as_it_is_taken(feed, new_project, monkeypatch):
    monkeypatch.setattr(feed_module, "MICRO_BATCH_BYTES", 100_000)
    behind, other = new_project(), new_project()
    assert feed.take(behind.name, {0: 0}) == []
    append(behind, [b" " * 300_000] * 40)
    for number in range(10):
        append(other, [b"free"])
        assert read(feed, other, number, number + 1) == [b"free"]
    assert 0 < max(buffer.size for buffer in feed._buffers.values()) < 4_000_000
    assert len(read(feed, behind, 0, 40)) == 40


def test_a_quiet_topic_among_many_is_not_starved_by_a_busy_one(feed, new_project, monkeypatch):
    monkeypatch.setattr(fetcher, "_MANY_PARTITIONS", 0)
    busy, quiet = new_project(), new_project()
    assert feed.take(quiet.name, {0: 0}) == []
    for number in range(2000):
        append(busy, [b"busy"])
        assert read(feed, busy, number, number + 1) == [b"busy"]
        if number == 5:
            append(quiet, [b"quiet"])
        if feed.take(quiet.name, {0: 0}):
            break
    assert 5 <= number < 200


def test_messages_that_kafka_has_deleted_are_not_skipped(feed, new_project, kafka):
    driver, admin = new_project(), AdminClient({"bootstrap.servers": kafka})
    append(driver, [b"lost", b"kept"])
    [deletion] = admin.delete_records([TopicPartition(driver.topic, 0, 1)]).values()
    deletion.result()

    def failure():
        try:
            assert feed.take(driver.name, {0: 0}) == []
        except StorageError as error:
            return str(error)

    assert "does not have offset 0" in eventually(failure, "the error")


def test_a_worker_gives_up_its_partitions_while_it_cannot_use_redis(
    feed, new_project, service, monkeypatch
):
    monkeypatch.setattr(membership, "_CUT_OFF_SECONDS", 0.5)
    driver, redis = new_project(), service.connection.redis
    redis.set("livetally:workers", "not a hash, so every heartbeat fails")
    try:
        eventually(lambda: not feed.assignment(driver.name), "the partitions to go")
    finally:
        redis.delete("livetally:workers")
    append(driver, [b"later"])
    assert read(feed, driver, 0, 1) == [b"later"]


def test_a_project_may_be_added_while_the_groups_broker_is_being_looked_for(
    feed, new_project, service, monkeypatch
):
    new_project()
    member, thread = feed._app._member, feed._app._consumer.thread
    coordinator, is_looking = member._coordinator, threading.Event()
    look, topics = coordinator.ensure_coordinator_known, member.subscription()

    async def look_until_subscribed():
        is_looking.set()
        while member.subscription() == topics:
            await asyncio.sleep(0.05)
        await look()

    monkeypatch.setattr(coordinator, "ensure_coordinator_known", look_until_subscribed)
    thread.thread_loop.call_soon_threadsafe(coordinator.coordinator_dead)
    assert is_looking.wait(30)
    new_project()


def test_an_error_in_the_group_is_logged_and_the_worker_goes_on(feed, new_project, caplog):
    new_project()
    coordinator, thread = feed._app._member._coordinator, feed._app._consumer.thread
    look = coordinator.ensure_coordinator_known

    async def fail_once():
        coordinator.ensure_coordinator_known = look
        raise GroupAuthorizationFailedError

    coordinator.ensure_coordinator_known = fail_once
    thread.thread_loop.call_soon_threadsafe(coordinator.coordinator_dead)
    new_project()
    eventually(lambda: "GroupAuthorizationFailedError" in caplog.text, "the error")


def test_positions_are_committed_for_lag_monitors_but_never_read(feed, new_project, kafka):
    driver = new_project()
    append(driver, [b"a", b"b", b"c"])
    read(feed, driver, 0, 3)
    feed.take(driver.name, {0: 3})
    with closing(Consumer({"bootstrap.servers": kafka, "group.id": "livetally"})) as monitor:
        place = [TopicPartition(driver.topic, 0)]
        eventually(lambda: monitor.committed(place, 10)[0].offset == 3, "the offset")
    new_project()
    assert read(feed, driver, 1, 3) == [b"b", b"c"]


def test_the_worker_knows_its_id_in_the_group_and_can_be_removed_by_it(feed, new_project, service):
    driver, first = new_project(), feed._app.member_id
    assert f"-{os.getpid()}-" in first
    assert service.log.brokers.remove_member("livetally", first)
    eventually(lambda: feed._app.member_id not in ("", first), "the worker to join again")
    append(driver, [b"later"])
    assert read(feed, driver, 0, 1) == [b"later"]


def test_an_append_is_delivered_whole_and_a_false_header_stalls_nothing(
    feed, service, project, monkeypatch
):
    service.projects.declare(project, Settings("number"), 4)
    eventually(lambda: len(feed.assignment(project)) == 4, "an assignment")
    topic, starts = topic_of(project), dict.fromkeys(range(4), 0)
    assert feed.take(project, starts) == []
    parts = [NewMessage(partition, b" " * 10**partition) for partition in starts]
    with monkeypatch.context() as patch:
        patch.setattr(fetcher, "_SIBLING_WAIT_MS", 9000)
        for part in parts:  # as slowly as a busy broker might take them
            assert feed.take(project, starts) == []
            service.log.append(topic, [part._replace(headers=sibling_headers(parts))])
        assert len(eventually(lambda: feed.take(project, starts), "the delivery", 8)) == 4

    [(name, _)] = sibling_headers(parts)
    for at, false in enumerate((None, b"odd", b"\0\1\xff\xff\xff\xff\0\0"), 1):
        service.log.append(topic, [NewMessage(0, b"[]", [(name, false)])])
        positions = dict.fromkeys(starts, 1) | {0: at}
        assert len(eventually(lambda it=positions: feed.take(project, it), "the message")) == 1
    service.delete(project)


def test_a_turn_may_outlast_the_feed(kafka, redis_url):
    with connect(Config(kafka=kafka, redis=redis_url)) as service:
        feed, stop, driver = FaustFeed(service), threading.Event(), Driver(service).create()
        with ThreadPoolExecutor() as threads:
            threads.submit(feed.run, stop, lambda project: None, lambda project: None)
            try:
                partition, *_ = eventually(lambda: feed.assignment(driver.name), "an assignment")
            finally:
                stop.set()
        assert feed.take(driver.name, {partition: 0}) == []
        service.delete(driver.name)


def test_a_feed_that_has_not_yet_joined_the_group_can_be_stopped(service, monkeypatch):
    stop = threading.Event()
    monkeypatch.setattr(GroupMember, "subscribe", lambda *_, **__: stop.set())
    with ThreadPoolExecutor() as threads:
        threads.submit(FaustFeed(service).run, stop, print, print).result()


def test_a_header_whose_name_is_not_utf_8_stops_nothing(service, feed, new_project, kafka):
    # Only aiokafka's pure Python code can be made to write such a name.
    program = """
import asyncio, sys, aiokafka
class Latin1(str):
    def encode(self, *_): return super().encode("latin-1")
async def produce(servers, topic):
    async with aiokafka.AIOKafkaProducer(bootstrap_servers=servers) as producer:
        await producer.send_and_wait(topic, b"odd", headers=[(Latin1("café"), b"1")])
        await producer.send_and_wait(topic, b"next")
asyncio.run(produce(*sys.argv[1:]))
"""
    driver, plain = new_project(), os.environ | {"AIOKAFKA_NO_EXTENSIONS": "1"}
    subprocess.run([sys.executable, "-c", program, kafka, driver.topic], env=plain, check=True)
    assert read(feed, driver, 0, 2) == [b"odd", b"next"]
    for _ in range(20):  # until Python has optimised the call
        [scanned] = service.log.scan(driver.topic, {}, {0: 1})
        assert list(scanned.messages[0].headers) == []
