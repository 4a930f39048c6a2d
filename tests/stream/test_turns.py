"""Projects, workers and the resync take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from livetally.simulation import simulate
from livetally_stream.adapters.log import Message, Slice, cut
from livetally_stream.adapters.sqlite.feed import SqliteFeed
from livetally_stream.worker import pace
from livetally_stream.worker.loop import Worker
from scripts.local_service import eventually
from tests.records import answer

CROWD = simulate("categorical", items=600, annotators=30, classes=["cat", "dog"]).annotations


@given(st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1), st.integers(0, 40))
def test_a_cut_keeps_a_beginning_with_no_gap_and_never_nothing(sizes, most):
    slices = [
        Slice(at, 0, len(own), [Message(offset, 0, b"x" * size) for offset, size in enumerate(own)])
        for at, own in enumerate(sizes)
    ]
    kept = cut(slices, most)
    taken = [len(message.value) for part in kept for message in part.messages]
    assert taken == [size for own in sizes for size in own][: max(len(taken), 1)]
    assert sum(taken[:-1]) <= most
    assert all(part.end == len(part.messages) for part in kept)


def test_a_slow_project_is_counted_in_small_turns_and_whole(driver, monkeypatch):
    monkeypatch.setattr(pace, "_TURN_SECONDS", 1e-9)
    monkeypatch.setattr(pace, "_LEAST_BYTES", 0)
    driver.create().append(CROWD[0])
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        threads.submit(Worker(driver.service, SqliteFeed(driver.service)).run, stop)
        try:
            eventually(lambda: driver.status()["annotations"], "the first turn")
            bodies = [(0, b'{"item": %d, "annotator": "p", "value": "cat"}' % n) for n in range(20)]
            driver.service.log.append(driver.topic, bodies)
            eventually(lambda: driver.status()["annotations"] == 21, "the rest")
        finally:
            stop.set()
    assert driver.open().meta.commits == 21


def test_a_resync_gets_through_while_large_batches_keep_coming(driver):
    driver.create().send(CROWD)
    with ThreadPoolExecutor() as threads:
        resyncing = threads.submit(driver.resync)
        for turn in range(200):
            driver.send([answer(f"item-{n}", f"late-{turn}", "cat") for n in range(1, 301)])
            if resyncing.done():
                break
    assert turn < 199
    assert resyncing.result()["annotations"] >= len(CROWD)
    assert driver.verify() == []
