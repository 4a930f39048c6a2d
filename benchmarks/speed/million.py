"""Measures one project of a million labels, from its backlog to a worker's death."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count, islice
from statistics import median

import numpy as np
import uvloop

from benchmarks.speed.crowds import CLASSES, Labels
from benchmarks.speed.deployment import PATIENCE_SECONDS, Deployment, deploy
from benchmarks.speed.posting import Connections, encode_post
from benchmarks.speed.processes import mebibytes
from benchmarks.speed.resync import NO_TIMER
from benchmarks.speed.topics import PARTITIONS, Record, in_lists, topic_of
from benchmarks.speed.trial import Figure, Result, Trial, check

_PROJECT = "labels"
_POST_SECONDS, _RECORDS_A_POST = 0.025, 10
_RECORDS_A_PARTITION = 25
_ANNOTATORS_READ = 3


def million(trial: Trial) -> Iterator[Result]:
    """1M labels: a worker's memory, a resync under load, costly reads, a killed worker."""
    total = trial.size(10**6)
    crowd = Labels.of(total)
    later = _later_answers(len(crowd.truth))
    with deploy(trial.installation) as deployment:
        empty = deployment.redis_bytes()
        deployment.create(_PROJECT)
        deployment.start("worker")
        deployment.kafka.send(topic_of(_PROJECT), in_lists(crowd.records()))
        deployment.wait_until_counted(_PROJECT, total)
        deployment.wait_until_published(_PROJECT)
        peak = partial(mebibytes, deployment.pids["worker"], peak=True)
        yield Figure(f"A worker's peak memory under a backlog of {total:,}", peak(), "MiB")

        seconds, waits = uvloop.run(_resync_under_load(deployment, later))
        stored = total + len(waits) * _RECORDS_A_POST
        deployment.wait_until_counted(_PROJECT, stored)
        summary = deployment.client.status(_PROJECT)["last_resync"]
        check(summary["annotations"] >= total, f"the resync left some out: {summary}")
        yield Figure(f"A resync of {total:,} under light load", seconds, "s")
        yield Figure("… by its own account", summary["seconds"], "s")
        yield Figure("… the longest wait for a commit meanwhile", 1000 * max(waits[1:]), "ms")
        yield Figure("… the worker's peak memory by its end", peak(), "MiB")

        deployment.wait_until_published(_PROJECT)
        each = (deployment.redis_bytes() - empty) / stored
        yield Figure(f"Redis's bytes an annotation, with {total:,} stored", each)

        seconds = _time_reads(deployment, crowd, "ban-preview", "answers")
        yield Figure(f"A ban's preview, with {total:,} stored", seconds, "s")
        seconds = _time_reads(deployment, crowd, "work", "found")
        yield Figure(f"An annotator's page, with {total:,} stored", seconds, "s")

        seconds = _time_failover(deployment, later, stored)
        measure = f"A killed worker's partitions counted again, with {total:,} stored"
        yield Figure(measure, seconds, "s")


def _time_reads(deployment: Deployment, crowd: Labels, route: str, count_field: str) -> float:
    """Return a route's median seconds for a few annotators. It must find all their answers."""
    times = []
    for annotator in np.unique(crowd.annotator)[:_ANNOTATORS_READ]:
        began = time.perf_counter()
        found = deployment.get(_PROJECT, route, annotator=f"p{annotator}")[count_field]
        times.append(time.perf_counter() - began)
        given = np.count_nonzero(crowd.annotator == annotator)
        check(found == given, f"{route} found {found} of the {given} answers by p{annotator}")
    return median(times)


def _later_answers(items: int) -> Iterator[Record]:
    """Yield new answers, by new annotators, on stored items."""
    for number in count():
        turn, item = divmod(number, items)
        annotator = f"late-{turn}-{number % 100}"
        yield {"item": f"item-{item}", "annotator": annotator, "value": CLASSES[number % 3]}


async def _resync_under_load(
    deployment: Deployment, later: Iterator[Record]
) -> tuple[float, list[float]]:
    """Run the project's first resync under a light load. Returns its seconds, and each post's.

    The resync is timed from when its role has started until the status shows its summary. The
    first post precedes it.
    """
    waits: list[float] = []

    async def post() -> None:
        request = encode_post(_PROJECT, list(islice(later, _RECORDS_A_POST)), wait=True)
        began = time.perf_counter()
        await connections.post(request, 200)
        waits.append(time.perf_counter() - began)
        await asyncio.sleep(max(_POST_SECONDS - waits[-1], 0))

    def has_resynced() -> object:
        return deployment.client.status(_PROJECT)["last_resync"]

    def time_resync() -> float:
        deployment.start("resync", *NO_TIMER)
        log = deployment.folder / "resync.log"
        deployment.wait(lambda: "is running" in log.read_text(), "the resync role", 0.02)
        began = time.perf_counter()
        deployment.wait(has_resynced, "the resync", 0.2)
        return time.perf_counter() - began

    with closing(Connections(deployment.port)) as connections:
        await post()
        check(not has_resynced(), "a resync ran without the resync role")
        timing = asyncio.create_task(asyncio.to_thread(time_resync))
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not timing.done():
                await post()
        return await timing, waits


def _time_failover(deployment: Deployment, later: Iterator[Record], stored: int) -> float:
    """Kill the older of two workers, and time until new answers on every partition are counted."""

    def probe() -> None:
        nonlocal stored
        for partition in range(PARTITIONS):
            messages = in_lists(islice(later, _RECORDS_A_PARTITION))
            deployment.kafka.send(topic_of(_PROJECT), messages, partition)
            stored += _RECORDS_A_PARTITION
        deployment.wait_until_counted(_PROJECT, stored, every=0.05)

    deployment.start("worker", name="second-worker")
    deployment.wait_for_workers(2)
    probe()
    began = time.perf_counter()
    deployment.kill("worker")
    probe()
    return time.perf_counter() - began
