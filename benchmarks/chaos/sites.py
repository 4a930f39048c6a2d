"""The processes under test: every role on one broker and one Redis, or `serve` on its own."""

import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chaos.following import PARTITIONS
from livetally_stream import Client
from livetally_stream.runtime.children import Child
from livetally_stream.store.server.connection import Connection
from scripts.local_kafka import broker
from scripts.local_network import LOOPBACK, Host
from scripts.local_service import redis_process, role
from scripts.ports import free_port

PROJECT = "game"
TOKEN = "the-admin-token-of-a-chaos-run"
API_OPTIONS = ("--admin-token", TOKEN)
RESYNC_OPTIONS = ("--resync-interval", 10)


class Site(ABC):
    """Stands in for a supervisor: it starts again whatever has exited, and does nothing else.

    Its processes are named for their part and a number, as `worker-2`.
    """

    kafka: str | None = None
    urls: list[str]
    options: list[object]  # where the data is

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.killed: set[int] = set()
        self._lock = threading.RLock()  # faults strike from threads
        self._starters: dict[str, Callable[[], AbstractContextManager[Child]]] = {}
        self._running: dict[str, tuple[Child, ExitStack]] = {}
        self._log_starts: dict[str, int] = {}
        self._kept_down: set[int] = set()

    @abstractmethod
    def open(self) -> None: ...

    @property
    @abstractmethod
    def redis_url(self) -> str:
        """The URL of the server that takes writes now."""

    def host(self, name: str) -> Host:
        return LOOPBACK

    def names(self, part: str) -> list[str]:
        with self._lock:
            return sorted(it for it in self._running if it.startswith(part))

    def pids(self, part: str) -> list[int]:
        """List the processes of a part. For `redis`, that is the one that takes writes."""
        with self._lock:
            return [self._running[it][0].process.pid for it in self.names(part)]

    def client(self, replica: int, timeout: float = 30) -> Client:
        return Client(self.urls[replica], token=TOKEN, timeout=timeout)

    def redis(self, *command: object, url: str = "") -> Any:
        with closing(Connection(url or self.redis_url)) as connection:
            return connection.redis.execute_command(*command)

    def start(self, name: str, starter: Callable[[], AbstractContextManager[Child]]) -> None:
        with self._lock:
            stack, self._starters[name] = ExitStack(), starter
            self._running[name] = stack.enter_context(starter()), stack

    def start_role(self, name: str, *arguments: object) -> None:
        log = self.folder / f"{name}.log"

        def start() -> AbstractContextManager[Child]:
            self._log_starts[name] = log.stat().st_size if log.exists() else 0
            return role(log, *arguments, *self.options, host=self.host(name))

        self.start(name, start)

    def has_started(self) -> bool:
        """Whether every process is past its start."""
        with self._lock:
            starts = {name: at for name, at in self._log_starts.items() if name in self._running}
        said = ((self.folder / f"{name}.log").read_bytes()[at:] for name, at in starts.items())
        return all(b"is running" in text or b"serving at" in text for text in said)

    def stop(self, name: str) -> int:
        with self._lock:
            child, stack = self._running.pop(name)
        stack.close()
        return child.process.returncode

    @contextmanager
    def kept_down(self, pids: list[int]) -> Iterator[None]:
        """Leave these processes dead until the block ends."""
        self._kept_down.update(pids)
        try:
            yield
        finally:
            self._kept_down.difference_update(pids)

    def supervise(self) -> None:
        with self._lock:
            for name, (child, _) in list(self._running.items()):
                if not child.running and child.process.pid not in self._kept_down:
                    status = self.stop(name)
                    if child.process.pid not in self.killed and not self._may_exit(name):
                        raise AssertionError(f"{name} exited by itself, with status {status}")
                    self.start(name, self._starters[name])

    def close(self) -> None:
        for name in reversed(list(self._starters)):
            if name in self._running:
                self.stop(name)

    def _may_exit(self, name: str) -> bool:
        return False


class OnKafka(Site):
    def open(self) -> None:
        kafka_port, self._redis_port, *api_ports = (free_port() for _ in range(4))
        self.kafka = f"127.0.0.1:{kafka_port}"
        self.urls = [f"http://127.0.0.1:{port}" for port in api_ports]
        self.options = ["--kafka", self.kafka, "--redis", self.redis_url]
        self.start("broker", partial(broker, self.folder / "kafka", kafka_port))
        redis = partial(redis_process, self.folder / "redis", self._redis_port, "appendonly yes")
        self.start("redis", redis)
        for number, port in enumerate(api_ports, 1):
            options = ("--port", port, "--partitions", PARTITIONS, *API_OPTIONS)
            self.start_role(f"api-{number}", "api", *options)
            self.start_role(f"worker-{number}", "worker")
            self.start_role(f"resync-{number}", "resync", *RESYNC_OPTIONS)

    @property
    def redis_url(self) -> str:
        return f"redis://127.0.0.1:{self._redis_port}"


class Embedded(Site):
    """`serve` supervises its own worker, resync and Redis."""

    def open(self) -> None:
        port = free_port()
        self.urls, self.options = [f"http://127.0.0.1:{port}"], ["--data", self.folder / "data"]
        self.start_role("serve", "serve", "--port", port, *API_OPTIONS, *RESYNC_OPTIONS)

    @property
    def redis_url(self) -> str:
        return (self.folder / "data" / "redis" / "lock").read_text()

    def pids(self, part: str) -> list[int]:
        [serve] = super().pids("serve")
        table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        rows = [line.split(None, 2) for line in table.splitlines()]
        mark = "-server" if part == "redis" else f"livetally_stream {part}"
        found = [int(pid) for pid, parent, line in rows if int(parent) == serve and mark in line]
        return [serve] if part == "api" else found
