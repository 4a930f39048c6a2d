"""A deployment with no single server, in which each process has a host of its own."""

import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from benchmarks.chaos.following import PARTITIONS
from benchmarks.chaos.sites import RESYNC_OPTIONS, Site
from livetally_stream import UnavailableError
from livetally_stream.store.server.embedded import find_server
from scripts.local_brokers import KafkaCluster
from scripts.local_network import Host, network
from scripts.local_service import eventually, running

PRIMARY = "main"  # the sentinels' name for it

_COPIES = (1, 2, 3)
_API_PORT, _REDIS_PORT, _SENTINEL_PORT, _DASK_PORT = 8000, 6379, 26379, 8786
_START_SECONDS = 300


class Replicated(Site):
    """Three brokers; a Redis with two replicas and three sentinels; Dask; and two of each role."""

    def __init__(self, folder: Path) -> None:
        self._stack = ExitStack()
        self.network = self._stack.enter_context(network())
        super().__init__(folder, self.network.here)
        self._hosts: dict[str, Host] = defaultdict(self.network.add_host)
        hosts = [self.host(f"broker-{number}") for number in _COPIES]
        self._brokers = KafkaCluster(folder, hosts)

    def open(self) -> None:
        for number in _COPIES:
            self.start(f"broker-{number}", partial(self._brokers.launched, number))
        self._start_redis()
        dask = self._start_dask()
        eventually(self.has_started, "the brokers", _START_SECONDS)
        eventually(self._can_fail_over, "the sentinels to find the replicas", _START_SECONDS)

        sentinels = ",".join(f"{it.address}:{_SENTINEL_PORT}" for it in self.hosts("sentinel"))
        self.kafka, self.urls = self._brokers.servers, []
        self.options = ["--kafka", self.kafka, "--redis", f"redis+sentinel://{sentinels}/{PRIMARY}"]
        for number in (1, 2):
            address = self.host(f"api-{number}").address
            self.urls.append(f"http://{address}:{_API_PORT}")
            options = ("--host", address, "--port", _API_PORT, "--partitions", PARTITIONS)
            self.start_role(f"api-{number}", "api", *options, *self._api_options)
            self.start_worker(f"worker-{number}")
            self.start_role(f"resync-{number}", "resync", *RESYNC_OPTIONS, "--dask", dask)

    def close(self) -> None:
        with self._stack:
            super().close()

    def host(self, name: str) -> Host:
        with self._lock:
            return self._hosts[name]

    def hosts(self, *parts: str) -> list[Host]:
        return [self.host(name) for part in parts for name in self.names(part)]

    def pids(self, part: str) -> list[int]:
        if part == "replica":
            primary = self._primary()
            return [pid for it in self.names("redis") if it != primary for pid in self.pids(it)]
        return super().pids(self._primary() if part == "redis" else part)

    def has_stand_in(self, part: str) -> bool:
        return True

    @property
    def primary_urls(self) -> list[str]:
        return [f"redis://{self.host(self._primary()).address}:{_REDIS_PORT}"]

    @property
    def sentinel_urls(self) -> list[str]:
        return [f"redis://{host.address}:{_SENTINEL_PORT}" for host in self.hosts("sentinel")]

    def _may_exit(self, name: str) -> bool:
        return name.startswith("dask-worker")  # they do when they lose their scheduler

    def _primary(self) -> str:
        """Return the name of the Redis that a sentinel calls the primary."""

        def ask() -> str | None:
            for url in self.sentinel_urls:
                with suppress(UnavailableError):
                    found, _ = self.redis(url, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", PRIMARY)
                    return str(found.decode())
            return None

        address = eventually(ask, "a sentinel")
        return next(it for it in self.names("redis") if self.host(it).address == address)

    def _can_fail_over(self) -> bool:
        counts = (self.redis(url, "INFO")["master0"] for url in self.sentinel_urls)
        return all((it["slaves"], it["sentinels"]) == (2, 3) for it in counts)

    def _start_redis(self) -> None:
        first = f"{self.host('redis-1').address} {_REDIS_PORT}"
        for number in _COPIES:
            lines = [f"port {_REDIS_PORT}", "appendonly yes", "repl-diskless-sync-delay 0"]
            lines += [f"replicaof {first}"] * (number > 1)
            # Or a limit that a fault had set when a sentinel rewrote the file would come back.
            self._start_server(f"redis-{number}", lines, "--maxmemory", "0")
        for number in _COPIES:
            lines = [f"port {_SENTINEL_PORT}", f"sentinel monitor {PRIMARY} {first} 2"]
            lines += [f"sentinel down-after-milliseconds {PRIMARY} 2000"]
            lines += [f"sentinel failover-timeout {PRIMARY} 5000"]
            self._start_server(f"sentinel-{number}", lines, "--sentinel")

    def _start_server(self, name: str, lines: list[str], *options: str) -> None:
        """Start a Redis or a sentinel. Its file is written once, since it records a failover."""
        host, folder = self.host(name), self.folder / name
        folder.mkdir()
        file = folder / "redis.conf"
        file.write_text("\n".join([f"bind {host.address}", "protected-mode no", *lines, ""]))
        command = [*host.prefix, find_server(), str(file), *options]
        self.start(name, partial(running, command, folder / "redis.log", folder))

    def _start_dask(self) -> str:
        """Start a scheduler and two workers, and return its address."""
        folder = self.folder / "dask"
        folder.mkdir()
        address = f"tcp://{self.host('dask-scheduler').address}:{_DASK_PORT}"
        worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", "."]
        commands = {
            "dask-scheduler": ["scheduler", "--port", str(_DASK_PORT)],
            "dask-worker-1": worker,
            "dask-worker-2": worker,
        }
        for name, arguments in commands.items():
            host = self.host(name)
            command = [*host.prefix, "env", f"DASK_TEMPORARY_DIRECTORY={folder}"]
            command += [sys.executable, "-m", "dask", *arguments]
            command += ["--host", host.address, "--no-dashboard"]
            self.start(name, partial(running, command, folder / f"{name}.log", folder))
        return address
