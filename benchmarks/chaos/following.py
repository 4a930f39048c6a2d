"""Subscribers that check each item's history as they hear it, and a way to compare states."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from livetally_stream import Client, UnavailableError

PARTITIONS = 4
EXACT = 1e-6
EMITTED = 1e-3  # subscribers are not told of smaller moves
ERASED = "erased-"  # starts the ids that a fault erases, of which subscribers may hear anything

State = dict[str, Any]

_COMPARED = ("estimate", "n", "tie", "state")


def kafka_settings(kafka: str) -> dict[str, Any]:
    """For confluent-kafka: quiet about outages, and quick to come back from them."""
    return {"bootstrap.servers": kafka, "log_level": 0, "reconnect.backoff.max.ms": 500}


class Follower:
    """Keeps each item's last state, and notes any flaw in the history that led there.

    Within an epoch no version may be skipped, and one that is repeated must be the same state.
    """

    def __init__(self) -> None:
        self.states: dict[str, State] = {}  # the last heard, as compaction would leave
        self.events, self.last_heard_at = 0, 0.0
        self.decisions: dict[str, dict[int, State]] = defaultdict(dict)  # the first of each number
        self.flaws: list[str] = []
        self._newest: dict[str, State] = {}  # by (epoch, version), as the docs advise

    def hear(self, state: State, *, in_snapshot: bool = False) -> None:
        if (item := state["item"]).startswith(ERASED):
            return
        newest = self._newest.get(item)
        if newest and newest["epoch"] == state["epoch"] and not in_snapshot:
            step = state["version"] - newest["version"]
            if step > 1 or (step == 0 and differences({item: state}, {item: newest}, EMITTED)):
                self.flaws.append(f"{state} after {newest}")
        if not newest or _age(state) >= _age(newest):
            self._newest[item] = state
        self.states[item] = state
        self.events, self.last_heard_at = self.events + 1, time.monotonic()

    def hear_decision(self, state: State, *, in_snapshot: bool = False) -> None:
        """Act as the manual's consumer does, and check that each new decision is news."""
        if state["item"].startswith(ERASED):
            return
        own, number = self.decisions[state["item"]], state["decision"]
        if number <= (last := max(own, default=0)):
            return
        if not in_snapshot and (number > last + 1 or gist(state) == gist(own.get(last))):
            self.flaws.append(f"the decision {state} after {own.get(last)}")
        own[number] = state

    def lacks(self, stored: dict[str, State]) -> list[str]:
        """List where the last states heard, or the newest, are not the stored ones."""
        lines = []
        stored = {item: it for item, it in stored.items() if not item.startswith(ERASED)}
        for states in (dict(self.states), dict(self._newest)):
            heard = {item: it for item, it in states.items() if it["state"] != "deleted"}
            lines += differences(heard, stored, EMITTED) or [
                f"{heard[item]} is not {state}"
                for item, state in stored.items()
                if _age(heard[item]) != _age(state)
            ]
        for item, state in stored.items():
            own = dict(self.decisions.get(item, {}))
            last = own.get(number := max(own, default=0))
            if (number, gist(last)) != (state.get("decision", 0), gist(state)):
                lines.append(f"the last decision {last} is not {state}")
        return lines


def gist(state: State | None) -> tuple[str, Any]:
    """Return what a decision says: the type of its webhook event, and any settled estimate."""
    if state is None or state["state"] in ("open", "deleted"):
        return "reopened", None
    return state["state"], state["estimate"] if state["state"] == "settled" else None


def _age(state: State) -> tuple[int, int]:
    return state["epoch"], state["version"]


def differences(found: dict[str, State], wanted: dict[str, State], tolerance: float) -> list[str]:
    return [
        f"{item}: {found.get(item)} is not {wanted.get(item)}"
        for item in found.keys() | wanted.keys()
        if item not in found
        or item not in wanted
        or any(found[item][field] != wanted[item][field] for field in _COMPARED)
        or abs(found[item]["confidence"] - wanted[item]["confidence"]) > tolerance
    ]


@contextmanager
def following_events(client: Client, project: str) -> Iterator[Follower]:
    """Subscribe by HTTP. Outside snapshots, no event may come twice."""
    follower, events = Follower(), client.subscribe(project, snapshot=True)

    def listen(done: threading.Event) -> None:
        in_snapshot, cursors = False, set[str]()
        with events:
            for event in events:
                if done.is_set():
                    return
                if event.type in ("reset", "ready"):
                    in_snapshot = event.type == "reset"
                    cursors.clear()
                elif event.type == "estimate":
                    if event.cursor in cursors and not in_snapshot:
                        follower.flaws.append(f"{event} twice")
                    cursors.add(event.cursor)
                    follower.hear(event.data, in_snapshot=in_snapshot)
                elif event.type == "decision":
                    follower.hear_decision(event.data, in_snapshot=in_snapshot)

    with _in_background(listen, follower) as done:
        try:
            yield follower
        finally:
            done.set()
            with suppress(UnavailableError):
                client.resync(project)  # its event wakes the listener


@contextmanager
def following_topics(kafka: str, project: str) -> Iterator[Follower]:
    topics = [f"livetally.{project}.{holding}" for holding in ("estimates", "decisions")]
    follower = Follower()
    settings = {"group.id": project, "enable.auto.commit": False, "auto.offset.reset": "earliest"}

    def listen(done: threading.Event) -> None:
        with closing(Consumer(kafka_settings(kafka) | settings)) as consumer:
            consumer.assign(
                [
                    TopicPartition(topic, at, OFFSET_BEGINNING)
                    for topic in topics
                    for at in range(PARTITIONS)
                ]
            )
            while not done.is_set():
                for message in consumer.consume(1000, 0.2):
                    if not message.error() and message.value():
                        hear = (
                            follower.hear
                            if message.topic() == topics[0]
                            else follower.hear_decision
                        )
                        hear(json.loads(message.value() or b""))

    with _in_background(listen, follower):
        yield follower


@contextmanager
def _in_background(
    listen: Callable[[threading.Event], None], follower: Follower
) -> Iterator[threading.Event]:
    done = threading.Event()

    def run() -> None:
        try:
            listen(done)
        except Exception as error:
            follower.flaws.append(repr(error))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield done
    finally:
        done.set()
        thread.join(5)
