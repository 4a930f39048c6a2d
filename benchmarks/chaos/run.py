"""One run: load, faults, recovery times, and the final comparison."""

import subprocess
import threading
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.chaos.faults import EMBEDDED, ON_KAFKA, RESTARTS, WIPES, Dice, deal
from benchmarks.chaos.following import (
    EXACT,
    PARTITIONS,
    Follower,
    differences,
    following_events,
    following_topic,
)
from benchmarks.chaos.load import CLASSES, Load, Record, standing
from benchmarks.chaos.sites import PROJECT, Embedded, OnKafka, Site
from livetally import aggregate
from livetally_stream import Client
from scripts.local_service import LIVETALLY, eventually

_CANARY = "canary"  # a tiny project, whose resync shows that the role is working


@dataclass(frozen=True)
class Plan:
    embedded: bool = False
    seed: int = 0
    faults: int = 200
    annotations: int = 1_000_000
    rate: float = 1000
    longest_pause: float = Dice.longest_pause
    only: Sequence[str] = ()
    patience: float = 900


@dataclass
class Result:
    recoveries: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    figures: dict[str, Any] = field(default_factory=dict)


def run(plan: Plan, folder: Path, say: Callable[[str], None] = print) -> Result:
    """Raises if a recovery does not come, or if any check fails."""
    site = Embedded(folder) if plan.embedded else OnKafka(folder)
    faults = {
        name: fault
        for name, fault in (EMBEDDED if plan.embedded else ON_KAFKA).items()
        if name in plan.only or not plan.only
    }
    dice, result = Dice(plan.seed), Result()
    dice.longest_pause = plan.longest_pause
    with ExitStack() as stack:
        stack.enter_context(closing(site)).open()
        client = stack.enter_context(Client(site.urls[0]))
        for name in (PROJECT, _CANARY):
            eventually(
                partial(client.create_project, name, "categorical", classes=CLASSES), "the API"
            )
        followers = {"SSE": stack.enter_context(following_events(site.urls[-1], PROJECT))}
        if site.kafka:
            topic = f"livetally.{PROJECT}.estimates"
            followers["topic"] = stack.enter_context(following_topic(site.kafka, topic))
        watch = _Watch(site, client, followers, plan.patience)

        done = threading.Event()
        with closing(Load(site, plan.seed, plan.rate)) as load, ThreadPoolExecutor() as threads:
            sending = threads.submit(load.run, done)

            def has_sent(number: int) -> bool:
                return sending.result() is None if sending.done() else load.annotations >= number

            try:
                watch.recovery(load)
                share = plan.annotations / (plan.faults + 1)
                for number, name in enumerate(deal(faults, plan.faults, dice), 1):
                    load.allowed = round((number + 1) * share)
                    watch.until(partial(has_sent, round(number * share)), "the load")
                    if name in (*WIPES, *RESTARTS):
                        with load.held():
                            if name in WIPES:
                                _compare(site, watch, load.acknowledged)
                            watch.agreement()
                        watch.until(
                            partial(has_sent, min(load.annotations + 1, load.allowed)), "the load"
                        )
                    watch.until(site.have_roles_started, "the roles to start")
                    faults[name].strike(site, dice)
                    result.recoveries[name].append(seconds := watch.recovery(load))
                    say(f"{number:4} {name:18} {seconds:6.1f} s, at {load.annotations:,}")
                load.allowed = plan.annotations
                watch.until(partial(has_sent, plan.annotations), "the load")
                with load.held():
                    result.figures = _compare(site, watch, load.acknowledged)
                    watch.agreement()
            finally:
                done.set()
    return result


@dataclass
class _Watch:
    site: Site
    client: Client
    followers: Mapping[str, Follower]
    patience: float
    _probes = count()

    def until(self, condition: Callable[[], object], what: str) -> None:
        def holds() -> object:
            self.site.supervise()
            return condition()

        eventually(holds, what, self.patience)

    def agreement(self) -> None:
        """Every subscriber must come to hold the stored states, with no prompting."""

        def agree() -> bool:
            if self.client.status(PROJECT)["lag"]:
                return False
            stored = {state["item"]: state for state in self.client.items(PROJECT)}
            return all(follower.has_heard(stored) for follower in self.followers.values())

        self.until(agree, "the subscribers to hold the stored states")

    def recovery(self, load: Load) -> float:
        """The seconds until a new answer on each partition reaches every subscriber, and a resync
        that is asked for has run.
        """
        began, probes = time.monotonic(), dict[int, str]()
        self.site.supervise()
        while len(probes) < PARTITIONS:
            item = f"probe-{next(self._probes)}"
            probes[zlib.crc32(item.encode()) % PARTITIONS] = item
        answer = {"annotator": "probe", "value": CLASSES[0], "time": 1e9}
        load.post([{"item": item, **answer} for item in probes.values()], supervise=True)
        self.until(partial(self.client.send, _CANARY, {"item": item, **answer}), "the canary")
        self.until(partial(self.client.resync, _CANARY), "the canary's request")
        self.until(lambda: self.client.status(_CANARY)["exact"], "the canary's resync")
        for name, follower in self.followers.items():
            heard = follower.states.keys()
            self.until(partial(heard.__ge__, {*probes.values()}), f"the {name} follower")
        return time.monotonic() - began


def _compare(site: Site, watch: _Watch, acknowledged: Sequence[Record]) -> dict[str, Any]:
    client, wanted = watch.client, standing(acknowledged)
    answers = [{"item": item, "annotator": by, "value": it} for (item, by), it in wanted.items()]
    batch = {state["item"]: state for state in aggregate(answers, classes=CLASSES)}
    watch.until(lambda: client.status(PROJECT)["exact"], "the last resync, unasked")
    status, stored = client.status(PROJECT), {it["item"]: it for it in client.items(PROJECT)}

    found = {(it["item"], it["annotator"]): it["value"] for it in client.annotations(PROJECT)}
    faults = [f"lost or invented: {it}" for it in found.items() ^ wanted.items()]
    faults += differences(stored, batch, EXACT)
    counted = {state["annotator"]: state["n"] for state in client.annotators(PROJECT)}
    given = Counter(annotator for _, annotator in wanted)
    faults += [f"miscounted: {it}" for it in counted.items() ^ given.items()]
    if (status["annotations"], status["rejected"]) != (len(wanted), 0):
        faults.append(f"{len(wanted)} answers should stand, but the status is {status}")
    faults += [
        f"{it.name} has a traceback"
        for it in site.folder.glob("*.log")
        if "Traceback" in it.read_text()
    ]
    if faults:
        raise AssertionError("\n".join(faults[:20]))
    verify = [*LIVETALLY, "verify", "--project", PROJECT, *map(str, site.options)]
    return {
        "annotations acknowledged": sum("retract" not in record for record in acknowledged),
        "retractions acknowledged": sum("retract" in record for record in acknowledged),
        "answers that stand, each counted once": len(wanted),
        "items equal to the batch": len(stored),
        **{f"{name} events": follower.events for name, follower in watch.followers.items()},
        "verify": subprocess.check_output(verify, text=True).strip(),
    }
