"""Fills a project through Kafka, and resyncs it only on request, measuring each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from benchmarks.speed.deployment import Deployment, deploy
from benchmarks.speed.installations import CHECKOUT
from benchmarks.speed.large_crowd import BLOCK, LargeCrowd
from benchmarks.speed.processes import CpuMeter, family, largest_peak, mebibytes
from benchmarks.speed.resync import NO_TIMER
from benchmarks.speed.topics import topic_of
from benchmarks.speed.trial import check
from scripts.local_dask import DaskCluster

PROJECT, WARM_UP = "labels", "warm-up"

_WARM_UP_LABELS = 10_000
_MOST_RELAY_LAG_BYTES = 256 * 2**20
_POLL_SECONDS, _PROGRESS_SECONDS = 0.2, 30


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: dict[str, float]  # seconds, summed over each kind of process
    peaks: dict[str, float]  # MiB, of the largest process of each kind since it started


@contextmanager
def deploy_two_workers() -> Iterator[Deployment]:
    """Start a deployment with no resync role, an empty PROJECT and a small one to warm up on."""
    with deploy(CHECKOUT) as deployment:
        for number, project in enumerate((PROJECT, WARM_UP), 1):
            deployment.create(project)
            deployment.start("worker", name=f"worker#{number}")
        deployment.wait_for_workers(2)
        fill(deployment, WARM_UP, LargeCrowd(_WARM_UP_LABELS))
        resync(deployment, WARM_UP, None)
        yield deployment


def fill(deployment: Deployment, project: str, crowd: LargeCrowd) -> Cost:
    """Send a crowd to an empty project, and measure until it is counted and published.

    The next block is sent once at most one is uncounted, so the workers have a backlog. It also
    waits for the relay, whose own backlog would otherwise grow in Redis.
    """
    meter, topic, sent = _Meter(deployment, None), topic_of(project), 0

    def has_room() -> bool:
        counted = deployment.client.status(project)["processed"]
        meter.show_progress(f"{counted:,} of {crowd.total:,} counted")
        if sent - counted > BLOCK:
            return False
        return deployment.metric("relay_lag_bytes").get(project, 0) <= _MOST_RELAY_LAG_BYTES

    for block in crowd.blocks():
        lists = block.lists()
        deployment.wait(has_room, "the workers to catch up", _POLL_SECONDS)
        for partition, messages in lists.items():
            deployment.kafka.send(topic, messages, partition)
        sent += len(block.labels.item)
    deployment.wait_until_counted(project, crowd.total, _POLL_SECONDS)
    deployment.wait_until_published(project)
    return meter.read()


def resync(
    deployment: Deployment, project: str, dask: DaskCluster | None
) -> tuple[Cost, dict[str, Any]]:
    """Run one resync in a new resync role, the driver, and return its cost and its summary.

    The cost runs from when the role has started and reached Dask until the project is exact and
    published. So it leaves out the imports, which would weigh on a small project.
    """
    before, log = deployment.client.status(project), deployment.folder / "driver.log"
    # The role would first rest for twice the cost of the project's last resync.
    deployment.redis.hdel(f"livetally:{{{project}}}:meta", "resync_cost")
    deployment.client.resync(project)
    log.unlink(missing_ok=True)
    clients = dask.count_clients() if dask else 0
    deployment.start(
        "resync", *NO_TIMER, *(["--dask", dask.address] if dask else []), name="driver"
    )
    deployment.wait(lambda: "is running" in log.read_text(), "the resync role", 0.01)
    if dask:
        deployment.wait(lambda: dask.count_clients() > clients, "it to reach Dask", 0.01)
    meter = _Meter(deployment, dask)

    def new_status() -> dict[str, Any] | None:
        meter.check_none_restarted()
        meter.show_progress(f"resyncing; last logged: {log.read_text().splitlines()[-1]}")
        status = deployment.client.status(project)
        return None if status["last_resync"] == before["last_resync"] else status

    status = deployment.wait(new_status, f"the resync of {project}", _POLL_SECONDS)
    deployment.wait_until_published(project)
    cost, summary = meter.read(), status["last_resync"]
    deployment.kill("driver")
    is_whole = summary["annotations"] == status["annotations"] == before["annotations"]
    check(status["exact"] and is_whole, f"after the resync the status is {status}")
    return cost, summary


def dask_pids(dask: DaskCluster | None) -> dict[str, int]:
    """Name Dask's processes, each as its kind and any `#number`."""
    if dask is None:
        return {}
    workers = {f"Dask worker#{at}": child.process.pid for at, child in enumerate(dask.workers)}
    return workers | {"Dask scheduler": dask.scheduler.process.pid}


def peaks_by_kind(pids: dict[str, int]) -> dict[str, float]:
    """Return the peak memory of the largest process of each kind, in MiB."""
    peaks: dict[str, float] = {}
    for name, pid in pids.items():
        peaks[_kind(name)] = max(peaks.get(_kind(name), 0), largest_peak(pid))
    return peaks


def _kind(name: str) -> str:
    return name.partition("#")[0]


class _Meter:
    """Measures a deployment's processes, and Dask's, from its creation on."""

    def __init__(self, deployment: Deployment, dask: DaskCluster | None) -> None:
        self._families = {name: set(family(pid)) for name, pid in dask_pids(dask).items()}
        self._pids = deployment.pids | dask_pids(dask)
        self._cpu = CpuMeter(self._pids)
        self._began = self._shown = time.monotonic()

    def read(self) -> Cost:
        seconds, cpu = time.monotonic() - self._began, dict[str, float]()
        for name, spent in self._cpu.read().items():
            cpu[_kind(name)] = cpu.get(_kind(name), 0) + spent
        return Cost(seconds, cpu, peaks_by_kind(self._pids))

    def check_none_restarted(self) -> None:
        """Fail if a nanny has replaced its worker, as it does at the memory limit."""
        for name, members in self._families.items():
            check(members <= set(family(self._pids[name])), f"{name} was restarted")

    def show_progress(self, text: str) -> None:
        if time.monotonic() - self._shown >= _PROGRESS_SECONDS:
            self._shown = time.monotonic()
            memory = ", ".join(f"{name} {mebibytes(it):,.0f}" for name, it in self._pids.items())
            click.echo(f"    {self._shown - self._began:.0f} s: {text}; MiB: {memory}", err=True)
