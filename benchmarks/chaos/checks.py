"""Waits for a site to recover, and compares what it holds with what it acknowledged."""

import subprocess
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

from benchmarks.chaos.backups import Backups, read_backup
from benchmarks.chaos.following import EXACT, PARTITIONS, Follower, State, differences, gist
from benchmarks.chaos.load import CLASSES, Load, Record, standing
from benchmarks.chaos.players import PLAYERS, mispaid
from benchmarks.chaos.receiver import Event
from benchmarks.chaos.sites import KEYS, PROJECT, Site
from livetally import aggregate
from livetally_stream import Client
from scripts.local_service import LIVETALLY, eventually

T = TypeVar("T")

CANARY = "canary"  # a tiny project, whose resync shows that the role is working

SETTLE = {"confidence": 0.87, "min_answers": 2, "max_answers": 6}

_LEAST_KEPT = 0.87 / (0.87 + 6 * 0.13)  # the confidence at which a settled item reopens

_POLL_SECONDS = 0.1
_LIVE_SECONDS = 1.0


class _Stored(NamedTuple):
    """A project as it was read, while it was exact and did not change."""

    status: dict[str, Any]
    states: dict[str, State]
    answers: list[Record]
    counts: dict[str, int]  # of each annotator's answers
    leaders: list[Record]


@dataclass
class Checks:
    site: Site
    client: Client
    load: Load
    followers: Mapping[str, Follower]
    first_epoch: int  # in which the webhook was added
    patience: float
    stop: threading.Event
    counts: Counter[str] = field(default_factory=Counter)
    _probes = count()

    def until(self, condition: Callable[[], T | None], what: str) -> T:
        """Supervise the site until a condition holds."""

        def holds() -> T | None:
            if self.stop.is_set():
                raise InterruptedError(f"stopped while waiting for {what}")
            self.site.supervise()
            self.load.raise_any_failure()
            for name, follower in self.followers.items():
                if follower.flaws:
                    raise AssertionError("\n".join([f"{name} heard", *follower.flaws[:20]]))
            if flaws := self.site.receiver.deliveries.flaws:
                raise AssertionError("\n".join(["the webhook's receiver got", *flaws[:20]]))
            if not (result := condition()):
                time.sleep(_POLL_SECONDS)
            return result

        return eventually(holds, what, self.patience)

    def is_live(self) -> bool:
        """Return whether a subscriber has heard an event in the last second."""
        heard_at = max(follower.last_heard_at for follower in self.followers.values())
        return time.monotonic() - heard_at < _LIVE_SECONDS

    def recovery(self) -> float:
        """Return the seconds until every replica has taken an answer for each partition, those
        have reached every subscriber, and a resync that is asked for has run.
        """
        began, probes = time.monotonic(), list[str]()
        answer = {"annotator": "probe", "value": CLASSES[0], "time": 1e9}
        for replica, url in enumerate(self.site.urls):
            items = self._item_for_each_partition()
            records = self.load.announce([{"item": item, **answer} for item in items])
            self.until(partial(self.load.try_post, records, replica), f"{url} to take answers")
            probes += items
        send = partial(self.client.send, CANARY, {"item": probes[0], **answer})
        self.until(send, "the canary")
        self.until(partial(self.client.resync, CANARY), "the canary's request")
        self.until(lambda: self.client.status(CANARY)["exact"], "the canary's resync")
        for name, follower in self.followers.items():
            self.until(partial(follower.states.keys().__ge__, {*probes}), name)
        return time.monotonic() - began

    @contextmanager
    def no_replay(self) -> Iterator[None]:
        """Check that the project is not rebuilt from the log meanwhile.

        A replay mends any damage, so the other checks would miss the mistake that had caused it.
        """
        read = partial(self.site.read, "HGET", KEYS.checkpoint, "instance")
        before = self.until(read, "the project's checkpoint")
        yield
        if self.until(read, "the project's checkpoint") != before:
            raise AssertionError("the project was replayed from the log, though Redis lost nothing")

    def agreement(self) -> None:
        """Wait until every subscriber holds the stored states, and the webhook has its events."""
        lacking, deliveries = ["the project has lag"], self.site.receiver.deliveries

        def agree() -> bool:
            if (status := self.client.status(PROJECT))["lag"]:
                return False
            lacking[:] = deliveries.lacks(self._webhook_events(status["epoch"]))
            if lacking:  # the cheap check comes first, since a webhook's backoff can be long
                return False
            stored = {state["item"]: state for state in self.client.items(PROJECT)}
            lacking[:] = (
                f"{name}: {line}"
                for name, follower in self.followers.items()
                for line in follower.lacks(stored)[:5]
            )
            return not lacking

        try:
            self.until(agree, "the subscribers and the webhook to hold the stored states")
        except TimeoutError as error:
            raise AssertionError("\n".join([str(error), *lacking[:20]])) from None
        self.counts["checks of the subscribers and the webhook"] += 1

    def answers(self) -> dict[str, int]:
        """Compare answers, estimates, counts and points with the account, and run `verify`."""
        acknowledged, stored = self.load.acknowledged, self.until(self._read, "a resync, unasked")
        found = _values(stored.answers)
        may_stand = _values(self.load.doubtful).items()
        wanted = dict(may_stand & found.items()) | _values(standing(acknowledged).values())
        given = Counter(annotator for _, annotator in wanted)

        flaws = [f"lost or invented: {it}" for it in found.items() ^ wanted.items()]
        flaws += differences(stored.states, _batch_states(wanted, stored.states), EXACT)
        flaws += [f"miscounted: {it}" for it in stored.counts.items() ^ given.items()]
        flaws += mispaid(stored.leaders, stored.answers, stored.states)
        if (stored.status["annotations"], stored.status["rejected"]) != (len(wanted), 0):
            flaws.append(f"{len(wanted)} answers should stand, but the status is {stored.status}")
        verify = [*LIVETALLY, "verify", "--project", PROJECT, *map(str, self.site.options)]
        verified = subprocess.run(verify, capture_output=True, text=True)
        if verified.returncode or verified.stdout != f"{PROJECT}: ok\n":
            flaws.append(f"verify says: {verified.stdout[:2000]}{verified.stderr[-2000:]}")
        if flaws:
            raise AssertionError("\n".join([*flaws[:-1][:20], flaws[-1]]))
        self.counts["checks of the answers and the points"] += 1
        return {
            "annotations acknowledged": sum("retract" not in record for record in acknowledged),
            "retractions acknowledged": sum("retract" in record for record in acknowledged),
            "answers that stand, each counted once": len(wanted),
            "players' answers among them": sum(given[player] for player in PLAYERS),
            "decisions, each made once": sum(
                it.get("decision", 0) for it in stored.states.values()
            ),
            "items equal to the batch": len(stored.states),
            "annotators with points, as due": sum(it["points"] > 0 for it in stored.leaders),
        }

    def restoring(self, backups: Backups) -> None:
        """Restore the last whole backup of each way to a new project, and compare the answers."""
        self.until(backups.take_missing, "a whole backup of each way")
        for file in backups.latest.values():
            project = file.stem
            create = partial(self.client.create_project, project, "categorical", classes=CLASSES)
            self.until(create, "a new project")
            backups.restore(file, project)
            found = self.until(partial(self._read_annotations, project), "the restored answers")
            if found != read_backup(file):
                raise AssertionError(f"{file.name} restored to other answers")
            backups.outcomes["backups restored to the same answers"] += 1

    def logs(self) -> None:
        """Check that no role has logged an error that it did not expect."""
        for log in self.site.folder.glob("*.log"):
            if "Traceback" in log.read_text():
                raise AssertionError(f"{log.name} has a traceback")

    def _item_for_each_partition(self) -> list[str]:
        items: dict[int, str] = {}
        while len(items) < PARTITIONS:
            item = f"probe-{next(self._probes)}"
            items[zlib.crc32(item.encode()) % PARTITIONS] = item
        return [*items.values()]

    def _read_annotations(self, project: str) -> list[Record]:
        return [*self.client.annotations(project)]

    def _webhook_events(self, epoch: int) -> dict[Event, str]:
        """Return the events that the webhook must get: every decision, and after a loss a reset."""
        wanted = {
            Event(f"item:{item}", 0, number): gist(state)[0]
            for follower in self.followers.values()
            for item, own in [*follower.decisions.items()]
            for number, state in [*own.items()]
        }
        return wanted if epoch == self.first_epoch else wanted | {Event("", epoch): "reset"}

    def _read(self) -> _Stored | None:
        """Read the project, unless it is not exact or changes meanwhile."""
        client = self.client
        if not (status := client.status(PROJECT))["exact"]:
            return None
        stored = _Stored(
            status,
            {state["item"]: state for state in client.items(PROJECT)},
            self._read_annotations(PROJECT),
            {state["annotator"]: state["n"] for state in client.annotators(PROJECT)},
            client.leaderboard(PROJECT, limit=1000),
        )
        # A sentinel may finish a failover late, and a request that timed out may be logged late.
        after = client.status(PROJECT)
        is_same = all(after[it] == status[it] for it in ("exact", "epoch", "processed"))
        return stored if is_same else None


def _batch_states(
    answers: Mapping[tuple[str, str], str], stored: Mapping[str, State]
) -> dict[str, State]:
    """Return the batch's states, each with the `state` that the settle rule allows it."""
    rows = [{"item": item, "annotator": by, "value": it} for (item, by), it in answers.items()]
    states = {state["item"]: state for state in aggregate(rows, classes=CLASSES)}
    for state in states.values():
        state["state"] = "disputed" if state["n"] >= SETTLE["max_answers"] else "open"
        is_settled = stored.get(state["item"], {}).get("state") == "settled"
        least = _LEAST_KEPT if is_settled else SETTLE["confidence"]
        if state["n"] >= SETTLE["min_answers"] and state["confidence"] >= least:
            state["state"] = "settled"
    return states


def _values(records: Iterable[Record]) -> dict[tuple[str, str], str]:
    return {(it["item"], it["annotator"]): it["value"] for it in records}
