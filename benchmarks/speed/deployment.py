"""One installation's roles on a fresh broker and a fresh Redis, seen only from outside."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from redis import Redis

from benchmarks.speed.crowds import CLASSES, Labels
from benchmarks.speed.installations import Installation
from benchmarks.speed.processes import CpuMeter
from benchmarks.speed.topics import PARTITIONS, Kafka, in_lists, topic_of
from benchmarks.speed.trial import CheckError, check
from livetally_stream import Client
from scripts.local_kafka import broker
from scripts.local_service import eventually, redis_process, running
from scripts.ports import free_port

T = TypeVar("T")

PATIENCE_SECONDS = 3600
SERVICE = ("api", "worker", "resync", "redis")  # the processes whose CPU is the service's


@contextmanager
def deploy(installation: Installation, redis_url: str = "") -> Iterator["Deployment"]:
    """Start a broker, Redis and the API. A failure carries the ends of the roles' logs.

    With `redis_url`, the roles use that Redis instead.
    """
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        try:
            deployment = Deployment(installation, Path(folder), stack, redis_url)
            yield deployment
            deployment.check_running()
        except Exception as error:
            for log in sorted(Path(folder).glob("*.log")):
                error.add_note(f"--- {log.name}\n{log.read_text()[-2000:]}")
            raise


class Deployment:
    def __init__(
        self, installation: Installation, folder: Path, stack: ExitStack, redis_url: str
    ) -> None:
        self._installation, self.folder, self._stack = installation, folder, stack
        self._topics: set[str] = set()
        kafka_port, self.redis_port, self.port = free_port(), free_port(), free_port()
        self._redis_url = redis_url or f"redis://127.0.0.1:{self.redis_port}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {
            "redis": stack.enter_context(redis_process(folder / "redis", self.redis_port)).process,
            "broker": stack.enter_context(broker(folder / "kafka", kafka_port)).process,
        }
        stack.callback(self.processes["broker"].kill)  # its data is thrown away
        self.kafka = Kafka(f"127.0.0.1:{kafka_port}")
        self.redis = stack.enter_context(Redis("127.0.0.1", self.redis_port))
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = stack.enter_context(Client(self.url))
        self._http = stack.enter_context(httpx.Client(base_url=self.url, timeout=60))
        self.start("api", "--port", self.port, "--partitions", PARTITIONS)
        eventually(lambda: self._http.get("/readyz").is_success, "the API to be ready")

    def create(
        self,
        project: str,
        kind: str = "categorical",
        classes: Sequence[str] | None = CLASSES,
        for_labels: str = "dawid-skene",
        settle: dict[str, float] | None = None,
    ) -> str:
        """Create a project and return its name. Single labels get the method `for_labels`."""
        method = for_labels if kind in ("binary", "categorical") else None
        self.client.create_project(project, kind, method, classes=classes, settle=settle)
        self._topics.add(topic_of(project))
        return project

    def delete(self, project: str) -> None:
        self.client.delete_project(project)
        self._topics.remove(topic_of(project))

    def start(self, role: str, *options: object, name: str = "") -> None:
        """Start a role, without waiting for it."""
        servers = ["--kafka", self.kafka.address, "--redis", self._redis_url]
        command, name = self._installation.command(role, *servers, *options), name or role
        child = self._stack.enter_context(running(command, self.folder / f"{name}.log"))
        self.processes[name] = child.process
        self._stack.callback(child.process.kill)  # a clean stop would only take time

    def start_warm(self) -> None:
        """Start a worker and a resync, and take a small project through both."""
        project, total = self.create("warm-up"), 5000
        self.start("worker")
        self.start("resync")
        self.wait_for_workers(1)
        self.kafka.send(topic_of(project), in_lists(Labels.of(total, annotators=100).records()))
        self.wait_until_counted(project, total)
        self.make_exact(project)

    def kill(self, name: str) -> None:
        """End a process with SIGKILL."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    @property
    def pids(self) -> dict[str, int]:
        return {name: process.pid for name, process in self.processes.items()}

    def cpu_meter(self) -> CpuMeter:
        return CpuMeter(self.pids)

    def get(self, project: str, route: str, **query: str) -> Any:
        """Return the body of one of a project's routes."""
        path = f"/v1/projects/{project}/{route}"
        response = self._http.get(path, params=query, timeout=PATIENCE_SECONDS)
        return response.raise_for_status().json()

    def redis_bytes(self) -> int:
        return int(self.redis.info("memory")["used_memory"])

    def metric(self, name: str) -> dict[str, float]:
        """Return a metric's value for each project."""
        text = self._http.get("/metrics").raise_for_status().text
        found = re.findall(rf'^livetally_{name}{{project="(.+)"}} (\S+)$', text, re.MULTILINE)
        return {project: float(value) for project, value in found}

    def check_running(self) -> None:
        for name, process in self.processes.items():
            check(process.poll() is None, f"{name} exited with {process.returncode}")

    def wait(self, condition: Callable[[], T | None], what: str, every: float = 0.5) -> T:
        """Return a condition's first true result. Polling is slow, since it takes the cores."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self.check_running()
            if result := condition():
                return result
            time.sleep(every)
        raise CheckError(f"gave up after {PATIENCE_SECONDS} s of waiting for {what}")

    def wait_for_workers(self, workers: int) -> None:
        """Wait until this many workers each hold partitions, and together hold them all."""

        def are_assigned() -> bool:
            held = self.kafka.holdings(self._topics)
            is_whole = sum(held) == sum(len(self.kafka.partitions(it)) for it in self._topics)
            return len(held) == workers and all(held) and is_whole

        self.wait(are_assigned, "the workers to hold every partition", 0.25)

    def wait_until_counted(
        self, project: str, total: int, every: float = 0.5, others: int = 0
    ) -> None:
        """Wait until nothing lags, and check the counts of answers and of `others` records."""

        self.wait(lambda: not self.client.status(project)["lag"], f"{project} to be counted", every)
        status = self.client.status(project)
        counted = status["processed"] - others
        is_right = status["annotations"] == counted == total and not status["rejected"]
        check(is_right, f"{total:,} annotations were sent, but the status is {status}")

    def wait_until_published(self, project: str) -> None:
        """Wait until the project's events are all on its output topics."""
        self.wait(lambda: not self.metric("relay_lag_bytes")[project], "the output topics")

    def make_exact(self, project: str, every: float = 0.25) -> dict[str, Any]:
        """Ask for a resync, and return the status once it is exact."""

        def exact() -> dict[str, Any] | None:
            status = self.client.status(project)
            return status if status["exact"] else None

        self.client.resync(project)
        return self.wait(exact, f"{project} to be exact", every)
