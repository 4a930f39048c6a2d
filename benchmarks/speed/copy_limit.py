"""The limit for a backlog: a process that only decodes messages and copies them to Redis."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable

import hiredis
import msgspec
from confluent_kafka.admin import NewTopic

from benchmarks.speed.deployment import PATIENCE_SECONDS, Deployment
from benchmarks.speed.installations import ROOT
from benchmarks.speed.topics import PARTITIONS, Kafka, Messages
from benchmarks.speed.trial import check

_REPLY_BYTES = len(b":1\r\n")


class _Annotation(msgspec.Struct):
    item: str
    annotator: str
    value: str


def time_copying(deployment: Deployment, name: str, messages: Messages, total: int) -> float:
    """Return the seconds from the first message sent until Redis has every annotation.

    `name` is for a new topic and a new hash.
    """
    kafka = deployment.kafka
    kafka.admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
    kafka.connect(name)
    arguments = [name, kafka.address, deployment.redis_port, total + 1]
    command = [sys.executable, "-m", __name__, *arguments]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, cwd=ROOT) as loop:
        assert loop.stdout
        kafka.send(name, [(None, msgspec.json.encode(_Annotation("warm-up", "p", "c")))])
        deployment.wait(lambda: deployment.redis.exists(name), "the copying to start", 0.1)
        began = time.perf_counter()
        kafka.send(name, messages)
        loop.stdout.readline()
        seconds = time.perf_counter() - began
        loop.wait(PATIENCE_SECONDS)
    check(deployment.redis.hlen(name) == total + 1, "not every annotation was copied")
    deployment.redis.delete(name)
    return seconds


def _copy(name: str, kafka: str, redis_port: int, remaining: int) -> None:
    """Copy this many annotations from Kafka to Redis, and print a line."""
    decode = msgspec.json.Decoder(_Annotation | list[_Annotation]).decode
    pack: Callable[..., bytes] = hiredis.pack_command
    with socket.create_connection(("127.0.0.1", redis_port)) as redis:
        for batch in Kafka(kafka).read(name):
            bodies = (decode(message.value() or b"") for message in batch)
            commands = [
                pack(("HSET", name, f"{it.item} {it.annotator}", it.value))
                for body in bodies
                for it in (body if isinstance(body, list) else [body])
            ]
            redis.sendall(b"".join(commands))
            redis.recv(_REPLY_BYTES * len(commands), socket.MSG_WAITALL)
            if (remaining := remaining - len(commands)) <= 0:
                print("done", flush=True)
                return


if __name__ == "__main__":
    _copy(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
