"""What the outbox keeps, and how its readers learn that they have missed something."""

import pytest

from livetally_stream.store.queues import outbox
from livetally_stream.store.queues.outbox import Published, RelayCursor
from tests.outbox import following
from tests.records import answer


@pytest.fixture
def small_outbox(driver, monkeypatch):
    monkeypatch.setattr(outbox, "OUTBOX_BYTES", 2000)
    return driver.create()


def fill(driver):
    for item in range(40):
        driver.send(answer(item, "p", "cat"))
    return driver.service.connection.redis.xlen(driver.store.keys.outbox)


def start_relaying(driver):
    head = driver.open().checkpoint.outbox_head
    driver.service.connection.redis.hset(driver.store.keys.checkpoint, "relayed", head)
    return RelayCursor(driver.service.connection, driver.name)


def test_a_reader_left_behind_by_trimming_is_told(small_outbox):
    start = small_outbox.open().checkpoint.outbox_head
    assert fill(small_outbox) < 15
    assert following(small_outbox, start) is None
    assert following(small_outbox, small_outbox.open().checkpoint.outbox_head) == []


def test_nothing_unpublished_is_trimmed(small_outbox):
    start_relaying(small_outbox)
    assert fill(small_outbox) == 1 + 2 * 40  # the first entry; each estimate and its annotator


def test_a_relay_that_was_overtaken_has_everything_emitted_again(driver):
    cursor = start_relaying(driver.create())
    epoch = driver.status()["epoch"]
    driver.send(answer("i", "p1", "cat"))
    with cursor.hold() as token:
        early = cursor.unpublished(token)
        driver.send(answer("i", "p2", "cat"))
        cursor.advance(token, cursor.unpublished(token), Published(epoch, 4))
    assert driver.status()["epoch"] == epoch
    assert (cursor.unpublished(token), cursor.begin(token)) == ([], None)
    cursor.advance(token, early, Published(epoch, 2))
    driver.resync()
    assert driver.items()[0]["epoch"] == driver.annotators()[0]["epoch"] > epoch


def test_the_epoch_passes_one_that_was_seen_on_a_deposed_redis(driver):
    driver.create().send(answer("i", "p", "cat"))
    redis, checkpoint, epoch = (
        driver.service.connection.redis,
        driver.store.keys.checkpoint,
        driver.open().checkpoint.epoch,
    )
    redis.hset(checkpoint, "epoch", epoch + 10**7)
    driver.open()
    redis.hset(checkpoint, "epoch", epoch)
    driver.resync()
    assert driver.items()[0]["epoch"] > epoch + 10**7
