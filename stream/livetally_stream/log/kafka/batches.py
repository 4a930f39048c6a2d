"""Packs states for the output topics."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
from murmurhash2 import murmurhash2

from livetally_stream.log.base import FORMAT_HEADER, MESSAGE_FORMAT

HEADERS = [(FORMAT_HEADER, b"%d" % MESSAGE_FORMAT)]

_MURMUR2_SEED = 0x9747B28C  # of Kafka's default partitioner, which in aiokafka takes 4 µs a key
_KEPT_FIELD_BYTES = 16 * 1024


class Batch(NamedTuple):
    topic: str
    partition: int
    records: Any  # aiokafka's builder


def batched(
    topic: str, partitions: int, messages: Iterable[tuple[bytes, bytes]], new: Callable[[], Any]
) -> list[Batch]:
    """Fill batches ourselves: the producer's `send` costs ten times as much a message."""
    now, full = time.time_ns() // 1_000_000, []
    filling: dict[int, Any] = defaultdict(new)
    for key, body in messages:
        at = (murmurhash2(key, _MURMUR2_SEED) & 0x7FFFFFFF) % partitions
        while not filling[at].append(timestamp=now, key=key, value=body, headers=HEADERS):
            full.append((at, filling.pop(at)))
    return [Batch(topic, *it) for it in (*full, *filling.items())]


def abridged(state: bytes) -> bytes:
    """Return a state without its large fields, which it names as `omitted`."""
    fields = msgspec.json.decode(state, type=dict[str, msgspec.Raw])
    kept = {name: it for name, it in fields.items() if len(it) <= _KEPT_FIELD_BYTES}
    return msgspec.json.encode({**kept, "omitted": [name for name in fields if name not in kept]})
