"""Projects, micro-batches and a resync's results take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally.simulation import simulate
from livetally_stream.log.base import Message, Slice
from livetally_stream.resync import parts, run
from livetally_stream.runtime.health import Health
from livetally_stream.runtime.scheduler import Scheduler
from livetally_stream.store.queues.inbox import RESULTS, waiting
from livetally_stream.worker import resync_results, run_worker
from livetally_stream.worker.feeds.buffers import Buffer
from livetally_stream.worker.owner import Owner
from scripts.local_service import eventually
from tests.driver import Driver, SteppedOwner
from tests.properties import examples
from tests.records import answer

CROWD = simulate("categorical", items=600, annotators=30, classes=["cat", "dog"]).annotations


@contextmanager
def working(service):
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_worker, service, stop)
        try:
            yield
        finally:
            stop.set()
        running.result()


def test_a_resyncs_results_are_spread_out_only_while_edits_keep_coming(driver, monkeypatch):
    monkeypatch.setattr(parts, "CHUNK_SIZE", 10)
    monkeypatch.setattr(resync_results, "_BUSY_SECONDS", 3600)
    monkeypatch.setattr(resync_results, "_LEAST_CHUNKS_A_SECOND", 1 / 3600)
    monkeypatch.setattr(resync_results, "_ANNOTATIONS_FOR_A_CHUNK_A_SECOND", 10**9)
    driver.create().send(CROWD)
    busy, taken = SteppedOwner(driver, 0, rests=True), []

    def step():
        if len(taken) < 3:
            driver.append(answer(f"item-{len(taken) + 1}", "late", "cat"))
            busy.step()
            taken.append(driver.open().checkpoint.taken[f"{RESULTS}0"])
        else:
            driver.counter.step()

    assert run.resync(driver.service, driver.name, owner_step=step)
    assert (taken, driver.verify()) == ([1, 1, 1], [])


def test_a_resync_and_intake_alternate(driver, monkeypatch):
    monkeypatch.setattr(parts, "CHUNK_SIZE", 10)
    monkeypatch.setattr(resync_results, "_CHUNKS_A_STEP", 4)
    driver.create().send(CROWD)
    seen = []  # after each step: the answers counted, and the chunks of results still to apply

    def answer_and_step():
        driver.append(answer(f"item-{len(seen) + 1}", "late", "cat"))
        driver.counter.step(driver.service.log.ends(driver.topic))
        checkpoint = driver.open().checkpoint
        seen.append((checkpoint.counts["annotations"], len(waiting(checkpoint, f"{RESULTS}0"))))

    summary = run.resync(driver.service, driver.name, owner_step=answer_and_step)
    counted, left = zip(*seen[:10], strict=True)
    assert counted == tuple(range(len(CROWD) + 1, len(CROWD) + 11))
    assert left == tuple(range(left[0], left[0] - 40, -4))
    assert left[-1] > 0
    assert (summary["annotations"], driver.status()["exact"]) == (len(CROWD), False)
    assert driver.verify() == []


@pytest.mark.parametrize(("part", "step"), [("method", "update"), ("kind", "column")])
def test_a_project_that_is_stuck_holds_up_no_other(service, monkeypatch, part, step):
    stuck, other = Driver(service).create(), Driver(service).create()
    entered, released = threading.Event(), threading.Event()
    run_step = getattr(owner := getattr(stuck.open().model, part), step)

    def wait_then_run(*arguments):
        entered.set()
        released.wait(120)
        return run_step(*arguments)

    monkeypatch.setattr(owner, step, wait_then_run)
    with working(service):
        stuck.append(answer("i", "p", "cat"))
        assert entered.wait(30)
        other.append(answer("i", "p", "cat"))
        eventually(lambda: other.status()["annotations"], "the other project")
        assert stuck.status()["annotations"] == 0
        released.set()
        eventually(lambda: stuck.status()["annotations"], "the stuck project")


def test_a_second_embedded_worker_stands_by(driver, monkeypatch):
    claimants, claim = [], Owner.__init__
    monkeypatch.setattr(
        Owner, "__init__", lambda *it, **more: claimants.append(it[4]) or claim(*it, **more)
    )
    driver.create()
    with working(driver.service):
        driver.append(CROWD[0])
        eventually(lambda: driver.status()["annotations"] == 1, "the first worker")
        with working(driver.service):
            for count, record in enumerate(CROWD[1:6], 2):
                driver.append(record)
                eventually(lambda n=count: driver.status()["annotations"] == n, "the answer")
    assert len({*claimants}) == 1


def test_a_wake_during_a_turn_brings_another_and_a_failure_is_retried():
    stop, turns = threading.Event(), []

    def turn(project):
        turns.append(project)
        if len(turns) == 1:
            scheduler.wake(project)
            scheduler.wake(project)
        if len(turns) == 2:
            raise OSError("once")

    with Scheduler("test", turn, 2, Health(), stop) as scheduler:
        scheduler.wake("a")
        eventually(lambda: len(turns) == 3, "the retry")
        stop.wait(0.3)
        stop.set()
    assert turns == ["a"] * 3


@examples(100)
@given(st.lists(st.none() | st.integers(0, 9), min_size=1), st.data())
def test_a_buffer_gives_each_message_once_in_order(sizes, data):
    """None stands for an offset that holds no message, such as a transaction's marker."""
    log = [Message(at, 0, b"x" * size) for at, size in enumerate(sizes) if size is not None]
    buffer, taken = Buffer(0, 0), []
    while buffer.start < len(sizes):
        start = data.draw(st.integers(max(buffer.end - 2, 0), buffer.end + 1))
        end = min(max(start, buffer.end) + data.draw(st.integers(1, 5)), len(sizes))
        has_gap = start > buffer.end
        assert (
            buffer.add(Slice(0, start, end, [it for it in log if start <= it.offset < end]))
            != has_gap
        )
        if has_gap:
            buffer.add(
                Slice(0, buffer.end, end, [it for it in log if buffer.end <= it.offset < end])
            )
        position, most = buffer.start, data.draw(st.integers(1, 20))
        read = buffer.take(most)
        assert read.start == position
        assert all(read.start <= message.offset < read.end for message in read.messages)
        assert sum(len(message.value) for message in read.messages[:-1]) < most
        taken += read.messages
    assert (taken, buffer.size) == (log, 0)
