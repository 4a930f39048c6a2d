"""What a request of ten annotations costs, and how soon subscribers hear of it."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np
import uvloop

from benchmarks.speed.bare_loop import bare_loop, items_key
from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import SERVICE, Deployment, deploy
from benchmarks.speed.installations import CHECKOUT
from benchmarks.speed.posting import Connections, encode_post
from benchmarks.speed.processes import CpuMeter
from benchmarks.speed.subscribers import Subscribers, marked_item
from benchmarks.speed.topics import Record
from benchmarks.speed.trial import CpuUse, Figure, Result, Trial, check

_RECORDS_A_POST = 10
_SECONDS, _WARM_UP_SECONDS = 15, 2
_LATE_SECONDS = 120  # how long after the last post a subscriber may still be served


class _Load(NamedTuple):
    """A steady flow of requests to a project of its own."""

    project: str
    method: str
    posts_a_second: int
    subscribers: int

    @property
    def warm_up_posts(self) -> int:
        return _WARM_UP_SECONDS * self.posts_a_second

    def records(self, trial: Trial) -> list[Record]:
        """Return the records to send. Each post starts with an item that no other has."""
        posts = self.warm_up_posts + round(trial.seconds(_SECONDS) * self.posts_a_second)
        records = list(Labels.of(posts * _RECORDS_A_POST).records())
        for number, record in enumerate(records[::_RECORDS_A_POST]):
            record["item"] = marked_item(number)
        return records


class _Measured(NamedTuple):
    """The posts that followed the warm-up."""

    posts: int
    waits: list[float]  # the seconds from when a post was due until a subscriber heard of it
    cpu: dict[str, float]  # each process's seconds


_CPU_LOADS = [_Load(f"cpu-{method}", method, 20, 1) for method in ("auto", "dawid-skene")]
_LATENCY_LOADS = [_Load(f"latency-{count}", "dawid-skene", 100, count) for count in (1, 500)]
_LOADS = _CPU_LOADS + _LATENCY_LOADS


def small_requests(trial: Trial) -> Iterator[Result]:
    """Requests of ten: their CPU, and the time to 1 and to 500 subscribers.

    The bare loop takes the same loads afterwards, with the checkout's engine.
    """
    with deploy(trial.installation) as deployment:
        for load in _LOADS:
            deployment.create(load.project, for_labels=load.method)
        deployment.start_warm()
        for load in _LOADS:
            records = load.records(trial)
            measured = _measure(load, records, deployment.port, deployment.pids)
            deployment.wait_until_counted(load.project, len(records))
            deployment.make_exact(load.project)  # or its timer would run a resync in the next load
            yield from _figures(load, measured, "")
        if trial.installation == CHECKOUT:
            yield from _floor(trial, deployment)


def _floor(trial: Trial, deployment: Deployment) -> Iterator[Result]:
    for role in ("api", "worker", "resync"):
        deployment.kill(role)
    with bare_loop(deployment, {load.project: load.method for load in _LOADS}) as loop:
        for load in _LOADS:
            records = load.records(trial)
            measured = _measure(load, records, loop.port, deployment.pids | loop.pids)
            stored = deployment.redis.hlen(items_key(load.project))
            check(stored == len({it["item"] for it in records}), "the bare loop left items out")
            yield from _figures(load, measured, "The bare loop: ")


def _figures(load: _Load, measured: _Measured, prefix: str) -> Iterator[Result]:
    rate = f"at {load.posts_a_second} a second"
    if load in _CPU_LOADS:
        measure = f"{prefix}CPU for a request of ten {rate}, with `{load.method}`"
        each = {name: 1000 * spent / measured.posts for name, spent in measured.cpu.items()}
        parts = {name: each[name] for name in SERVICE if name in each}
        yield Figure(measure, sum(parts.values()), "ms")
        yield from (Figure(f"{measure}: {name}", it, "ms") for name, it in parts.items())
        yield Figure(f"{measure}: the broker's, besides", each["broker"], "ms")
    else:
        audience = f"{load.subscribers} subscriber{'s' * (load.subscribers > 1)}"
        measure = f"{prefix}POST to {audience} {rate}"
        for share in (50, 99):
            wait = float(np.percentile(measured.waits, share))
            yield Figure(f"{measure}: p{share}", 1000 * wait, "ms")
        yield CpuUse(measured.cpu, measured.posts * _RECORDS_A_POST, measure)


def _measure(load: _Load, records: list[Record], port: int, pids: Mapping[str, int]) -> _Measured:
    requests = [
        encode_post(load.project, records[start : start + _RECORDS_A_POST])
        for start in range(0, len(records), _RECORDS_A_POST)
    ]
    audience = Subscribers(port, load.project, load.subscribers)
    return uvloop.run(_post_on_schedule(load, requests, port, audience, CpuMeter(pids)))


async def _post_on_schedule(
    load: _Load, requests: list[bytes], port: int, audience: Subscribers, meter: CpuMeter
) -> _Measured:
    """Send each request when it is due, without waiting for an earlier one's response."""
    began, timed = time.perf_counter() + 0.1, range(load.warm_up_posts, len(requests))
    due = [began + number / load.posts_a_second for number in range(len(requests))]
    patience = asyncio.timeout(len(requests) / load.posts_a_second + _LATE_SECONDS)
    with closing(Connections(port)) as connections:
        async with patience, asyncio.TaskGroup() as tasks:
            listening = tasks.create_task(audience.listen())
            for number, (request, at) in enumerate(zip(requests, due, strict=True)):
                while (early := at - time.perf_counter()) > 0:  # timers count whole milliseconds
                    await asyncio.sleep(max(early, 0.001))
                if number == timed.start:
                    meter.restart()
                tasks.create_task(connections.post(request, 202))
            arrivals = await audience.arrivals(len(requests))
            cpu = meter.read()
            listening.cancel()
    waits = [heard[number] - due[number] for heard in arrivals for number in timed]
    return _Measured(len(timed), waits, cpu)
