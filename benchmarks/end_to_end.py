"""Kill a worker in the middle of a real stream, then check that nothing was lost or doubled.

    python -m benchmarks.end_to_end ANNOTATIONS.csv

A real Kafka broker, a real Redis, an API, a resync and two Faust workers run on loopback.
confluent-kafka produces the shuffled rows, one to a message, while a consumer of the estimates
topic and an SSE subscriber follow. One worker gets SIGKILL when half of the rows are counted.
"""

import csv
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from benchmarks.following import (
    EXACT,
    PARTITIONS,
    State,
    differences,
    following_events,
    following_topic,
)
from livetally_stream import Client
from scripts.local_kafka import broker, free_port
from scripts.local_service import LIVETALLY, eventually, http_role, redis_server, role


@dataclass(frozen=True)
class Deployment:
    folder: Path
    project: str
    redis: str
    kafka: str | None  # None is embedded mode

    @property
    def options(self) -> list[object]:
        log = ["--kafka", self.kafka] if self.kafka else ["--data", self.folder / "data"]
        return ["--redis", self.redis, *log]


def run(deployment: Deployment, annotations: Path, patience: float = 120) -> dict[str, Any]:
    """Returns what was measured. Raises if any check fails."""
    with annotations.open(newline="") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    answers = len({(row["item"], row["annotator"]) for row in rows})
    if answers != len(rows):
        raise ValueError("shuffling would change which of two repeated answers is the later")
    folder, project, options = deployment.folder, deployment.project, deployment.options

    with ExitStack() as stack:
        api = http_role(folder / "api.log", "api", *options, "--partitions", PARTITIONS)
        _, url = stack.enter_context(api)
        stack.enter_context(role(folder / "resync.log", "resync", *options))
        workers = [
            stack.enter_context(role(folder / f"worker-{number}.log", "worker", *options))
            for number in (1, 2)
        ]
        client = stack.enter_context(Client(url))
        client.create_project(project, "categorical", classes=sorted({r["value"] for r in rows}))
        followers = {"SSE": stack.enter_context(following_events(url, project))}
        if deployment.kafka:
            topic = f"livetally.{project}.estimates"
            followers["topic"] = stack.enter_context(following_topic(deployment.kafka, topic))
            wait_until_consuming(deployment.kafka, project, 2)

        def count_reaches(count: int) -> None:
            what = f"{count} answers to be counted"
            eventually(lambda: client.status(project)["annotations"] >= count, what, patience)

        # Two thirds go out first, so the worker dies with messages in hand and more still to come.
        began, cut = time.monotonic(), len(rows) * 2 // 3
        _produce(deployment, client, rows[:cut])
        count_reaches(len(rows) // 2)
        workers[0].process.kill()
        counted_at_kill = client.status(project)["annotations"]
        _produce(deployment, client, rows[cut:])
        count_reaches(len(rows))
        seconds = time.monotonic() - began

        status = client.resync(project, wait=True, timeout=patience)
        stored = {state["item"]: state for state in client.items(project)}
        for name, follower in followers.items():
            eventually(partial(follower.has_heard, stored), f"the {name} follower to agree")
        verdict = _livetally("verify", "--project", project, *options)

    batch = map(json.loads, _livetally("aggregate", annotations, "--format", "jsonl").splitlines())
    faults = differences(stored, {state["item"]: state for state in batch}, EXACT)
    if (status["annotations"], status["rejected"]) != (answers, 0):
        faults.append(f"{answers} answers were sent, but the status is {status}")
    if faults:
        raise AssertionError("\n".join(faults[:10]))
    return {
        "answers counted": status["annotations"],
        "counted when the worker was killed": counted_at_kill,
        "items equal to the batch": len(stored),
        "seconds to count them all": round(seconds, 1),
        "last resync": status["last_resync"],
        **{f"{name} events": follower.events for name, follower in followers.items()},
        "verify": verdict.strip(),
    }


def _produce(deployment: Deployment, client: Client, rows: Sequence[State]) -> None:
    if not deployment.kafka:
        for start in range(0, len(rows), 100):
            client.send(deployment.project, rows[start : start + 100])
        return
    producer = Producer({"bootstrap.servers": deployment.kafka, "queue.buffering.max.messages": 0})
    for row in rows:
        producer.produce(
            f"livetally.{deployment.project}.annotations", json.dumps(row), row["item"]
        )
    if producer.flush(60):
        raise TimeoutError("Kafka did not take every message")


def wait_until_consuming(kafka: str, project: str, workers: int) -> None:
    admin = AdminClient({"bootstrap.servers": kafka})

    def all_consume() -> bool:
        try:
            members = admin.describe_consumer_groups(["livetally"])["livetally"].result().members
        except KafkaException:  # the group has no coordinator yet
            return False
        topics = [{tp.topic for tp in member.assignment.topic_partitions} for member in members]
        return sum(f"livetally.{project}.annotations" in held for held in topics) == workers

    eventually(all_consume, "every worker to hold partitions")


def _livetally(*arguments: object) -> str:
    return subprocess.check_output([*LIVETALLY, *map(str, arguments)], text=True)


@click.command(help=__doc__)
@click.argument("annotations", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--embedded", is_flag=True, help="Use the SQLite log and HTTP in place of Kafka.")
def main(annotations: Path, embedded: bool) -> None:
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        if not embedded:
            stack.enter_context(broker(folder / "kafka", port))
        redis = stack.enter_context(redis_server(folder))
        deployment = Deployment(folder, "game", redis, None if embedded else f"127.0.0.1:{port}")
        try:
            for name, figure in run(deployment, annotations, patience=900).items():
                click.echo(f"{name}: {figure}")
        finally:
            for log in sorted(folder.glob("*.log")):
                if log.name != "redis.log":
                    click.echo(f"--- {log.name}\n{log.read_text()}", err=True, nl=False)


if __name__ == "__main__":
    main()
