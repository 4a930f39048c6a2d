"""Times a backlog from the annotations topic to the estimates topic."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from benchmarks.speed.deployment import Deployment
from benchmarks.speed.topics import Kafka, Messages, Record, topic_of
from benchmarks.speed.trial import CheckError

_SAMPLE_SECONDS = 0.04


class Sample(NamedTuple):
    seconds: float  # since the first message was sent
    ends: dict[int, int]  # of the estimates topic
    cpu: dict[str, float]


class _State(msgspec.Struct):
    item: str
    n: int


def time_intake(
    deployment: Deployment,
    project: str,
    records: Sequence[Record],
    encode: Callable[[Sequence[Record]], Messages],
    others: int = 0,
) -> Sample:
    """Send answers to a project that has none, and return when its last state was published.

    That is when the estimates topic first held, for every item, a state that counts all its
    answers. Only end offsets are sampled meanwhile. The topic is read afterwards, to find which
    sample it was. `others` counts the records that were sent before, such as features.
    """
    kafka, estimates = deployment.kafka, topic_of(project, "estimates")
    messages, answers = encode(records), Counter(items_in(records))
    kafka.connect(topic_of(project))
    with _sampling(deployment, estimates) as samples:
        kafka.send(topic_of(project), messages)
        deployment.wait_until_counted(project, len(records), others=others)
        deployment.wait_until_published(project)
        needed = _offsets_of_last_states(kafka, estimates, answers)
    return next(it for it in samples if all(it.ends[at] > last for at, last in needed.items()))


def items_in(records: Sequence[Record]) -> Iterator[str]:
    """Yield the item that each record answers, or the two that it compares."""
    return (it[field] for it in records for field in ("item", "left", "right") if field in it)


@contextmanager
def _sampling(deployment: Deployment, topic: str) -> Iterator[list[Sample]]:
    samples: list[Sample] = []
    done, meter, began = threading.Event(), deployment.cpu_meter(), time.perf_counter()

    def sample() -> None:
        is_last = False
        while not is_last:
            is_last = done.wait(_SAMPLE_SECONDS)
            ends = deployment.kafka.ends(topic)
            samples.append(Sample(time.perf_counter() - began, ends, meter.read()))

    with ThreadPoolExecutor(1) as thread:
        sampler = thread.submit(sample)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()


def _offsets_of_last_states(kafka: Kafka, topic: str, answers: Counter[str]) -> dict[int, int]:
    """Return the offset, in each partition, by which every item has had its full count."""
    waiting, offsets, decode = dict(answers), {}, msgspec.json.Decoder(_State).decode
    for batch in kafka.read(topic):
        for message in batch:
            state = decode(message.value() or b"")
            if waiting.get(state.item) == state.n:
                del waiting[state.item]
                offsets[message.partition() or 0] = message.offset() or 0
        if not waiting:
            return offsets
    raise CheckError(f"{len(waiting):,} items never had a state with all their answers on {topic}")
