"""A steady game with revisions and retractions, and its own account of what should stand."""

import json
import random
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from confluent_kafka import Producer

from benchmarks.chaos.following import kafka_settings
from benchmarks.chaos.sites import PROJECT, Site
from livetally_stream import UnavailableError

CLASSES = ("bird", "cat", "dog", "fox")

Record = dict[str, Any]

_ANNOTATORS, _ANSWERS_AN_ITEM, _OPEN_ITEMS = 500, 20, 300
_STEPS_A_SECOND = 1.5  # of each sender
_HEAD_START = 4000  # records, so that even the first faults strike a project with settled items
_MOST_SENDERS = 8
_UNTIL_TAKEN = {"enable.idempotence": True, "message.timeout.ms": 0}


def truth_of(item: str) -> str:
    return CLASSES[zlib.adler32(item.encode()) % len(CLASSES)]


class Game:
    """Every record has its own time, so one that is sent twice is not taken for a revision."""

    def __init__(self, seed: int) -> None:
        self._dice = random.Random(seed)
        self._skills = [self._dice.uniform(0.3, 0.95) for _ in range(_ANNOTATORS)]
        self._recent: deque[Record] = deque(maxlen=20_000)
        self.made = 0

    def record(self) -> Record:
        dice, number = self._dice, self.made
        self.made += 1
        draw = dice.random() if self._recent else 1.0
        item = f"item-{number // _ANSWERS_AN_ITEM + dice.randrange(_OPEN_ITEMS)}"
        annotator = dice.randrange(_ANNOTATORS)
        is_right = dice.random() < self._skills[annotator]
        record = {
            "item": item,
            "annotator": f"p{annotator}",
            "value": truth_of(item) if is_right else dice.choice(CLASSES),
            "time": 1e9 + number,
        }
        if draw < 0.15:
            earlier = dice.choice(self._recent)
            record |= {"item": earlier["item"], "annotator": earlier["annotator"]}
            if draw < 0.01 and "id" in earlier:
                return {"id": earlier["id"], "retract": True}
            if draw < 0.05:
                return record | {"value": None, "retract": True}
            if draw < 0.07:  # it arrives late, and must not stand
                return record | {"time": earlier["time"] - 0.5 + number / 1e8 % 0.4}
        elif draw < 0.35:
            record["id"] = f"a{number}"
        self._recent.append(record)
        return record


def standing(records: Sequence[Record]) -> dict[tuple[str, str], Record]:
    """Find the record that stands for each item and annotator, with none of livetally's code."""
    withdrawn = {record["id"] for record in records if "item" not in record}
    timed = sorted((it for it in records if "item" in it), key=lambda record: record["time"])
    latest = {(record["item"], record["annotator"]): record for record in timed}
    return {key: it for key, it in latest.items() if it["value"] and it.get("id") not in withdrawn}


class Load:
    """Sends until it is closed, and keeps an account of what became of each record.

    There is a sender for each replica, so that one which hangs does not stop the load. A sender
    tries each replica in turn until its request is acknowledged. On Kafka, one more sender writes
    straight to the topic.
    """

    def __init__(self, site: Site, seed: int, rate: float) -> None:
        self.sent: list[Record] = []
        self.acknowledged: list[Record] = []
        self.refused: list[Record] = []  # players' answers that must not stand
        self.doubtful: list[Record] = []  # answers that may stand or not
        self._game = Game(seed)
        self._clients = [site.client(at, timeout=5) for at in range(len(site.urls))]
        self._done, self._is_held = threading.Event(), False
        self._announcing = threading.Lock()
        self._threads, self._senders = ThreadPoolExecutor(_MOST_SENDERS), list[Future[None]]()
        senders = [partial(self._post, replica) for replica in range(len(site.urls))]
        if site.kafka:
            producer = Producer(kafka_settings(site.kafka) | _UNTIL_TAKEN)
            senders.append(partial(self._produce, producer))
        batch_size = max(round(rate / _STEPS_A_SECOND / len(senders)), 1)
        self._post(0, _HEAD_START)
        for sender in senders:
            self.repeat(partial(sender, batch_size))

    def repeat(self, step: Callable[[], None]) -> None:
        """Run a sender's step again and again, on a thread of its own."""

        def run() -> None:
            due = time.monotonic()
            while not self._done.wait(max(due - time.monotonic(), 0)):
                # At random moments, so that the senders' commits sometimes meet.
                due = max(due, time.monotonic() - 1) + random.uniform(0, 2 / _STEPS_A_SECOND)
                step()

        self._senders.append(self._threads.submit(run))

    def announce(self, records: list[Record]) -> list[Record]:
        """Note records that are about to be sent, and return them."""
        self.sent += records
        return records

    def note_doubtful(self, records: list[Record]) -> None:
        """Note records that are about to be sent, and may then stand or not."""
        self.doubtful += self.announce(records)

    def announce_unless_held(self, records: Iterable[Record]) -> list[Record]:
        """Note and return records to send, or return none if the load is held."""
        with self._announcing:
            return [] if self._is_held else self.announce([*records])

    def is_closed_after_pause(self) -> bool:
        """Wait a moment before a retry, and return whether to give up instead."""
        return self._done.wait(0.1)

    def try_post(self, records: Sequence[Record], replica: int) -> bool:
        """Post once, and return whether the records were acknowledged."""
        try:
            receipt = self._clients[replica].send(PROJECT, records)
        except UnavailableError:
            return False
        if receipt["rejected"]:
            raise AssertionError(f"good records were refused: {receipt['rejected'][:3]}")
        self.acknowledged += records
        return True

    def raise_any_failure(self) -> None:
        for sender in self._senders:
            if sender.done():
                sender.result()

    @contextmanager
    def held(self, until: Callable[[Callable[[], bool], str], object]) -> Iterator[None]:
        """Stop sending, and wait by `until` for an answer to everything that was sent."""
        with self._announcing:
            self._is_held = True
        outcomes = self.acknowledged, self.refused, self.doubtful
        until(lambda: sum(map(len, outcomes)) == len(self.sent), "every acknowledgement")
        yield
        self._is_held = False

    def close(self) -> None:
        self._done.set()
        self._threads.shutdown()
        for client in self._clients:
            client.close()

    def _next_batch(self, size: int) -> list[Record]:
        return self.announce_unless_held(self._game.record() for _ in range(size))

    def _post(self, first_replica: int, size: int) -> None:
        batch, replicas = self._next_batch(size), count(first_replica)
        while batch and not self.try_post(batch, next(replicas) % len(self._clients)):
            if self.is_closed_after_pause():
                return

    def _produce(self, producer: Producer, size: int) -> None:
        for record in self._next_batch(size):
            producer.produce(
                f"livetally.{PROJECT}.annotations",
                json.dumps(record),
                record.get("annotator"),  # so that workers meet on items
                on_delivery=partial(self._delivered, record),
            )
        producer.poll(0.1)

    def _delivered(self, record: Record, error: object, message: object) -> None:
        if error:
            raise AssertionError(f"Kafka refused a record: {error}")
        self.acknowledged.append(record)
