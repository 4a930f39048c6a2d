"""A steady game with revisions and retractions, and its own account of what should stand."""

import json
import random
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

from confluent_kafka import Producer

from benchmarks.chaos.following import kafka_settings
from benchmarks.chaos.sites import PROJECT, Site
from livetally_stream import Client, UnavailableError

CLASSES = ("bird", "cat", "dog", "fox")

Record = dict[str, Any]

_ANNOTATORS, _ANSWERS_AN_ITEM, _OPEN_ITEMS = 500, 20, 300
_BATCH = 100
_GIVE_UP_SECONDS = 600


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
        item = number // _ANSWERS_AN_ITEM + dice.randrange(_OPEN_ITEMS)
        annotator = dice.randrange(_ANNOTATORS)
        is_right = dice.random() < self._skills[annotator]
        record = {
            "item": f"item-{item}",
            "annotator": f"p{annotator}",
            "value": CLASSES[item % len(CLASSES)] if is_right else dice.choice(CLASSES),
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


def standing(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """Worked out here, with none of livetally's code."""
    withdrawn = {record["id"] for record in records if "item" not in record}
    timed = sorted((it for it in records if "item" in it), key=lambda record: record["time"])
    latest = {(record["item"], record["annotator"]): record for record in timed}
    return {
        key: record["value"]
        for key, record in latest.items()
        if record["value"] and record.get("id") not in withdrawn
    }


class Load:
    """Sends by HTTP to each replica in turn and, on Kafka, straight to the topic with any key."""

    def __init__(self, site: Site, seed: int, rate: float) -> None:
        self._site, self._game, self._rate = site, Game(seed), rate
        self._clients = [Client(url, timeout=5) for url in site.urls]
        self._turns = cycle(self._clients)
        self._producer = site.kafka and Producer(
            kafka_settings(site.kafka) | {"enable.idempotence": True, "message.timeout.ms": 0}
        )
        self._sending = threading.Lock()
        self.acknowledged: list[Record] = []
        self.annotations = 0  # made so far; retractions are extra
        self.allowed = 0  # it does not run further ahead than this

    def run(self, done: threading.Event) -> None:
        due = time.monotonic()
        while not done.wait(max(due - time.monotonic(), 0)):
            due = max(due, time.monotonic() - 1) + _BATCH / self._rate
            with self._sending:
                if self.annotations >= self.allowed:
                    continue
                batch = [self._game.record() for _ in range(_BATCH)]
                direct = _BATCH // 4 if self._producer else 0
                self._produce(batch[:direct])
                self.post(batch[direct:])
                self.annotations += sum("retract" not in record for record in batch)

    def post(self, records: Sequence[Record], *, supervise: bool = False) -> None:
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            try:
                receipt = next(self._turns).send(PROJECT, records)
            except UnavailableError:
                if supervise:
                    self._site.supervise()
                time.sleep(0.05)
                continue
            if receipt["rejected"]:
                raise AssertionError(f"good records were refused: {receipt['rejected'][:3]}")
            self.acknowledged += records
            return
        raise TimeoutError("no replica took the records")

    @contextmanager
    def held(self) -> Iterator[None]:
        """With nothing on its way."""
        with self._sending:
            if self._producer and self._producer.flush(60):
                raise TimeoutError("Kafka did not take every record")
            yield

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _produce(self, records: Sequence[Record]) -> None:
        for record in records if self._producer else ():
            assert self._producer
            self._producer.produce(
                f"livetally.{PROJECT}.annotations",
                json.dumps(record),
                record.get("annotator"),  # so that workers meet on items
                on_delivery=partial(self._delivered, record),
            )
            self._producer.poll(0)

    def _delivered(self, record: Record, error: object, message: object) -> None:
        if error:
            raise AssertionError(f"Kafka refused a record: {error}")
        self.acknowledged.append(record)
