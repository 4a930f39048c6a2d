"""The processes under test on loopback: two of each role with one broker, or `serve` alone."""

import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benchmarks.chaos.following import PARTITIONS
from benchmarks.chaos.receiver import Receiver
from livetally_stream import Client, UnavailableError
from livetally_stream.runtime.children import Child
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import translated
from scripts import local_kafka
from scripts.local_brokers import SMALL_BROKER
from scripts.local_network import LOOPBACK, Host
from scripts.local_redis import cluster_settings, form_cluster, is_cluster_ready
from scripts.local_service import eventually, redis_process, role
from scripts.ports import free_port

T = TypeVar("T")

PROJECT = "game"
KEYS = ProjectKeys.of(PROJECT)
TOKEN = "the-admin-token-of-a-chaos-run"
RESYNC_OPTIONS = ("--resync-interval", 5)

_START_SECONDS = 300
_REDIS_SECONDS = 2  # after which a fault takes a server to be stalled, and goes on without it


class Site(ABC):
    """Stands in for a supervisor: it starts again whatever has exited, and does nothing else.

    Its processes are named for their part and a number, as `worker-2`.
    """

    kafka: str | None = None
    urls: list[str]
    options: list[object]  # where the data is
    note_doubtful: Callable[[list[Any]], None]  # tells the load of a fault's own records

    def __init__(self, folder: Path, here: Host = LOOPBACK) -> None:
        """`here` is the harness's own host, where the webhook's receiver listens."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.receiver = folder, Receiver(here.address)
        self._webhook_options = ("--webhook-network", f"{here.address}/32")
        self._api_options = ("--admin-token", TOKEN, *self._webhook_options)
        self.killed: set[int] = set()
        self.has_failed = False  # then nothing is restarted, so no fault should wait for that
        self._lock = threading.RLock()  # faults strike from threads
        self._starters: dict[str, Callable[[], AbstractContextManager[Child]]] = {}
        self._running: dict[str, tuple[Child, ExitStack]] = {}
        self._log_starts: dict[str, int] = {}
        self._kept_down: set[int] = set()

    @abstractmethod
    def open(self) -> None: ...

    @property
    @abstractmethod
    def primary_urls(self) -> list[str]:
        """The URL of the Redis that takes writes now, or of each shard."""

    def host(self, name: str) -> Host:
        return LOOPBACK

    def names(self, part: str) -> list[str]:
        with self._lock:
            return sorted(it for it in self._running if it.startswith(part))

    def pids(self, part: str) -> list[int]:
        """List the processes of a part. For `redis`, those are the ones that take writes."""
        with self._lock:
            return [*map(self._pid, self.names(part))]

    def name_of(self, pid: int) -> str:
        """Return a process's name, or "" if the site did not start it."""
        with self._lock:
            return next((name for name in self._running if self._pid(name) == pid), "")

    def has_stand_in(self, part: str) -> bool:
        """Return whether the site can go on while a process of this part is dead."""
        return False

    def wait(self, condition: Callable[[], T | None], what: str) -> T:
        """Wait, in a fault, for something that the round's other faults may be keeping away."""

        def holds() -> T | None:
            if self.has_failed:
                raise InterruptedError(f"stopped while waiting for {what}")
            return condition()

        return eventually(holds, what, _START_SECONDS)

    def note(self, text: str) -> None:
        """Add a line to the record of faults, which lies beside the roles' logs."""
        with (self.folder / "faults.txt").open("a") as file:
            print(time.strftime("%X"), text, file=file)

    def client(self, replica: int, timeout: float = 30) -> Client:
        return Client(self.urls[replica], token=TOKEN, timeout=timeout)

    def redis(self, url: str, *command: object) -> Any:
        """Run a command on one server. Any failure is an UnavailableError."""
        with translated(), _connect(url) as server:
            return server.execute_command(*command)

    def read(self, *command: object) -> bytes:
        """Read a string from whichever primary has its key and answers."""
        for url in self.primary_urls:
            with suppress(UnavailableError):
                return bytes(self.redis(url, *command) or b"")
        return b""

    def start(self, name: str, starter: Callable[[], AbstractContextManager[Child]]) -> None:
        with self._lock:
            stack, self._starters[name] = ExitStack(), starter
            self._running[name] = stack.enter_context(starter()), stack
            self.killed.discard(self._pid(name))  # a long run uses process ids again

    def start_role(self, name: str, *arguments: object) -> None:
        log = self.folder / f"{name}.log"

        def start() -> AbstractContextManager[Child]:
            self._log_starts[name] = log.stat().st_size if log.exists() else 0
            return role(log, *arguments, *self.options, host=self.host(name))

        self.start(name, start)

    def start_worker(self, name: str) -> None:
        self.start_role(name, "worker", *self._webhook_options)

    def has_started(self) -> bool:
        """Whether every process is past its start."""
        with self._lock:
            return all(map(self._has_started, self._running))

    def is_past_start(self, pid: int) -> bool:
        with self._lock:
            return self._has_started(self.name_of(pid))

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
        """Stop the roles, and then the servers that they need."""
        for name in sorted(self._starters, key=self._log_starts.__contains__, reverse=True):
            if name in self._running:
                if name.startswith("broker"):  # the last would wait for a majority of controllers
                    self._running[name][0].process.kill()
                self.stop(name)
        self.receiver.close()

    def _pid(self, name: str) -> int:
        return self._running[name][0].process.pid

    def _has_started(self, name: str) -> bool:
        if name.startswith("broker"):
            return local_kafka.has_started(self.folder / name)
        if name not in self._log_starts:
            return True
        said = (self.folder / f"{name}.log").read_bytes()[self._log_starts[name] :]
        return b"is running" in said or b"serving at" in said

    def _may_exit(self, name: str) -> bool:
        return False


def _connect(url: str, timeout: float = _REDIS_SECONDS) -> Redis:
    timeouts = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
    return Redis.from_url(url, protocol=2, retry=Retry(NoBackoff(), 1), **timeouts)


class OnKafka(Site):
    """Two of each role, on one broker and one Redis."""

    _redis_ports: list[int]

    def open(self) -> None:
        self.kafka, controller = (f"127.0.0.1:{free_port()}" for _ in range(2))
        settings = local_kafka.node_settings(1, self.kafka, [controller]) | SMALL_BROKER
        folder, cluster = self.folder / "broker", local_kafka.new_cluster_id()
        self.start("broker", partial(local_kafka.launched, folder, settings, cluster, heap="384m"))
        self.options = ["--kafka", self.kafka, "--redis", self._start_redis()]
        eventually(self.has_started, "the broker", _START_SECONDS)
        self.urls = []
        for number in (1, 2):
            self.urls.append(f"http://127.0.0.1:{(port := free_port())}")
            options = ("--port", port, "--partitions", PARTITIONS, *self._api_options)
            self.start_role(f"api-{number}", "api", *options)
            self.start_worker(f"worker-{number}")
            self.start_role(f"resync-{number}", "resync", *RESYNC_OPTIONS)

    @property
    def primary_urls(self) -> list[str]:
        return [f"redis://127.0.0.1:{port}" for port in self._redis_ports]

    def has_stand_in(self, part: str) -> bool:
        return part not in ("broker", "redis")

    def _start_redis(self) -> str:
        """Start Redis, and return the URL that the roles get."""
        self._redis_ports = [free_port()]
        self._start_server("redis", self._redis_ports[0])
        return self.primary_urls[0]

    def _start_server(self, name: str, port: int, *lines: str) -> None:
        self.start(name, partial(redis_process, self.folder / name, port, "appendonly yes", *lines))


class OnCluster(OnKafka):
    """The same roles and broker, on a Redis Cluster of three shards with no replicas."""

    _shards: Sequence[Redis] = ()

    def healthy_shards(self) -> Sequence[Redis]:
        """Return a client for each shard, once each says that the Cluster is whole."""
        is_whole = translated()(lambda: all(map(is_cluster_ready, self._shards)))
        self.wait(is_whole, "the Cluster to be whole")
        return self._shards

    def close(self) -> None:
        for shard in self._shards:
            shard.close()
        super().close()

    def _start_redis(self) -> str:
        self._redis_ports = [free_port() for _ in range(3)]
        for number, port in enumerate(self._redis_ports, 1):
            # So short that a pause can have the other shards declare the Cluster down.
            lines = [*cluster_settings(), "cluster-node-timeout 3000"]
            self._start_server(f"redis-{number}", port, *lines)
        self._shards = [_connect(url, timeout=60) for url in self.primary_urls]
        form_cluster(self._shards)
        return "redis+cluster://" + ",".join(f"127.0.0.1:{port}" for port in self._redis_ports)


class Embedded(Site):
    """`serve` supervises its own worker, resync and Redis."""

    def open(self) -> None:
        port = free_port()
        self.urls, self.options = [f"http://127.0.0.1:{port}"], ["--data", self.folder / "data"]
        self.start_role("serve", "serve", "--port", port, *self._api_options, *RESYNC_OPTIONS)

    @property
    def primary_urls(self) -> list[str]:
        return [(self.folder / "data" / "redis" / "lock").read_text()]

    def pids(self, part: str) -> list[int]:
        [serve] = super().pids("serve")
        table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        rows = [line.split(None, 2) for line in table.splitlines()]
        mark = "-server" if part == "redis" else f"livetally_stream {part}"
        found = [int(pid) for pid, parent, line in rows if int(parent) == serve and mark in line]
        return [serve] if part == "api" else found
