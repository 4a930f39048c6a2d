"""The processes under test: every role on Kafka, or `serve` on its own."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chaos.following import PARTITIONS
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.operations.children import Child
from scripts.local_kafka import broker, free_port
from scripts.local_service import redis_process, role

PROJECT = "game"

_SERVICE = ("--resync-interval", 10)


class Site(ABC):
    """Stands in for a supervisor: it starts again whatever has exited, and does nothing else."""

    kafka: str | None = None
    urls: list[str]
    options: list[object]  # where the data is

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._starters: dict[str, Callable[[], AbstractContextManager[Child]]] = {}
        self._running: dict[str, tuple[Child, ExitStack]] = {}
        self._log_starts: dict[str, int] = {}
        self.killed: set[int] = set()

    @property
    @abstractmethod
    def redis_url(self) -> str: ...

    @abstractmethod
    def pids(self, name: str) -> list[int]:
        """Of the processes in one role: api, worker, resync, redis or broker."""

    def start(self, name: str, starter: Callable[[], AbstractContextManager[Child]]) -> None:
        stack, self._starters[name] = ExitStack(), starter
        self._running[name] = stack.enter_context(starter()), stack

    def start_role(self, name: str, *arguments: object) -> None:
        log = self.folder / f"{name}.log"

        def start() -> AbstractContextManager[Child]:
            self._log_starts[name] = log.stat().st_size if log.exists() else 0
            return role(log, *arguments, *self.options)

        self.start(name, start)

    def have_roles_started(self) -> bool:
        """Whether every role is past its start, when it would exit if a server were down."""
        starts = {name: at for name, at in self._log_starts.items() if name in self._running}
        said = ((self.folder / f"{name}.log").read_bytes()[at:] for name, at in starts.items())
        return all(b"is running" in text or b"serving at" in text for text in said)

    def stop(self, name: str) -> int:
        child, stack = self._running.pop(name)
        stack.close()
        return child.process.returncode

    def supervise(self) -> None:
        for name, (child, _) in list(self._running.items()):
            if not child.running:
                status = self.stop(name)
                if child.process.pid not in self.killed:
                    raise AssertionError(f"{name} exited by itself, with status {status}")
                self.start(name, self._starters[name])

    def redis(self, *command: object) -> Any:
        with closing(Connection(self.redis_url)) as connection:
            return connection.redis.execute_command(*command)

    def close(self) -> None:
        for name in reversed(list(self._starters)):
            if name in self._running:
                self.stop(name)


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
            self.start_role(f"api-{number}", "api", "--port", port, "--partitions", PARTITIONS)
            self.start_role(f"worker-{number}", "worker")
            self.start_role(f"resync-{number}", "resync", *_SERVICE)

    @property
    def redis_url(self) -> str:
        return f"redis://127.0.0.1:{self._redis_port}"

    def names(self, name: str) -> list[str]:
        return sorted(it for it in self._running if it.startswith(name))

    def pids(self, name: str) -> list[int]:
        return [self._running[it][0].process.pid for it in self.names(name)]


class Embedded(Site):
    """`serve` supervises its own worker, resync and Redis."""

    def open(self) -> None:
        port = free_port()
        self.urls, self.options = [f"http://127.0.0.1:{port}"], ["--data", self.folder / "data"]
        self.start_role("serve", "serve", "--port", port, *_SERVICE)

    @property
    def redis_url(self) -> str:
        return (self.folder / "data" / "redis" / "lock").read_text()

    def pids(self, name: str) -> list[int]:
        serve = self._running["serve"][0].process.pid
        table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        rows = [line.split(None, 2) for line in table.splitlines()]
        mark = "-server" if name == "redis" else f"livetally_stream {name}"
        found = [int(pid) for pid, parent, line in rows if int(parent) == serve and mark in line]
        return [serve] if name == "api" else found
