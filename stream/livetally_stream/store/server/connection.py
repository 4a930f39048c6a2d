"""A connection to Redis that raises livetally's errors."""

import hashlib
import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.resources import files
from typing import Any

from propcache.api import cached_property
from redis import exceptions

from livetally_stream.errors import RefusedError, StorageError, UnavailableError
from livetally_stream.store.server import topology
from livetally_stream.store.server.runs import ServerRuns

logger = logging.getLogger(__name__)

OLDEST_VERSION = 7

_KEYS_A_SCAN = 10_000

_SCRIPTS = {
    script.name.removesuffix(".lua"): script.read_bytes()
    for script in files("livetally_stream.store").joinpath("lua").iterdir()
    if script.name.endswith(".lua")
}
_DIGESTS = {name: hashlib.sha1(source).hexdigest() for name, source in _SCRIPTS.items()}

_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException)
_REFUSALS = (exceptions.AuthenticationError, exceptions.NoPermissionError)
_CLIENT_REPR = re.compile(r"<redis\.client\..*?host=([^,]+),port=(\d+).*?(?= - )")  # of a sentinel
# The clients of Sentinel and of a Cluster keep only the text of what they met, and so does TLS.
_REFUSAL_TEXT = re.compile(
    "AuthenticationError|Cluster mode is not enabled|DB index is out of range"
    "|CERTIFICATE_VERIFY_FAILED|CERTIFICATE_REQUIRED|WRONG_VERSION_NUMBER|UNKNOWN_CA"
)
_SERVERLESS_TEXT = "Lua scripts without any input keys are not supported"


@contextmanager
def translated() -> Iterator[None]:
    """Turn redis-py's errors into UnavailableError, or its subclass RefusedError."""
    try:
        yield
    except _ERRORS as error:
        if _SERVERLESS_TEXT in str(error):
            raise StorageError(
                "livetally does not work with ElastiCache Serverless; use a node-based "
                "ElastiCache cluster, with maxmemory-policy noeviction"
            ) from error
        is_refusal = any(isinstance(it, _REFUSALS) for it in (error, error.__cause__))
        sort = RefusedError if is_refusal or _REFUSAL_TEXT.search(str(error)) else UnavailableError
        cause = _CLIENT_REPR.sub(r"\1:\2", str(error).splitlines()[0])
        raise sort(f"Redis failed: {cause}") from error


def _unless_failed(replies: list[Any]) -> list[Any]:
    """Return the replies, or raise the first that is an error."""
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


class _Commands:
    """Forwards any command to the redis-py client, and translates its errors into livetally's."""

    def __init__(self, client: Callable[[], Any], guard: Callable[[], Any]) -> None:
        self._client, self._guard = client, guard

    def __getattr__(self, command: str) -> Any:
        return self._guard()(getattr(self._client(), command))


class Connection:
    """A client of one Redis server, a Sentinel's primary or a Cluster.

    It connects on first use, so it can be created while Redis is down.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self._runs = ServerRuns()
        self._run_ids: dict[tuple[str, str], str] = {}  # by server, and the id that was stored
        self._pinged = 0  # the shard that answered last
        self._met_replica = False  # since the last ping that succeeded
        self._is_checked = False
        self.failovers = 0  # how often it has left a primary that had become a replica
        self.redis: Any = _Commands(lambda: self._client, self._guarded)
        self.is_cluster = topology.names_cluster(url)

    @cached_property
    def _client(self) -> Any:
        with translated():  # a Cluster's client asks for the shards as it is made
            return topology.client_for(self.url, self.forget_run_ids)

    @cached_property
    def channel(self) -> str:
        """The pub/sub channel on which commits are announced.

        A server's databases share their channels, so the name includes the database's number.
        """
        return f"livetally:commits:{self._client.get_connection_kwargs().get('db', 0)}"

    @cached_property
    def can_span_slots(self) -> bool:
        """Whether one script may use keys of several hash slots.

        A Cluster refuses that, and so does a hosted service that hides one behind a single address.
        """
        if self.is_cluster:
            return False
        with translated():
            try:
                self._client.eval("return", 2, "livetally:{0}", "livetally:{1}")
            except exceptions.ClusterCrossSlotError:
                return False
        return True

    def __reduce__(self) -> tuple[Callable[[str], "Connection"], tuple[str]]:
        """Let a Dask worker that is sent this connection open its own."""
        return _shared_connection, (self.url,)

    def each(self, commands: Sequence[Sequence[Any]]) -> list[Any]:
        """Run several commands in one round trip."""
        with self._guarded():
            return _unless_failed(topology.pipelined(self._client, commands))

    def run(self, script: str, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        return self.run_each(script, [(keys, arguments)])[0]

    def run_each(
        self, script: str, calls: Sequence[tuple[Sequence[str], Sequence[Any]]]
    ) -> list[Any]:
        """Run a script once for each pair of keys and arguments, in one round trip."""
        commands = [("EVALSHA", _DIGESTS[script], len(keys), *keys, *rest) for keys, rest in calls]
        with self._guarded():
            replies = topology.pipelined(self._client, commands)
            for at, reply in enumerate(replies):
                if isinstance(reply, exceptions.NoScriptError):  # other shards may have run theirs
                    replies[at] = self._client.eval(_SCRIPTS[script], *commands[at][2:])
            return _unless_failed(replies)

    def fields(self, key: str, names: Collection[str]) -> list[bytes | None]:
        """Read these fields of a hash."""
        return list(self.redis.hmget(key, list(names))) if names else []

    def keys_matching(self, pattern: str) -> list[bytes]:
        """List the keys whose names match. It looks at every key, so it is for rare use."""
        with translated():
            return [key for it in self.servers() for key in it.scan_iter(pattern, _KEYS_A_SCAN)]

    def unlink_matching(self, *patterns: str) -> None:
        self.each([("UNLINK", key) for it in patterns for key in self.keys_matching(it)])

    def servers(self) -> list[Any]:
        """Return redis-py's client of each primary."""
        return topology.servers(self._client)

    def run_id(self, key: str = "", stored: str = "") -> str:
        """Return an id for the Redis server that holds `key`, which changes when it restarts.

        A failover changes the id too. Clients with different permissions may give the same server
        different ids. So `stored`, an id that was recorded earlier, is returned if the server has
        not restarted since. See runs.py.
        """
        with translated():
            name, server = topology.server_of(self._client, key)
            known = self._run_ids  # so that an answer from before a reconnection is not kept
            if (name, stored) not in known:
                known[name, stored] = self._runs.name(name, server, stored)
            return known[name, stored]

    def forget_run_ids(self) -> None:
        self._run_ids = {}

    def ping(self) -> None:
        """Raise unless Redis is reachable and accepts writes. Being out of memory is no failure.

        In a Cluster, one shard that accepts writes is enough.
        """
        clients = self.servers()
        with self._guarded():
            for tries_left in reversed(range(len(clients))):
                try:
                    clients[self._pinged % len(clients)].eval(_SCRIPTS["writable"], 0)
                    break
                except exceptions.RedisError:
                    self._pinged += 1
                    if not tries_left:
                        raise
            if self._met_replica:  # others may have reconnected just before the address moved
                self._met_replica = False
                self._reconnect()

    def check_server(self) -> None:
        """Raise StorageError if Redis's version, mode or eviction policy is unsuitable.

        After one success, later calls do nothing.
        """
        if self._is_checked:
            return
        with translated():
            for client in self.servers():
                self._check_one(client)
        self.ping()
        self._is_checked = True

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def _check_one(self, client: Any) -> None:
        version, mode = topology.version_and_mode(client)
        if int(version.split(".")[0]) < OLDEST_VERSION:
            raise StorageError(f"Redis is {version}; livetally needs {OLDEST_VERSION} or later")
        if mode == "cluster" and not self.is_cluster:
            raise StorageError("this Redis is in a Cluster; use redis+cluster://HOST:PORT,…")
        if mode == "sentinel":
            raise StorageError("this is a Sentinel; use redis+sentinel://HOST:PORT,…/NAME")
        if (policy := self._runs.info(client, "memory").get("maxmemory_policy")) is None:
            logger.info("Redis does not tell us its maxmemory-policy, which must be noeviction")
        elif policy != "noeviction":
            raise StorageError(
                f"Redis would evict livetally's data (maxmemory-policy {policy}); "
                "set it to noeviction"
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Translate redis-py's errors, and reconnect if the primary has become a replica."""
        with translated():
            try:
                yield
            except exceptions.ReadOnlyError:
                self._met_replica = True
                self._reconnect()
                raise

    def _reconnect(self) -> None:
        self.failovers += 1
        topology.reconnect(self._client)


@lru_cache(8)
def _shared_connection(url: str) -> Connection:
    return Connection(url)
