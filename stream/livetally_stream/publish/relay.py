"""Publishes each project's outbox to its output topics, at least once and in order."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from livetally_stream.adapters.kafka.log import KafkaLog
from livetally_stream.adapters.log import topic_of
from livetally_stream.adapters.redis.outbox import Entry, RelayCursor
from livetally_stream.operations.failures import RETRY_SECONDS, Failures, for_each_project
from livetally_stream.service import Service

# For each type of event: its topic, and the field that keys it.
_OUTPUTS = {
    "estimate": ("estimates", "item"),
    "annotator": ("annotators", "annotator"),
    "rejected": ("rejected", "partition"),
}


def run_relays(service: Service, stop: threading.Event) -> None:
    for_each_project(service, stop, "relay", partial(_relay, service, stop))


def _relay(service: Service, stop: threading.Event, name: str) -> None:
    """A step that fails is repeated, not given up: the producer goes on trying regardless, and
    what it delivered late could land on top of the next relay's newer states.
    """
    log, failures = service.log, Failures()
    assert isinstance(log, KafkaLog)
    cursor = RelayCursor(service.connection, name)

    def insist(step: Callable[[], object]) -> bool:
        while True:
            with failures.logged("relay", name):
                step()
                return True
            if stop.wait(RETRY_SECONDS):
                return False

    began = service.open(name).meta.epoch
    with cursor.hold() as token:
        if token is None:
            return
        entries: list[Entry] = []
        has_published, is_held = False, True

        def read() -> None:
            nonlocal entries, is_held
            found = cursor.unpublished(token)
            entries, is_held = found or [], found is not None

        while not stop.is_set() and insist(read) and is_held:
            if entries and insist(partial(_publish, log, name, entries)):
                has_published = True
                insist(partial(cursor.advance, token, entries))
    if has_published and not is_held and service.open(name).meta.epoch != began:
        insist(cursor.repeat_everything)  # it may have been reading from a deposed primary


def _publish(log: KafkaLog, project: str, entries: Sequence[Entry]) -> None:
    for wanted, (holding, key) in _OUTPUTS.items():
        states = (data for entry in entries for event, data in entry.events if event == wanted)
        messages = [(str(state[key]).encode(), msgspec.json.encode(state)) for state in states]
        log.publish(topic_of(project, holding), messages)
