"""A real Redis Cluster on loopback."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis import Redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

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
        bus = client.config_get("cluster-port")["cluster-port"]
        for other in members[:number]:
            other.execute_command("CLUSTER", "MEET", "127.0.0.1", _port(client), bus)

    eventually(lambda: all(map(is_cluster_ready, members)), "the Redis Cluster to form")


def is_cluster_ready(shard: Redis) -> bool:
    return b"cluster_state:ok" in shard.execute_command("CLUSTER", "INFO")


def shard_holding(shards: Sequence[Redis], key: str) -> Redis:
    """Return the shard that owns a key's slot."""
    slot, ranges = key_slot(key.encode()), shards[0].execute_command("CLUSTER", "SLOTS")
    [port] = [node[1] for first, last, node, *_ in ranges if first <= slot <= last]
    return next(shard for shard in shards if _port(shard) == port)


@contextmanager
def moving_slot(shards: Sequence[Redis], key: str) -> Iterator[None]:
    """Move a key's slot to another shard. Within the block, only that key has gone."""
    slot, source = key_slot(key.encode()), shard_holding(shards, key)
    target = shards[shards.index(source) - 1]
    ids = {it: it.execute_command("CLUSTER", "MYID") for it in (source, target)}

    def migrate(keys: Sequence[str]) -> None:
        source.migrate("127.0.0.1", _port(target), keys, 0, 30_000, replace=True)

    target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[source])
    source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[target])
    migrate([key])
    try:
        yield
    finally:
        while keys := source.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 100):
            migrate(keys)
        for shard in dict.fromkeys([target, source, *shards]):
            shard.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[target])


def _port(server: Redis) -> int:
    return int(server.get_connection_kwargs()["port"])
