"""A real broker, Redis and API on loopback, with workers and a resync as each benchmark needs."""

import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from benchmarks.chaos.following import PARTITIONS, kafka_settings
from livetally_stream import Client
from livetally_stream.adapters.log import lag
from livetally_stream.adapters.redis.layout import Meta
from livetally_stream.config import Config
from livetally_stream.ingest import messages
from livetally_stream.service import connect
from scripts.local_kafka import broker, free_port
from scripts.local_service import eventually, http_role, redis_server, role, running

Packed = list[tuple[int, bytes]]

PATIENCE = 3600


def packed(records: Iterable[dict[str, Any]], *, singly: bool = False) -> Packed:
    """Messages by item's partition, ready to send: as our API packs them, or one record each."""
    bodies, remaining = [], iter(records)
    while chunk := list(islice(remaining, 4000)):
        parts = defaultdict(list)
        for record in chunk:
            parts[zlib.crc32(record["item"].encode()) % PARTITIONS].append(record)
        for partition, part in parts.items():
            each = map(msgspec.json.encode, part) if singly else messages.pack(part)
            bodies += [(partition, body) for body in each]
    return bodies


class Rig:
    def __init__(self, stack: ExitStack) -> None:
        self.folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        stack.enter_context(broker(self.folder / "kafka", port))
        self.kafka, redis = f"127.0.0.1:{port}", stack.enter_context(redis_server(self.folder))
        self._where = ["--kafka", self.kafka, "--redis", redis]
        api = http_role(self.folder / "api.log", "api", *self._where, "--partitions", PARTITIONS)
        _, self.url = stack.enter_context(api)
        self.client = stack.enter_context(closing(Client(self.url)))
        self.service = stack.enter_context(connect(Config(kafka=self.kafka, redis=redis)))
        settings = {"queue.buffering.max.messages": 0, "linger.ms": 1}
        self._producer = Producer(kafka_settings(self.kafka) | settings)
        self._numbers = count()

    @contextmanager
    def project(
        self, kind: str = "categorical", classes: Sequence[str] | None = None
    ) -> Iterator[str]:
        name = f"bench-{next(self._numbers)}"
        self.client.create_project(name, kind, classes=classes)
        try:
            yield name
        finally:
            self.client.delete_project(name)

    @contextmanager
    def workers(self, project: str, number: int = 1, *, variant: str = "") -> Iterator[None]:
        """A variant is a command of `benchmarks.speed.baselines`."""
        module = "benchmarks.speed.baselines" if variant else "livetally_stream"
        command = [sys.executable, "-m", module, variant or "worker", *self._where]
        with ExitStack() as stack:
            for _ in range(number):
                stack.enter_context(running(command, self.folder / "worker.log"))
            _wait_until_consuming(self.kafka, project, number)
            time.sleep(1)  # for its relay to start
            yield

    @contextmanager
    def resync_role(self) -> Iterator[None]:
        log = self.folder / "resync.log"
        log.unlink(missing_ok=True)
        with role(log, "resync", *self._where):
            eventually(lambda: "is running" in log.read_text(), "the resync to start")
            yield

    def meta(self, project: str) -> Meta:
        return self.service.open(project).meta

    def produce(self, project: str, bodies: Packed) -> None:
        for partition, body in bodies:
            self._producer.produce(f"livetally.{project}.annotations", body, partition=partition)
        if self._producer.flush(PATIENCE):
            raise TimeoutError("Kafka did not take every message")

    def drain(self, project: str) -> None:
        """Until everything is counted, and its states are on the output topics."""
        ends = self.service.log.ends(self.service.projects.get(project).topic)

        def is_drained() -> bool:
            meta = self.meta(project)
            return not lag(meta.positions, ends) and not meta.unrelayed_bytes

        eventually(is_drained, "the workers", PATIENCE)

    def rate(self, project: str, bodies: Packed) -> float:
        """Annotations a second, from the first message sent to the last state published."""
        before, began = self.meta(project).counts["processed"], time.perf_counter()
        self.produce(project, bodies)
        self.drain(project)
        seconds, counts = time.perf_counter() - began, self.meta(project).counts
        if counts["rejected"]:
            raise AssertionError("the benchmark's records were refused")
        return (counts["processed"] - before) / seconds

    def redis_info(self) -> dict[str, Any]:
        return dict(self.service.connection.redis.info())


def _wait_until_consuming(kafka: str, project: str, workers: int) -> None:
    admin = AdminClient({"bootstrap.servers": kafka})

    def all_consume() -> bool:
        try:
            members = admin.describe_consumer_groups(["livetally"])["livetally"].result().members
        except KafkaException:  # the group has no coordinator yet
            return False
        topics = [{tp.topic for tp in member.assignment.topic_partitions} for member in members]
        return sum(f"livetally.{project}.annotations" in held for held in topics) == workers

    eventually(all_consume, "every worker to hold partitions")
