"""Subscribers that keep the last state heard of each item, and a way to compare states."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from livetally_stream import Client, UnavailableError

PARTITIONS = 4
EXACT = 1e-6
EMITTED = 1e-3  # subscribers are not told of smaller moves

State = dict[str, Any]


def kafka_settings(kafka: str) -> dict[str, Any]:
    """For confluent-kafka: quiet about outages, and quick to come back from them."""
    return {"bootstrap.servers": kafka, "log_level": 0, "reconnect.backoff.max.ms": 500}


class Follower:
    """Keeps the last state heard of each item."""

    def __init__(self) -> None:
        self.states: dict[str, State] = {}
        self.events = 0

    def hear(self, state: State) -> None:
        """Blindly, as compaction would: it does not compare versions."""
        self.states[state["item"]] = state
        if state["state"] == "deleted":
            del self.states[state["item"]]
        self.events += 1

    def has_heard(self, stored: dict[str, State]) -> bool:
        heard = dict(self.states)
        return not differences(heard, stored, EMITTED) and all(
            heard[item][field] == state[field]
            for item, state in stored.items()
            for field in ("epoch", "version")
        )


def differences(found: dict[str, State], wanted: dict[str, State], tolerance: float) -> list[str]:
    return [
        f"{item}: {found.get(item)} is not {wanted.get(item)}"
        for item in found.keys() | wanted.keys()
        if item not in found
        or item not in wanted
        or any(found[item][field] != wanted[item][field] for field in ("estimate", "n", "tie"))
        or abs(found[item]["confidence"] - wanted[item]["confidence"]) > tolerance
    ]


@contextmanager
def following_events(url: str, project: str) -> Iterator[Follower]:
    follower = Follower()
    with Client(url) as client:
        events = client.subscribe(project)

        def listen(done: threading.Event) -> None:
            with events:
                for event in events:
                    if done.is_set():
                        return
                    if event.type == "estimate":
                        follower.hear(event.data)

        with in_background(listen) as done:
            try:
                yield follower
            finally:
                done.set()
                with suppress(UnavailableError):
                    client.resync(project)  # its event wakes the listener


@contextmanager
def following_topic(kafka: str, topic: str) -> Iterator[Follower]:
    follower, settings = Follower(), {"group.id": topic, "enable.auto.commit": False}

    def listen(done: threading.Event) -> None:
        with closing(Consumer(kafka_settings(kafka) | settings)) as consumer:
            consumer.assign(
                [TopicPartition(topic, at, OFFSET_BEGINNING) for at in range(PARTITIONS)]
            )
            while not done.is_set():
                for message in consumer.consume(1000, 0.2):
                    if not message.error():
                        follower.hear(json.loads(message.value() or b""))

    with in_background(listen):
        yield follower


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[threading.Event]:
    done = threading.Event()
    thread = threading.Thread(target=work, args=[done], daemon=True)
    thread.start()
    try:
        yield done
    finally:
        done.set()
        thread.join(60)
