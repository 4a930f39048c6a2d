"""The script that runs Redis for Compose and Kubernetes, on loopback addresses."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from redis import AuthenticationError, Redis, RedisCluster

from livetally_stream import Client
from livetally_stream.store.server.embedded import find_server
from scripts.local_service import eventually, http_role, running, wait_for_log
from scripts.ports import free_port
from tests.records import answer

pytestmark = pytest.mark.system

SCRIPT = Path(__file__).parent.parent / "deploy" / "kubernetes" / "redis-cluster" / "start-redis.sh"
PASSWORD = "correct-horse"


@pytest.fixture(autouse=True)
def valkey_on_path(redis_installed, tmp_path, monkeypatch):
    server = Path(find_server())  # which may be Redis
    (tmp_path / "valkey-server").symlink_to(server)
    (tmp_path / "valkey-cli").symlink_to(server.with_name(server.name.replace("server", "cli")))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


@contextmanager
def started(data, host, port, **variables):
    data.mkdir(exist_ok=True)
    log = data / "log"
    log.unlink(missing_ok=True)
    variables = {"SERVER_PORT": port, "REDISCLI_AUTH": PASSWORD, "MEMORY_MIB": 100} | variables
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), "sh", str(SCRIPT)]
    with running([*command, "--bind", host, "--bind-source-addr", host], log, cwd=data) as child:
        wait_for_log(child, log, "Ready to accept", "Redis")
        with Redis(host, port, password=PASSWORD, protocol=2) as client:
            yield client


def port_with_a_bus():
    """A free port, whose Cluster bus, 10,000 higher, is free too."""
    for port in range(16_000, 17_000):
        if (free_port(port), free_port(port + 10_000)) == (port, port + 10_000):
            return port
    raise AssertionError("no port is free")


@contextmanager
def shards(folder, hosts, port):
    with ExitStack() as stack:
        clients = [
            stack.enter_context(
                started(folder / f"shard-{at}", host, port, SHARDS=" ".join(hosts), OWN_HOST=host)
            )
            for at, host in enumerate(hosts)
        ]

        def is_whole(client):
            names = client.execute_command("CLUSTER", "NODES").decode()
            is_ok = b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO")
            return is_ok and all(f"{it}:{port}@{port + 10_000},{it}" in names for it in hosts)

        eventually(lambda: all(map(is_whole, clients)), "the Cluster to form")
        yield stack.enter_context(RedisCluster(hosts[0], port, password=PASSWORD, protocol=2))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs several loopback addresses")
def test_the_shards_form_a_cluster_and_again_at_other_addresses(tmp_path):
    port, keys = port_with_a_bus(), [f"key-{number}".encode() for number in range(30)]
    with shards(tmp_path, ["127.0.0.11", "127.0.0.12", "127.0.0.13"], port) as cluster:
        assert len(cluster.get_primaries()) == 3
        for key in keys:
            cluster.set(key, key)
    with shards(tmp_path, ["127.0.0.21", "127.0.0.22", "127.0.0.23"], port) as cluster:
        assert [cluster.get(key) for key in keys] == keys


def test_counting_waits_within_the_limit_and_resumes_under_a_higher_one(tmp_path):
    port, log, mib = free_port(), tmp_path / "serve.log", 20
    options = ["--data", tmp_path / "data", "--redis", f"redis://:{PASSWORD}@127.0.0.1:{port}"]
    records = [answer(f"{number:0500}", "p", "cat") for number in range(8000)]
    with ExitStack() as small, ExitStack() as stack:
        redis = small.enter_context(started(tmp_path / "redis", "127.0.0.1", port, MEMORY_MIB=mib))
        with Redis("127.0.0.1", port, protocol=2) as stranger, pytest.raises(AuthenticationError):
            stranger.eval("return 1", 0)
        _, url = stack.enter_context(http_role(log, "serve", *options))
        client = stack.enter_context(Client(url))
        client.create_project("pets", "categorical", classes=["cat", "dog"])
        assert client.send("pets", records)["accepted"] == len(records)
        eventually(lambda: "maxmemory" in log.read_text(), "Redis to be full")
        status = client.status("pets")
        assert (status["annotations"] < len(records), status["lag"] > 0) == (True, True)
        assert redis.info("memory")["maxmemory"] * 2 < mib * 2**20
        small.close()
        with started(tmp_path / "redis", "127.0.0.1", port, MEMORY_MIB=1000):
            eventually(lambda: client.status("pets")["exact"], "counting to resume")
            assert client.status("pets")["annotations"] == len(records)
            stack.close()
