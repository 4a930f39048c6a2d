"""Sustained intake, from Kafka through Faust and Redis to the estimates topic."""

import random
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import median

from msgspec.msgpack import encode
from msgspec.structs import replace

from benchmarks.speed.batch import Row, of_a_million
from benchmarks.speed.crowds import Labels
from benchmarks.speed.rig import PATIENCE, Rig, packed
from livetally_stream.adapters.log import topic_of
from livetally_stream.adapters.redis.project import ProjectStore
from scripts.local_service import eventually

_MORE = 200_000


def million(rig: Rig) -> Iterator[Row]:
    """One project's life: filling it, its memory, a fresh estimate, and intake under a resync."""
    crowd, empty = Labels.of(10**6), rig.redis_info()
    with rig.project(classes=crowd.classes) as name, rig.workers(name, variant="one-at-a-time"):
        slow = rig.rate(name, packed(crowd.records(0, 2000), singly=True))
    with rig.project(classes=crowd.classes) as name, rig.workers(name):
        rate = rig.rate(name, packed(crowd.records()))
        busy = sum(rig.redis_info()[it] - empty[it] for it in ("used_cpu_user", "used_cpu_sys"))
        yield "intake of 1M; with a commit for each", f"{rate:,.0f} a second; {slow:,.0f}"
        yield "intake: times faster", f"{rate / slow:.0f}"
        yield "the rate that would fill Redis's one core", f"{10**6 / busy:,.0f} a second"

        with rig.resync_role():
            eventually(lambda: rig.client.status(name)["exact"], "the resync", PATIENCE)
        rig.drain(name)
        yield "resync of 1M", f"{rig.client.status(name)['last_resync']['seconds']:.1f} s"
        used = rig.redis_info()["used_memory"] - empty["used_memory"]
        yield "Redis's memory", f"{used / 10**6:.0f} bytes an annotation"

        fresh, rerun = _fresh_estimate(rig, name), of_a_million(rival=True).seconds
        yield (
            "a fresh estimate with 1M stored; times sooner",
            f"{fresh * 1000:.1f} ms; {rerun / fresh:.0f}",
        )

        alone = rig.rate(name, packed(_later(crowd, "a", _MORE // 2)))
        with rig.resync_role():
            beside, pause = _rate_under_resync(rig, name, crowd)
        yield "intake with a resync; without", f"{beside:,.0f} a second; {alone:,.0f}"
        yield "that share; the longest gap between commits", f"{beside / alone:.0%}; {pause:.1f} s"


def _later(crowd: Labels, prefix: str, count: int = _MORE) -> Iterator[dict[str, str]]:
    """Answers by as many other annotators, on the same items."""
    return (it | {"annotator": prefix + it["annotator"]} for it in crowd.records(0, count))


def _fresh_estimate(rig: Rig, name: str) -> float:
    times = []
    for number in range(200):
        began = time.perf_counter()
        receipt = rig.client.send(
            name, {"item": f"item-{number}", "annotator": "new", "value": "c0"}, wait=True
        )
        times.append(time.perf_counter() - began)
        assert receipt["items"][0]["n"] == 6
    return median(times)


def _rate_under_resync(rig: Rig, name: str, crowd: Labels) -> tuple[float, float]:
    """From the start of a resync, for as long as both it and a backlog last."""
    bodies, store = packed(_later(crowd, "b", 2 * _MORE)), rig.service.store(name)
    rig.client.resync(name)
    eventually(store.is_resyncing, "the resync to start", PATIENCE)
    rig.produce(name, bodies)
    first = rig.meta(name)
    last, moves = first, [time.perf_counter()]
    while (
        last.resyncs == first.resyncs
        and last.counts["processed"] < first.counts["processed"] + 1.9 * _MORE
    ):
        time.sleep(0.02)
        if (now := rig.meta(name)).counts["processed"] > last.counts["processed"]:
            moves.append(time.perf_counter())
        last = now
    counted = last.counts["processed"] - first.counts["processed"]
    return counted / (time.perf_counter() - moves[0]), max(b - a for a, b in pairwise(moves))


def singles(rig: Rig) -> Iterator[Row]:
    crowd = Labels.of(_MORE)
    with rig.project(classes=crowd.classes) as name:
        with rig.workers(name):
            ours = rig.rate(name, packed(crowd.records(), singly=True))
        idle = [sys.executable, "-m", "benchmarks.speed.baselines", "idle", rig.kafka]
        theirs = float(subprocess.check_output([*idle, topic_of(name), str(_MORE)]))
    yield "one to a message; an idle Faust agent", f"{ours:,.0f} a second; {theirs:,.0f}"
    yield "that share", f"{ours / theirs:.0%}"


def second_worker(rig: Rig) -> Iterator[Row]:
    crowd = Labels.of(2 * _MORE)
    for number in (1, 2):
        with rig.project(classes=crowd.classes) as name, rig.workers(name, number):
            yield (
                f"intake of 400,000 with workers: {number}",
                f"{rig.rate(name, packed(crowd.records())):,.0f} a second",
            )


def growth(rig: Rig) -> Iterator[Row]:
    """Redis is filled with copies of counted items, since counting 10M takes too long."""
    crowd, rates = Labels.of(_MORE), []
    with rig.project(classes=crowd.classes) as name, rig.workers(name):
        rig.rate(name, packed(crowd.records()))
        store, copies = rig.service.store(name), 1
        originals = [
            # In no generation, so that they contribute nothing that the statistics would lack.
            {name: encode(replace(item, generation=0)) for name, item in store.stored_items(names)}
            for names in store.item_ids()
        ]
        for stored in (10**6, 10**7):
            for copy in range(copies, copies := stored // _MORE):
                for records in originals:
                    _store_copies(store, records, f"-{copy}")
            later = _later(crowd, f"{stored}-", _MORE // 2)
            spread = (
                it | {"item": f"{it['item']}-{1 + at % (copies - 1)}"}
                for at, it in enumerate(later)
            )
            rates.append(rig.rate(name, packed(spread)))
    yield "intake with 1M stored; with 10M", f"{rates[0]:,.0f} a second; {rates[1]:,.0f}"
    yield "live: cost an annotation, 10M over 1M", f"{rates[0] / rates[1]:.2f}"


def _store_copies(store: ProjectStore, records: Mapping[str, bytes], suffix: str) -> None:
    redis, keys = store.connection.redis, store.keys
    copies = {name + suffix: record for name, record in records.items()}
    redis.hset(keys.items, mapping=copies)
    redis.zadd(keys.item_ids, dict.fromkeys(copies, 0))
    redis.zadd(keys.by_confidence, {name: random.random() for name in copies})
