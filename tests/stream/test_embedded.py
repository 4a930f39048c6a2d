"""`livetally serve` with no other server: its processes, restarts and crashes."""

import os
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx
import pytest

from livetally import aggregate
from livetally.simulation import simulate
from livetally_stream import Client
from livetally_stream.service import connect
from livetally_stream.store.server import embedded as embedded_redis
from livetally_stream.store.server.connection import Connection
from livetally_stream.store.server.embedded import url_if_running
from scripts.local_service import LIVETALLY, eventually, http_role, running
from scripts.ports import free_port
from tests.driver import Driver
from tests.records import answer, assert_same_results

pytestmark = pytest.mark.usefixtures("redis_installed")

CLASSES = ["cat", "dog"]
CROWD = simulate("categorical", items=16, annotators=9, classes=CLASSES).annotations


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def serving(tmp_path, data):
    port = free_port()

    @contextmanager
    def start(*options, folder=data):
        command = ["serve", "--data", folder, "--resync-interval", 0.5, *options]
        with (
            http_role(tmp_path / "serve.log", *command, port=port) as (child, url),
            Client(url) as client,
        ):
            client.create_project("pets", "categorical", classes=["cat", "dog"])
            yield child, client

    start.url = f"http://127.0.0.1:{port}"
    return start


@pytest.mark.parametrize("limit_file", ["memory.max", "memory/memory.limit_in_bytes"])
def test_its_redis_is_private_and_fits_its_container(data, tmp_path, monkeypatch, limit_file):
    monkeypatch.setattr(embedded_redis, "_CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory.max").write_text("max\n")
    assert embedded_redis.max_memory() > 10**8
    (tmp_path / limit_file).write_text("100000000\n")
    with embedded_redis.EmbeddedRedis(data / "redis") as it, closing(Connection(it.url)) as redis:
        settings = redis.redis.config_get("maxmemory", "port")
    assert settings == {"maxmemory": "40000000", "port": "0"}
    assert data.stat().st_mode & 0o077 == 0


def children_of(child):
    """{pid: command line}, for the processes that `serve` started."""
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in table.splitlines()]
    return {int(pid): args for pid, parent, args in rows if int(parent) == child.process.pid}


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def assert_becomes_exact(client, records):
    """With no request: the timer does it."""
    eventually(lambda: client.status("pets")["exact"], "the resync")
    assert client.status("pets")["annotations"] == len(records)
    assert_same_results(client.items("pets"), aggregate(records), tolerance=0)


def next_event(events, kind):
    return next(event for event in events if event.type == kind)


def test_a_clean_restart_keeps_everything_and_a_subscriber_carries_on(serving, cli, data):
    with Client(serving.url) as follower:
        with serving() as (child, client):
            client.send("pets", CROWD)
            assert_becomes_exact(client, CROWD)
            before, events = list(client.items("pets")), follower.subscribe("pets")
            assert cli("verify", "--data", data).stdout == "pets: ok\n"
        assert child.process.returncode == 0
        assert cli("verify", "--data", data).stdout == "pets: ok\n"
        with serving() as (_, client), events:
            assert list(client.items("pets")) == before
            client.send("pets", answer("new", "p", "cat"), wait=True)
            assert next(events).data["item"] == "new"


@pytest.mark.system
def test_after_sigkill_no_child_is_left_and_nothing_is_lost(serving):
    with serving() as (child, client):
        client.send("pets", CROWD)
        started = children_of(child)
        child.process.kill()
        assert len(started) == 6  # Redis, the worker, the resync and a watcher for each
        eventually(lambda: not any(map(is_alive, started)), "the children to exit")
    with serving() as (_, client):
        assert_becomes_exact(client, CROWD)


@pytest.mark.system
def test_a_redis_that_rolls_back_catches_up_in_a_new_epoch(serving, data):
    with (
        serving() as (child, client),
        closing(Connection(url_if_running(data / "redis"))) as connection,
    ):
        client.send("pets", CROWD[:40], wait=True)
        connection.redis.save()
        client.send("pets", CROWD[40:], wait=True)
        epoch = client.status("pets")["epoch"]
        with client.subscribe("pets") as events:
            [redis] = [pid for pid, args in children_of(child).items() if "-server" in args]
            os.kill(redis, signal.SIGKILL)
            next_event(events, "reset")
            heard = {}
            while len(heard) < 16:
                state = next_event(events, "estimate").data
                heard |= {state["item"]: state} if state["epoch"] > epoch else {}
        assert_becomes_exact(client, CROWD)


@pytest.mark.system
def test_a_wipe_is_noticed_with_no_new_input_and_a_dead_worker_is_replaced(serving, data):
    with (
        serving() as (child, client),
        closing(Connection(url_if_running(data / "redis"))) as connection,
    ):
        client.send("pets", CROWD[:40], wait=True)
        connection.redis.flushall()
        assert_becomes_exact(client, CROWD[:40])
        [worker] = [pid for pid, args in children_of(child).items() if args.endswith(" worker")]
        os.kill(worker, signal.SIGKILL)
        client.send("pets", CROWD[40:])
        assert_becomes_exact(client, CROWD)


@pytest.mark.system
def test_a_ruined_snapshot_is_replayed_from_the_log(serving, tmp_path):
    folder = tmp_path / ("a folder too long for a socket " * 4)
    with serving(folder=folder) as (_, client):
        client.send("pets", CROWD, wait=True)
    (folder / "redis" / "dump.rdb").write_bytes(b"REDIS0009 torn")
    with serving(folder=folder) as (_, client):
        assert_becomes_exact(client, CROWD)


def pid_of(child, name):
    return next((pid for pid, args in children_of(child).items() if name in args), None)


@pytest.mark.system
def test_a_worker_or_a_redis_that_hangs_is_replaced(data, tmp_path):
    impatient = """
from livetally_stream.store.server import embedded as embedded_redis
from livetally_stream.cli import main
from livetally_stream.roles import supervised
supervised.SILENT_SECONDS["worker"], embedded_redis.SILENT_SECONDS = 3, 1
main()
"""
    port, log = free_port(), tmp_path / "serve.log"
    options = ["--data", str(data), "--port", str(port), "--resync-interval", "0.5"]
    with (
        running([sys.executable, "-c", impatient, "serve", *options], log) as child,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        eventually(lambda: client.create_project("pets", "categorical", classes=CLASSES), "the API")
        client.send("pets", CROWD[:40], wait=True)
        hung = [pid_of(child, name) for name in ("livetally_stream worker", "-server")]
        for pid in hung:
            os.kill(pid, signal.SIGSTOP)
        client.send("pets", CROWD[40:])
        eventually(lambda: not any(map(is_alive, hung)), "them to be killed", 30)
        assert_becomes_exact(client, CROWD)
    assert {*re.findall(r"(\w+) hangs", log.read_text())} == {"worker", "Redis"}


@pytest.mark.system
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_redis_that_cannot_save_still_stops_with_serve(serving, data, number):
    with serving() as (child, client):
        client.send("pets", CROWD, wait=True)
        (data / "redis" / "dump.rdb").mkdir()
        redis = pid_of(child, "-server")
        child.process.send_signal(number)
        try:
            eventually(lambda: not is_alive(redis) and not child.running, "both to exit", 30)
        finally:
            if is_alive(redis):
                os.kill(redis, signal.SIGKILL)
    assert not (data / "redis" / "saved-run").exists()


@pytest.mark.system
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process")
def test_a_log_with_no_room_is_unready_until_there_is_some(serving, data, tmp_path):
    with serving() as (child, client), httpx.Client(base_url=serving.url) as http:
        client.send("pets", CROWD[:40], wait=True)
        size = (data / "log.sqlite3-wal").stat().st_size
        unlimited = resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
        assert http.post("/v1/projects/pets/annotations", json=CROWD[40:]).status_code == 503
        eventually(lambda: http.get("/readyz").status_code == 503, "unreadiness", 20)
        assert 'livetally_up{server="log"} 0.0' in http.get("/metrics").text
        assert client.status("pets")["annotations"] == 40

        resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, unlimited)
        eventually(lambda: http.get("/readyz").is_success, "readiness, with no POST")
        client.send("pets", CROWD[40:])
        assert_becomes_exact(client, CROWD)
    assert "log cannot be used: the log" in (tmp_path / "serve.log").read_text()


@pytest.mark.parametrize("name", ["log.sqlite3", "log.sqlite3-wal"])
def test_a_log_that_is_deleted_in_use_takes_no_more_and_is_rescued(api, driver, tmp_path, name):
    config, path = driver.service.config, f"/v1/projects/{driver.create().name}/annotations"
    driver.append(CROWD)
    (config.data / name).unlink()
    eventually(lambda: api.get("/readyz").status_code == 503, "unreadiness", 20)
    refused = api.post(path, json=answer("late", "p", "cat"))
    [copy] = config.data.glob("rescued-*")
    assert (refused.status_code, str(copy) in refused.json()["detail"]) == (503, True)

    (tmp_path / "restored").mkdir()
    copy.rename(tmp_path / "restored" / "log.sqlite3")
    with connect(replace(config, data=tmp_path / "restored")) as service:
        restored = Driver(service).use(driver.name)
        restored.catch_up()
        assert restored.status()["annotations"] == len(CROWD)


def fails(*arguments, **variables):
    command = [*LIVETALLY, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_with_no_redis_it_names_the_command_that_installs_one(data, tmp_path):
    line = fails("serve", "--data", data, "--port", 0, PATH=str(tmp_path))
    assert re.search(r"install one with `.*install.*(redis|valkey)", line)


def test_what_cannot_be_reached_is_one_line(data):
    nowhere = f"127.0.0.1:{free_port()}"
    assert "there is no log" in fails("verify", "--data", data)
    assert "there is no Redis" in fails("rebuild", "--data", data, "--kafka", nowhere)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in fails("serve", "--data", data, "--port", taken.getsockname()[1])


@pytest.mark.system
def test_the_demo_beats_the_vote_on_loopback():
    command = [*LIVETALLY, "demo", "--port", "0", "--items", "600", "--seconds", "0", "--exit"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr.startswith("The dashboard is at http://127.0.0.1:")
    vote, weighted = map(float, re.findall(r"([\d.]+)%", result.stdout.splitlines()[-1]))
    assert weighted > vote + 3
