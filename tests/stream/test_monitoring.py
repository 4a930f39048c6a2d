"""Probes and metrics say what is so."""

import signal
import threading
import time
from contextlib import nullcontext

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from livetally_stream import UnavailableError
from livetally_stream.runtime import health
from livetally_stream.runtime.scheduler import Scheduler
from scripts.local_service import eventually, http_role, redis_process, role
from scripts.ports import free_port
from tests.records import answer


def test_metrics_follow_a_project(api, driver):
    def read():
        samples = (
            it
            for family in text_string_to_metric_families(api.get("/metrics").text)
            for it in family.samples
        )
        return {
            it.name.removeprefix("livetally_"): it.value
            for it in samples
            if it.labels.get("project") == driver.name
        }

    driver.create().append([answer("i", "p", "cat"), answer("i", "q", "cow")])
    waiting = read()
    assert (waiting["lag"], waiting["lag_seconds"] > 0, waiting["processed_total"]) == (1, True, 0)
    driver.catch_up()
    summary, done = driver.resync(), read()
    counts = (
        "processed_total",
        "rejected_total",
        "resyncs_total",
        "latency_seconds_count",
        "exact",
    )
    assert [done[name] for name in counts] == [1] * 5
    assert (done["lag_seconds"], done["resync_seconds"]) == (0, summary["seconds"])
    assert done["latency_seconds_sum"] >= waiting["lag_seconds"] - 0.001


@pytest.mark.system
def test_a_silent_redis_makes_a_worker_unready_but_no_role_dead(redis_installed, tmp_path):
    port, probe = free_port(), free_port()
    where = ["--data", tmp_path / "data", "--redis", f"redis://127.0.0.1:{port}"]
    with (
        redis_process(tmp_path, port) as redis,
        role(tmp_path / "worker.log", "worker", *where, "--probe-port", probe) as worker,
        http_role(tmp_path / "api.log", "api", *where) as (api, url),
    ):

        def all_answer(path, status):
            bases = (url, f"http://127.0.0.1:{probe}")
            return all(httpx.get(base + path).status_code == status for base in bases)

        eventually(lambda: all_answer("/readyz", 200), "readiness")
        redis.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: httpx.get(f"http://127.0.0.1:{probe}/readyz").is_error, "a probe")
            down = 'livetally_up{server="redis"} 0.0'
            eventually(lambda: down in httpx.get(f"{url}/metrics", timeout=60).text, "the metric")
            assert all_answer("/healthz", 200)
            assert httpx.get(f"{url}/readyz").is_success
        finally:
            redis.process.send_signal(signal.SIGCONT)
        eventually(lambda: all_answer("/readyz", 200), "readiness again")
    assert (worker.process.returncode, api.process.returncode) == (0, 0)


@pytest.mark.parametrize("is_brief", [True, False])
def test_a_turn_that_never_ends_is_unhealthy_only_if_it_should_be_brief(monkeypatch, is_brief):
    monkeypatch.setattr(health, "_STUCK_SECONDS", 60)
    state, stop = health.Health(), threading.Event()
    with Scheduler(
        "work", lambda _: stop.wait() and None, 1, state, stop, turns_are_brief=is_brief
    ) as turns:
        turns.wake("a")
        eventually(lambda: turns._began["a"] < time.monotonic(), "the turn")
        turns._began["a"] -= 100
        state._heartbeats.clear()
        eventually(lambda: state._heartbeats, "a beat")
        with pytest.raises(UnavailableError) if is_brief else nullcontext():
            state.check_alive()
        stop.set()


def test_a_stuck_loop_is_unhealthy(monkeypatch):
    state = health.Health()
    state.beat("processing")
    assert state.check_alive()
    monkeypatch.setattr(health, "_STUCK_SECONDS", 0)
    with pytest.raises(UnavailableError, match="stuck: processing"):
        state.check_alive()
