"""Our overrides of Faust, with no worker behind them to make good what they might drop."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka import Producer

from livetally_stream.adapters.kafka.feed import FaustFeed
from livetally_stream.adapters.log import BATCH_BYTES
from livetally_stream.config import Config
from livetally_stream.service import connect
from scripts.local_service import eventually
from tests.driver import Driver
from tests.records import answer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own


@pytest.fixture
def driver(kafka, redis_url):
    with connect(Config(kafka=kafka, redis=redis_url, partitions=1)) as service:
        yield Driver(service)


@contextmanager
def feeding(driver):
    """Yields a function that waits for the project's next messages."""
    feed, stop = FaustFeed(driver.service), threading.Event()

    def take(count):
        messages = []

        def enough():
            messages.extend(m for source, m in feed.poll(0.1) if source.project == driver.name)
            return len(messages) >= count

        eventually(enough, "Faust to deliver", seconds=40)  # under Faust's own 45 s wait
        return messages

    take.feed = feed
    with ThreadPoolExecutor() as threads:
        running = threads.submit(feed.run, stop)
        try:
            eventually(lambda: running.done() or feed.assignment(), "an assignment")
            yield take
        finally:
            stop.set()
        running.result()


def test_it_starts_from_the_position_in_redis_and_drops_nothing_undecodable(driver):
    driver.create().send(answer("i", "p", "cat"))
    driver.send(answer("j", "p", "cat"))
    driver.append(b"\xff not JSON")
    with feeding(driver) as take:
        assert [(message.offset, message.value) for message in take(1)] == [(2, b"\xff not JSON")]


def test_it_follows_a_new_project_and_skips_aborted_transactions(driver, kafka):
    driver.create()
    with feeding(driver) as take:
        driver.create()
        producer = Producer({"bootstrap.servers": kafka, "transactional.id": driver.name})
        producer.init_transactions(60)
        producer.begin_transaction()
        producer.produce(driver.topic, b"aborted")
        producer.flush(30)
        producer.abort_transaction(30)
        driver.append(b"kept")
        [message] = take(1)
    assert message.value == b"kept"
    assert [message] == driver.service.log.read(driver.topic, 0, 0).messages


def test_past_a_full_inbox_it_gives_only_the_last_message_and_never_waits(driver):
    driver.create()
    driver.service.log.append(driver.topic, [(0, b" " * BATCH_BYTES)] * 2 + [(0, b"last")])
    with feeding(driver) as take:
        eventually(lambda: b"last" in [it.value for it in take.feed._overflow.values()], "the end")
        assert [message.offset for message in take(2)] == [0, 2]
