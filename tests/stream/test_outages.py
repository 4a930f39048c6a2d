"""Roles outlast a server that is away, demoted, paused or full, and say so meanwhile."""

import math
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
import redis

from livetally_stream import Client, UnavailableError
from livetally_stream.config import Config
from livetally_stream.errors import StorageError
from livetally_stream.limits import ANSWERS_AN_ITEM
from livetally_stream.log.base import NewMessage
from livetally_stream.log.kafka import admin, group_member
from livetally_stream.resync.schedule import is_due
from livetally_stream.roles.startup import run_role
from livetally_stream.service import connect
from livetally_stream.store.server.connection import translated
from livetally_stream.worker import run_worker
from scripts.local_kafka import broker
from scripts.local_redis import cluster_settings, form_cluster
from scripts.local_service import (
    LIVETALLY,
    eventually,
    http_role,
    redis_process,
    redis_server,
    role,
)
from scripts.ports import free_port
from tests.conftest import running_api
from tests.driver import Driver
from tests.reading.label_studio import annotation, result
from tests.records import answer

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("redis_installed")]

CAT = result("choices", choices=["cat"])
LARGE_CROWD = ANSWERS_AN_ITEM // 4  # so many answers on an item are checked against its limit


@contextmanager
def forwarding(port, target):
    """Passes each new connection to `target()`, as a DNS name or a load balancer does."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", target())) as server:
                threading.Thread(target=copy, args=(server, self.request), daemon=True).start()
                copy(self.request, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            proxy.shutdown()


def status_of(url, path="/readyz"):
    return httpx.get(url + path).status_code


def has_redis(url):
    return 'livetally_up{server="redis"} 1.0' in httpx.get(f"{url}/metrics", timeout=60).text


def test_a_failover_behind_one_address_is_reported_and_then_followed(tmp_path):
    address, old, new = (free_port() for _ in range(3))
    target, log = [old], tmp_path / "serve.log"
    options = ["--data", tmp_path / "data", "--redis", f"redis://127.0.0.1:{address}"]
    with (
        redis_process(tmp_path / "old", old, "repl-diskless-sync-delay 0"),
        redis_process(tmp_path / "new", new, f"replicaof 127.0.0.1 {old}"),
        redis.Redis("127.0.0.1", old) as demoted,
        forwarding(address, lambda: target[0]),
        http_role(log, "serve", *options, "--resync-interval", 0.2) as (_, url),
        Client(url) as client,
        ExitStack() as stack,
    ):
        client.create_project("pets", "categorical", classes=["cat", "dog"])
        stack.enter_context(client.subscribe("pets"))  # the API reads for it on another connection
        client.send("pets", answer("i", "p", "cat"), wait=True)
        eventually(lambda: client.status("pets")["exact"], "every role to have connected")
        epoch = client.status("pets")["epoch"]
        eventually(lambda: demoted.wait(1, 100), "replication")
        demoted.execute_command("FAILOVER")
        eventually(lambda: not has_redis(url), "the demotion to be noticed", 20)

        client.send("pets", answer("i", "q", "cat"))
        target[0] = new
        eventually(lambda: has_redis(url) and client.status("pets")["exact"], "recovery")
        assert client.item("pets", "i")["n"] == 2
        assert client.status("pets")["epoch"] > epoch
        eventually(lambda: len(demoted.client_list("normal")) == 1, "every connection to leave")
        eventually(lambda: not demoted.client_list("pubsub"), "the listeners to leave")
    assert "read only replica" in log.read_text()


@contextmanager
def waiting_roles(tmp_path, names, *where):
    """Starts roles that cannot connect. Gives each one's process and URL once it has said so."""
    with ExitStack() as stack:
        started = {}
        for name in names:
            port, flag = free_port(), "--port" if name in ("api", "serve") else "--probe-port"
            child = stack.enter_context(role(tmp_path / f"{name}.log", name, *where, flag, port))
            started[name] = child, f"http://127.0.0.1:{port}"
        for name, (child, url) in started.items():
            log = tmp_path / f"{name}.log"
            eventually(lambda log=log: log.read_text(), f"{name} to try")
            assert "retrying" in log.read_text()
            assert eventually(lambda url=url: status_of(url), "a probe") == 503
            assert (status_of(url, "/healthz"), child.running) == (200, True)
        yield started


def test_an_api_takes_annotations_before_redis_starts_while_other_roles_wait(tmp_path):
    port = free_port()
    where = ["--data", tmp_path / "data", "--redis", f"redis://127.0.0.1:{port}"]
    with waiting_roles(tmp_path, ["worker", "resync", "serve"], *where) as started:
        serve, url = started.pop("serve")
        refused = httpx.post(f"{url}/v1/projects/pets/annotations", json=[1] * 100_000)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert serve.stop() == 0
        with http_role(tmp_path / "api.log", "api", *where) as (_, url), Client(url) as client:
            client.create_project("pets", "categorical", classes=["cat", "dog"])
            assert client.send("pets", answer("i", "p", "cat"))["accepted"] == 1
            with redis_process(tmp_path, port):
                eventually(lambda: {status_of(it) for _, it in started.values()} == {200}, "roles")
                assert client.resync("pets", wait=True)["annotations"] == 1


def test_an_api_that_starts_before_a_cluster_checks_it_before_using_it(tmp_path):
    port = free_port()
    config = Config(tmp_path / "data", f"redis+cluster://127.0.0.1:{port}")
    with connect(config, needs_redis=False) as service, running_api(service) as http:
        assert http.put("/v1/projects/pets", json={"kind": "number"}).status_code == 201
        assert http.post("/v1/projects/pets/annotations", json=answer("i", "p", 1)).is_success
        eventually(lambda: not service.health.servers()["redis"], "the outage to be noticed")
        assert http.get("/readyz").is_success
        with (
            redis_process(tmp_path, port, *cluster_settings(), "maxmemory-policy allkeys-lru"),
            redis.Redis("127.0.0.1", port, protocol=2) as shard,
        ):
            form_cluster([shard])
            assert "would evict" in http.get("/v1/projects/pets/status").json()["detail"]
            assert shard.dbsize() == 0
            shard.config_set("maxmemory-policy", "noeviction")
            assert http.get("/v1/projects/pets/status").json()["lag"] == 1


def test_elasticache_serverless_is_named_and_not_waited_for():
    refusal = redis.ResponseError("Lua scripts without any input keys are not supported.")
    with pytest.raises(StorageError, match="ElastiCache Serverless"), translated():
        raise refusal  # as AWS's manual quotes it


def test_a_worker_that_starts_before_kafka_waits_for_it_unready(kafka, redis_url, tmp_path):
    port = free_port()
    where = ["--kafka", f"127.0.0.1:{port}", "--redis", redis_url]
    with (
        waiting_roles(tmp_path, ["worker"], *where) as started,
        forwarding(port, lambda: int(kafka.rpartition(":")[2])),
    ):
        child, url = started["worker"]
        eventually(lambda: status_of(url) == 200, "readiness")
        assert child.stop() == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own
def test_a_worker_starts_again_if_kafka_goes_away_before_faust_connects(
    kafka, redis_url, monkeypatch, caplog
):
    config, stop = Config(kafka=kafka, redis=redis_url), threading.Event()
    build, dead = group_member._Client.__init__, [f"127.0.0.1:{free_port()}"]

    def build_first_for_a_dead_broker(client, log):
        build(client, log)
        if dead:
            client._bootstrap_servers = dead.pop()

    monkeypatch.setattr(group_member._Client, "__init__", build_first_for_a_dead_broker)
    with connect(config) as service, ThreadPoolExecutor() as threads:
        driver = Driver(service).create()
        driver.append([answer("i", "p", "cat")])
        running = threads.submit(run_role, "worker", run_worker, config, stop, None)
        try:
            eventually(lambda: running.done() or driver.status()["annotations"], "counting")
        finally:
            stop.set()
        running.result()
        assert driver.status()["annotations"] == 1
    assert "the worker:" in caplog.text


def check_calls_give_up_on_stopping(log, topic):
    log.stopping = threading.Event()
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(log.ends, topic)
        sending = log._producer.append(topic, [NewMessage(0, b"[]")])
        log.stopping.set()
        assert isinstance(asking.exception(), UnavailableError)
        assert "Purged" in str(sending.exception())


@pytest.mark.usefixtures("kafka_installed")
def test_a_worker_stops_cleanly_while_kafka_is_down(tmp_path, monkeypatch):
    port, log = free_port(), tmp_path / "worker.log"
    with broker(tmp_path / "kafka", port) as server, redis_server(tmp_path) as redis_url:
        config = Config(kafka=f"127.0.0.1:{port}", redis=redis_url, partitions=1)
        with role(log, "worker", "--kafka", config.kafka, "--redis", redis_url) as worker:
            with connect(config) as service:
                driver = Driver(service).create()
                driver.append([answer("i", "p", "cat")])
                eventually(lambda: driver.status()["annotations"], "counting")
                server.process.kill()
                server.process.wait()
                monkeypatch.setattr(admin, "TIMEOUT", math.inf)
                check_calls_give_up_on_stopping(service.log, driver.topic)
            assert worker.stop() == 0
    assert "Traceback" not in log.read_text()


def test_a_command_that_runs_once_does_not_wait(cli, service):
    nowhere = f"127.0.0.1:{free_port()}"
    data = ["--data", service.config.data]
    for command in ("verify", "rebuild"):
        said = cli(command, *data, "--redis", f"redis://{nowhere}", status=1).stderr
        assert "Redis failed" in said
    assert f"Kafka at {nowhere}" in cli("token", "list", "--kafka", nowhere, status=1).stderr


def test_a_role_does_not_wait_for_a_log_that_is_no_database(redis_url, tmp_path):
    (tmp_path / "log.sqlite3").write_text("item,annotator,value\n" * 100)
    command = [*LIVETALLY, "worker", "--data", tmp_path, "--redis", redis_url]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (run.returncode, "not a database" in run.stderr) == (1, True)


@contextmanager
def api_on_own_redis(tmp_path):
    """Gives a Redis process, a driver with one counted answer, and a client of its project."""
    port = free_port()
    with (
        redis_process(tmp_path, port) as server,
        connect(Config(tmp_path / "data", f"redis://127.0.0.1:{port}")) as service,
        running_api(service) as http,
    ):
        driver = Driver(service).create()
        driver.append([answer("i", "p", "cat")])
        driver.catch_up()
        http.base_url = f"{http.base_url}/v1/projects/{driver.name}"
        yield server.process, driver, http


def test_intake_goes_on_while_reads_wait_for_a_paused_redis(tmp_path):
    event = {"action": "ANNOTATION_UPDATED", "annotation": annotation(1, 5, CAT, task=3)}
    with api_on_own_redis(tmp_path) as (server, driver, http), ThreadPoolExecutor(45) as threads:
        server.send_signal(signal.SIGSTOP)
        try:
            reads = [threads.submit(http.get, "items/i") for _ in range(45)]
            eventually(lambda: not driver.service.health.servers()["redis"], "the silence to show")
            assert http.get(http.base_url.join("/readyz")).is_success
            for path, body in (
                ("annotations", {"json": answer("i", "q", "cat")}),
                ("annotations", {"json": [answer("j", n, "cat") for n in range(LARGE_CROWD)]}),
                ("upload", {"content": "item,annotator,value\nk,p,cat\n"}),
                ("webhooks/label-studio", {"json": event}),
            ):
                assert http.post(path, **body).status_code == 202
            assert 'server="redis"} 0.0' in http.get(http.base_url.join("/metrics")).text
            with pytest.raises(UnavailableError, match="has not answered"):
                driver.open()
        finally:
            server.send_signal(signal.SIGCONT)
        assert 200 in {read.result().status_code for read in reads}  # so they had not timed out
        eventually(lambda: http.get("status").is_success, "Redis to be used again")
        driver.catch_up()
        assert driver.status()["annotations"] == LARGE_CROWD + 4


def test_a_full_redis_hands_out_items_and_takes_bans_and_settings(tmp_path):
    with api_on_own_redis(tmp_path) as (_, driver, http):
        redis = driver.service.connection.redis
        driver.resync()
        redis.config_set("maxmemory", 1)
        assert http.get("next", params={"annotator": "q"}).json()["items"][0]["item"] == "i"
        assert http.put("bans/p").status_code == 204
        assert is_due(driver.open().checkpoint, timer_expired=False)
        settings = {"kind": "categorical", "classes": ["cat", "dog", "fox"]}
        assert http.put(str(http.base_url).rstrip("/"), json=settings).status_code == 200
        assert http.get(http.base_url.join("/readyz")).status_code == 200
        redis.config_set("maxmemory", 0)
        assert (driver.resync()["annotations"], driver.verify()) == (0, [])


def test_what_the_log_has_taken_is_not_reported_as_failed_for_lack_of_redis(tmp_path):
    with api_on_own_redis(tmp_path) as (server, driver, http):
        server.kill()
        assert http.put("bans/p").status_code == 204
        assert driver.service.projects.get(driver.name).bans == {"p"}
        unreadable = f'livetally_readable{{project="{driver.name}"}} 0.0'
        assert unreadable in http.get(http.base_url.join("/metrics")).text
        assert "is deleted, but" in http.delete(str(http.base_url).rstrip("/")).json()["detail"]


@pytest.mark.parametrize("waits", [1, 10])
def test_a_webhook_outlasts_a_slow_log_however_long_its_sender_waits(api, driver, waits):
    path = f"/v1/projects/{driver.create().name}/webhooks/label-studio"
    event = {"action": "ANNOTATION_CREATED", "annotation": annotation(1, 5, CAT, task=3)}
    with ThreadPoolExecutor() as threads:
        with driver.service.log._lock:
            posting = threads.submit(api.post, path, json=event, timeout=waits)
            wait([posting], timeout=2 if waits == 10 else None)
        if waits == 10:
            assert posting.result().status_code == 202
        else:
            assert isinstance(posting.exception(), httpx.ReadTimeout)
    eventually(lambda: driver.catch_up() or driver.items(), "the event to count")


def test_dasks_own_reports_of_an_outage_stay_out_of_the_log():
    program = """
import logging
from livetally_stream.config import Config
from livetally_stream.runtime.logging_setup import start_logging
start_logging(Config(), "resync")
import distributed
logging.getLogger("distributed.client").error("theirs")
logging.getLogger("livetally_stream").error("ours")
"""
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert [line.split()[-1] for line in log.splitlines()] == ["ours"]
