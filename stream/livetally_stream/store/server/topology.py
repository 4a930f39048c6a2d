"""Makes, from a URL, a client of one Redis server, of a Sentinel's primary or of a Cluster."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import hiredis
import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

from livetally_stream.errors import StorageError

_SEVERAL = re.compile(r"(rediss?)\+(cluster|sentinel)://(.*@)?([^/?@]+)(?:/([^/?]*))?(.*)")


class _Packer:
    """Encodes Redis commands with hiredis, in place of redis-py's slower packer.

    redis-py's check of each argument took a fifth of the time of counting a batch. A memoryview
    goes to the socket as it is, since hiredis would copy it three times.
    """

    @staticmethod
    def pack(command: str, *arguments: Any) -> list[bytes | memoryview]:
        parts: Any = (*command.split(), *arguments)
        types = [*map(type, parts)]
        if memoryview not in types:
            return [hiredis.pack_command(parts)]
        pieces: list[bytes | memoryview] = [b"*%d\r\n" % len(parts)]
        start = 0
        for _ in range(types.count(memoryview)):
            at = types.index(memoryview, start)
            pieces += (
                _without_count(parts[start:at]),
                b"$%d\r\n" % len(parts[at]),
                parts[at],
                b"\r\n",
            )
            start = at + 1
        return [*pieces, _without_count(parts[start:])]


def _without_count(parts: Any) -> bytes | memoryview:
    return memoryview(hiredis.pack_command(parts))[len(b"*%d\r\n" % len(parts)) :] if parts else b""


_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": 10,  # longer than any blocking read or script of ours
    "socket_connect_timeout": 2,
    "max_connections": 10_000,
}
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_SENTINEL_SECONDS = 1  # a sentinel that is slower is passed over


def client_for(url: str, on_connect: Callable[[], object]) -> Any:
    """Make a blocking redis-py client for a server's, a Sentinel's or a Cluster's URL.

    `on_connect` is called for each new connection, which is the only sign that Redis may have
    restarted.
    """

    def connected(connection: Any) -> None:
        connection.on_connect()
        on_connect()

    for name, path in parse_qsl(url.partition("?")[2]):
        if name in _FILES and not Path(path).is_file():
            raise StorageError(f"the {name} of --redis, {path}, is not a file")
    shared = _OPTIONS | {"redis_connect_func": connected}
    try:
        several = _SEVERAL.fullmatch(url)
        if several is None:
            client = redis.Redis.from_url(url, retry=_once_more(), command_packer=_Packer, **shared)
            client.connection_pool.make_connection()  # refuses an unknown parameter, with no I/O
            return client
        topology, addresses, name, options = _parts_of(several)
        options["redis_connect_func"] = connected
        if topology == "sentinel":
            return _primary(Sentinel, Retry, addresses, name, options)
        return RedisCluster(
            startup_nodes=[ClusterNode(*address) for address in addresses],
            require_full_coverage=False,  # keys on the other shards stay usable
            retry=_once_more(),
            connection_pool_class=partial(redis.ConnectionPool, command_packer=_Packer),
            **options,
        )
    except (ValueError, TypeError, KeyError):  # their messages may quote the password
        raise StorageError(
            "--redis needs a URL such as redis://HOST:6379, redis+cluster://HOST:PORT,… or "
            "redis+sentinel://HOST:PORT,…/NAME, with any password percent-encoded"
        ) from None


def async_client_for(url: str) -> Any:
    """Make a client for an event loop. It reaches no server until it is used."""
    retry = AsyncRetry(NoBackoff(), 1)
    if (several := _SEVERAL.fullmatch(url)) is None:
        return redis.asyncio.Redis.from_url(url, retry=retry, **_OPTIONS)
    topology, addresses, name, options = _parts_of(several)
    if topology == "sentinel":
        return _primary(redis.asyncio.Sentinel, AsyncRetry, addresses, name, options)
    known = signature(redis.asyncio.RedisCluster).parameters  # the blocking client drops the rest
    return redis.asyncio.RedisCluster(
        startup_nodes=[redis.asyncio.cluster.ClusterNode(*address) for address in addresses],
        require_full_coverage=False,
        retry=retry,
        **{option: value for option, value in options.items() if option in known},
    )


async def reconnect_async(client: Any) -> None:
    """Make an asyncio client drop its connections, so that it finds the present primary."""
    if not isinstance(client, redis.asyncio.RedisCluster):  # whose shards redirect it
        await client.connection_pool.update_active_connections_for_reconnect()
        await client.connection_pool.disconnect(inuse_connections=False)


async def close_async(client: Any) -> None:
    await client.aclose()
    if isinstance(
        pool := getattr(client, "connection_pool", None), redis.asyncio.SentinelConnectionPool
    ):
        await pool.sentinel_manager.aclose()


def names_cluster(url: str) -> bool:
    several = _SEVERAL.fullmatch(url)
    return several is not None and several[2] == "cluster"


def servers(client: Any) -> list[Any]:
    """Return a client for each primary."""
    if isinstance(client, RedisCluster):
        return [client.get_redis_connection(node) for node in client.get_primaries()]
    return [client]


def server_of(client: Any, key: str) -> tuple[str, Any]:
    """Return the name of the primary that holds a key, and a client for it."""
    if isinstance(client, RedisCluster):
        node: Any = client.get_node_from_key(key)
        return node.name, client.get_redis_connection(node)
    return "", client


def version_and_mode(server: Any) -> tuple[str, str]:
    """Return the server's version and mode, such as "cluster".

    Uses HELLO, which no ACL can forbid.
    """
    try:
        reply = server.execute_command("HELLO", 2)
    except redis.ResponseError as error:
        if "unknown command" not in str(error):
            raise
        return str(server.info("server")["redis_version"]), ""
    fields = dict(zip(reply[::2], reply[1::2], strict=True))
    return fields[b"version"].decode(), fields[b"mode"].decode()


def reconnect(client: Any) -> None:
    """Make a blocking client find Redis's present primaries, as is needed after a failover.

    A connection that is in use is closed only after its command has finished.
    """
    if isinstance(client, RedisCluster):
        client.nodes_manager.initialize()
    else:
        client.connection_pool.update_active_connections_for_reconnect()
        client.connection_pool.disconnect(inuse_connections=False)


def pipelined(client: Any, commands: Sequence[Sequence[Any]]) -> list[Any]:
    """Run commands in one round trip to each shard, and return their replies.

    A command that Redis refuses has the exception as its reply.
    """
    if len(commands) <= 1:
        try:
            return [client.execute_command(*command) for command in commands]
        except redis.ResponseError as error:
            return [error]
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return list(pipeline.execute(raise_on_error=False))  # or its message would quote the command


def _parts_of(several: re.Match[str]) -> tuple[str, list[tuple[str, int]], str, dict[str, Any]]:
    """Split a URL of several servers into its topology, addresses, primary's name and options."""
    scheme, topology, login, hosts, name, rest = several.groups("")
    nodes = [parse_url(f"{scheme}://{login}{host}{rest}") for host in hosts.split(",")]
    addresses = [(node.pop("host"), node.pop("port", 6379)) for node in nodes]
    options = _OPTIONS | nodes[0]
    options["ssl"] = options.pop("connection_class", None) is SSLConnection
    return topology, addresses, name, options


def _primary(
    sentinel_type: Any,
    retry_type: Any,
    addresses: list[tuple[str, int]],
    name: str,
    options: dict[str, Any],
) -> Any:
    """Make a client of a Sentinel's primary, from redis-py's blocking or asynchronous types."""
    if not name:
        raise ValueError
    for_sentinels = {key: value for key, value in options.items() if key.startswith("ssl")} | {
        "password": options.pop("sentinel_password", None),
        "protocol": 2,
        "socket_timeout": _SENTINEL_SECONDS,
        "socket_connect_timeout": _SENTINEL_SECONDS,
        "retry": retry_type(NoBackoff(), 0),
    }
    sentinels = sentinel_type(addresses, sentinel_kwargs=for_sentinels)
    return sentinels.master_for(name, retry=retry_type(NoBackoff(), 1), **options)


def _once_more() -> Retry:
    """Return a policy of one retry, which mends a stale connection. Our scripts can be repeated."""
    return Retry(NoBackoff(), 1)
