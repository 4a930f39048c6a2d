"""Save what this version stores, for tests/stream/test_stored.py to open in every later one.

    python -m scripts.stored_fixture tests/stored/VERSION.json.gz
    python -m scripts.stored_fixture tests/stored/VERSION-kafka.json.gz --kafka

Run it for a release that changes a format. Never change or remove an earlier release's file.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import httpx
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from livetally.simulation import TASKS, simulate
from livetally_stream import Client
from livetally_stream.store.server.connection import Connection
from scripts.local_kafka import broker
from scripts.local_service import http_role, redis_server
from scripts.ports import free_port

_READS: dict[bytes, tuple[Any, ...]] = {
    b"string": ("MGET",),
    b"hash": ("HGETALL",),
    b"zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    b"set": ("SMEMBERS",),
    b"list": ("LRANGE", 0, -1),
    b"stream": ("XRANGE", "-", "+"),
}


def _play(client: Client, kind: str) -> dict[str, Any]:
    classes = ["cat", "dog"] if kind in ("binary", "categorical", "ordinal", "multilabel") else None
    crowd = simulate(kind, items=4, annotators=5, answers=3, classes=classes)
    first, second, *rest = crowd.annotations
    settings: dict[str, Any] = {"classes": classes, "settle": {"confidence": 0.6}}
    if kind == "categorical":
        settings |= {"aliases": {"kitten": "cat"}, "starting_quality": {"model": 0.9}}
        rest += [
            second | {"annotator": "model", "value": {"kitten": 0.7, "dog": 0.3}},
            second | {"annotator": "hedger", "confidence": 0.8},
            second | {"annotator": "visitor", "seconds": 1.25, "suggested": "dog"},
            second | {"annotator": "forgotten"},
        ]
        settings |= {"working_set": 7, "play": {"gold_rate": 0.2}}
        settings |= {"rules": [{"on": "cap", "answers": 500}], "group": "pets"}
    if kind == "number":  # enough items for a model of them to be stored
        rest += ({"item": f"n{n}", "annotator": "counter", "value": n} for n in range(30))
        rest += ({"item": f"n{n}", "features": [n, n % 3]} for n in range(32))
    if kind == "choice":
        rest.append({"item": "item-2", "options": [crowd.truth["item-2"], "other"]})
    client.create_project(kind, kind, **settings)
    last = crowd.annotations[-1]
    edits = [
        first | {"id": "a1"},
        second | {"familiarity": 3, "time": 1e9},
        {"id": "a1", "retract": True},
        last | {"annotator": None, "gold": True},
        *(
            []
            if kind == "pairwise"
            else [crowd.annotations[-4] | {"annotator": None, "audit": True}]
        ),
        {"item": "unasked", "metadata": {"note": "é"}},
        first | ({"left": "gone", "value": "gone"} if kind == "pairwise" else {"item": "gone"}),
        {"item": "gone", "delete": True},
        {"item": "refused"},
    ]
    client.send(kind, [*rest, *edits])
    client.ban(kind, rest[0]["annotator"])
    if kind == "categorical":
        client.pause(kind, "hedger", reason="by hand")
        client.merge(kind, "visitor", into="member")
        client.resync(kind, wait=True)  # so that the erasure meets decisions
        client.erase_annotator(kind, "forgotten")
    client.resync(kind, wait=True)
    return {
        "actions": list(client.actions(kind)),
        "settings": client.project(kind),
        "items": list(client.items(kind)),
        "annotations": list(client.annotations(kind)),
        "points": client.leaderboard(kind),
        "banned": [rest[0]["annotator"]],
    }


def _redis_keys(url: str) -> dict[str, Any]:
    """Read every key as raw replies, since a snapshot may not load in another server version."""
    with closing(Connection(url)) as connection:
        redis, keys = connection.redis, {}
        for key in sorted(redis.keys()):
            # A key that expires, such as a lease, would never do so once restored.
            if (sort := redis.type(key)) in _READS and redis.pttl(key) < 0:
                command, *arguments = _READS[sort]
                keys[key.decode()] = (
                    sort,
                    redis.eval("return redis.call(unpack(ARGV))", 0, command, key, *arguments),
                )
    return keys


def _sqlite_script(path: Path) -> list[str]:
    with closing(sqlite3.connect(path)) as log:
        [(number,)] = log.execute("PRAGMA user_version")
        return [*log.iterdump(), f"PRAGMA user_version = {number};"]


def _kafka_topics(servers: str) -> dict[str, list[list[Any]]]:
    """Read each partition of the log's topics, as [timestamp, body, headers] for each message.

    A message that a compaction has dropped is None.
    """
    with closing(Consumer({"bootstrap.servers": servers, "group.id": "fixture"})) as consumer:

        def read(topic: str, partition: int) -> list[Any]:
            consumer.assign([place := TopicPartition(topic, partition, OFFSET_BEGINNING)])
            start, end = consumer.get_watermark_offsets(place)
            messages = consumer.consume(end - start, 60) if end > start else []
            kept = [[it.timestamp()[1], it.value(), it.headers()] for it in messages]
            return [None] * start + kept

        return {
            name: [read(name, partition) for partition in range(len(topic.partitions))]
            for name, topic in consumer.list_topics().topics.items()
            if name.endswith((".annotations", ".control", ".decisions"))
        }


@click.command(help=__doc__)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--kafka", is_flag=True, help="Keep the log on Kafka, not in SQLite.")
def main(out: Path, kafka: bool) -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        redis = stack.enter_context(redis_server(folder := Path(name)))
        options: list[object] = ["--data", folder, "--redis", redis]
        options += ["--webhook-network", "127.0.0.1"]
        if kafka:
            stack.enter_context(broker(folder / "kafka", port := free_port()))
            options += ["--kafka", servers := f"127.0.0.1:{port}", "--partitions", 3]
        with http_role(folder / "serve.log", "serve", *options) as (_, url), Client(url) as client:
            client.create_project("deleted", "number")
            client.delete_project("deleted")
            projects = {kind: _play(client, kind) for kind in TASKS}
            player = client.player_token("binary", "player")["token"]
            # No event follows, so nothing is sent to it.
            hook = {"url": "http://127.0.0.1:9", "events": ["flagged"]}
            httpx.post(f"{url}/v1/projects/binary/webhooks", json=hook).raise_for_status()
            client.resync("binary", wait=True)
            backup = httpx.get(f"{url}/v1/projects/categorical/backup").raise_for_status().content
            token = httpx.post(f"{url}/v1/tokens", json={"scope": "read"}).json()["token"]
        stored: dict[str, Any] = {"redis": _redis_keys(redis), "projects": projects, "token": token}
        stored |= {"player": player, "backup": backup, "version": version("livetally")}
        if kafka:
            stored["topics"] = _kafka_topics(servers)
        else:
            stored["log"] = _sqlite_script(folder / "log.sqlite3")
    text = json.dumps(stored, default=lambda data: data.decode("latin-1"))
    out.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
