"""A connection to Redis that raises livetally's errors."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

from redis import exceptions

from livetally_stream.adapters.redis import topology
from livetally_stream.errors import StorageError, UnavailableError

OLDEST_VERSION = 7

_SCRIPTS = {
    script.name.removesuffix(".lua"): script.read_bytes()
    for script in files(__package__).iterdir()
    if script.name.endswith(".lua")
}
_DIGESTS = {name: hashlib.sha1(source).hexdigest() for name, source in _SCRIPTS.items()}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exceptions.RedisError, exceptions.RedisClusterException) as error:
        raise UnavailableError(f"Redis failed: {str(error).splitlines()[0]}") from error


class _Commands:
    """Stands for the client, whichever sort it is."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, command: str) -> Any:
        return _translated()(getattr(self._client, command))


class Connection:
    def __init__(self, url: str) -> None:
        with _translated():
            self._client = topology.client_for(url)
        self.redis: Any = _Commands(self._client)

    def run(self, script: str, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        with _translated():
            try:
                return self._client.evalsha(_DIGESTS[script], len(keys), *keys, *arguments)
            except exceptions.NoScriptError:
                return self._client.eval(_SCRIPTS[script], len(keys), *keys, *arguments)

    def ping(self) -> None:
        """Unlike INFO, it fails while a snapshot loads. In a Cluster, any one shard will do."""
        *others, last = topology.servers(self._client)
        for client in others:
            with suppress(exceptions.RedisError):
                client.ping()
                return
        with _translated():
            last.ping()

    def run_id(self) -> str:
        """Changes each time the server starts."""
        return str(self.redis.info("server")["run_id"])

    def check_server(self) -> None:
        clients = topology.servers(self._client)
        with _translated():
            infos = [client.info() for client in clients]
        for info in infos:
            version = str(info["redis_version"])
            if int(version.split(".")[0]) < OLDEST_VERSION:
                raise StorageError(f"Redis is {version}; livetally needs {OLDEST_VERSION} or later")
            if info.get("cluster_enabled") and clients == [self._client]:
                raise StorageError("this Redis is in a Cluster; use redis+cluster://HOST:PORT,…")
            if "sentinel_masters" in info:
                raise StorageError("this is a Sentinel; use redis+sentinel://HOST:PORT,…/NAME")
            if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
                raise StorageError(
                    f"Redis would evict livetally's data (maxmemory-policy {policy}); "
                    "set it to noeviction"
                )

    def close(self) -> None:
        self._client.close()
