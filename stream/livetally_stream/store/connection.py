"""Connections to Redis that raise livetally's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from livetally_stream.errors import StorageError, UnavailableError

OLDEST_VERSION = 7

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": 30,  # longer than any blocking read or script of ours
    "socket_connect_timeout": 5,
    "max_connections": 10_000,  # every subscriber holds one
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.exceptions.NoScriptError:
        raise  # redis-py answers this by loading the script
    except redis.RedisError as error:
        raise UnavailableError(f"Redis failed: {error}") from error


class _Redis(redis.Redis):
    def execute_command(self, *args: Any, **options: Any) -> Any:
        with _translated():
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]


class _AsyncRedis(redis.asyncio.Redis):
    async def execute_command(self, *args: Any, **options: Any) -> Any:
        with _translated():
            return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]


class Connection:
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            # One retry mends a connection that went stale. Our scripts are safe to repeat.
            self.redis: Any = _Redis.from_url(url, retry=Retry(NoBackoff(), 1), **_OPTIONS)
        except ValueError as error:
            raise StorageError(f"--redis needs a URL such as redis://HOST:6379: {error}") from None
        self._scripts = {
            script.name.removesuffix(".lua"): self.redis.register_script(script.read_bytes())
            for script in files(__package__).iterdir()
            if script.name.endswith(".lua")
        }

    def run(self, script: str, keys: list[str], arguments: list[Any]) -> Any:
        return self._scripts[script](keys, arguments)

    def open_async(self) -> Any:
        return _AsyncRedis.from_url(self._url, **_OPTIONS)

    def ping(self) -> None:
        self.redis.ping()

    def run_id(self) -> str:
        """Changes each time the server starts."""
        return str(self.redis.info("server")["run_id"])

    def check_server(self) -> None:
        info = self.redis.info()
        version, policy = str(info["redis_version"]), info.get("maxmemory_policy", "noeviction")
        if int(version.split(".")[0]) < OLDEST_VERSION:
            raise StorageError(f"Redis is {version}; livetally needs {OLDEST_VERSION} or later")
        if policy != "noeviction":
            raise StorageError(
                f"Redis would evict livetally's data (maxmemory-policy {policy}); "
                "set it to noeviction"
            )

    def close(self) -> None:
        self.redis.close()
