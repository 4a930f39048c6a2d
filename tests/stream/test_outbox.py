"""What the outbox keeps, and how its readers learn that they have missed something."""

from unittest.mock import ANY

import pytest

from livetally_stream.store.queues import outbox
from livetally_stream.store.queues.outbox import OutputEnds, Publication, RelayCursor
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


def publication(pending):
    return Publication(pending.cursor, pending.entries[-1].id, OutputEnds(pending.epoch, {}))


def test_a_relay_that_was_overtaken_does_not_move_the_cursor_back(driver):
    cursor = start_relaying(driver.create())
    driver.send(answer("i", "p1", "cat"))
    early = publication(cursor.advance(None))
    driver.send(answer("i", "p2", "cat"))
    late = publication(cursor.advance(None))
    assert cursor.advance(late) == cursor.advance(early) == (late.last, ANY, late.ends, [])


def test_the_cursor_does_not_move_to_an_entry_that_a_failover_lost(driver):
    cursor = start_relaying(driver.create())
    driver.send(answer("i", "p1", "cat"))
    pending = cursor.advance(None)
    assert cursor.advance(publication(pending)._replace(last="1000000-1")) == pending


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
