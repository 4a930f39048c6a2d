"""A real Redis Cluster on loopback."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis import Redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from livetally_stream.runtime.children import Child
from scripts.local_service import eventually, redis_process
from scripts.ports import free_port


@dataclass(frozen=True)
class Shard:
    port: int
    child: Child
    client: Redis


@dataclass(frozen=True)
class RedisCluster:
    shards: list[Shard]  # in the order of their slots
    password: str | None

    @property
    def url(self) -> str:
        login = f":{self.password}@" if self.password else ""
        return f"redis+cluster://{login}" + ",".join(f"127.0.0.1:{it.port}" for it in self.shards)


@contextmanager
def redis_cluster(
    folder: Path, shards: int = 3, settings: Sequence[str] = (), locked: bool = False
) -> Iterator[RedisCluster]:
    """Run a Cluster with no replicas. The settings are lines of each server's configuration.

    A Cluster that is `locked` has a random password, which is written in the folder.
    """
    password = secrets.token_hex(24) if locked else None
    settings = [*settings, f"requirepass {password}"] if locked else settings
    with ExitStack() as stack:
        started = []
        for number in range(1, shards + 1):
            port, lines = free_port(), [*cluster_settings(), *settings]
            child = stack.enter_context(redis_process(folder / f"shard-{number}", port, *lines))
            client = stack.enter_context(Redis("127.0.0.1", port, password=password, protocol=2))
            started.append(Shard(port, child, client))
        form_cluster([shard.client for shard in started])
        yield RedisCluster(started, password)


def cluster_settings() -> list[str]:
    """Return the configuration lines that let a server join a Cluster."""
    return ["cluster-enabled yes", f"cluster-port {free_port()}"]


def form_cluster(primaries: Sequence[Redis], spares: Sequence[Redis] = ()) -> None:
    """Join new servers into a Cluster, and split the slots evenly among the primaries."""
    for number, client in enumerate(primaries):
        first, end = (
            REDIS_CLUSTER_HASH_SLOTS * at // len(primaries) for at in (number, number + 1)
        )
        client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    members = [*primaries, *spares]
    for number, client in enumerate(members):
        port = client.get_connection_kwargs()["port"]
        bus = client.config_get("cluster-port")["cluster-port"]
        for other in members[:number]:
            other.execute_command("CLUSTER", "MEET", "127.0.0.1", port, bus)

    def is_ready(client: Redis) -> bool:
        return b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO")

    eventually(lambda: all(map(is_ready, members)), "the Redis Cluster to form")
