"""Publishes each project's outbox to its output topics, at least once and in order."""

import threading
from functools import partial

import msgspec

from livetally_stream.log.base import topic_of
from livetally_stream.log.kafka import KafkaLog
from livetally_stream.service import Service
from livetally_stream.store.outbox import RelayCursor
from livetally_stream.supervision import for_each_project

# For each type of event: its topic, and the field that keys it.
_OUTPUTS = {
    "estimate": ("estimates", "item"),
    "annotator": ("annotators", "annotator"),
    "rejected": ("rejected", "partition"),
}


def run_relays(service: Service, stop: threading.Event) -> None:
    for_each_project(service, stop, "relay", partial(_relay, service, stop))


def _relay(service: Service, stop: threading.Event, name: str) -> None:
    assert isinstance(service.log, KafkaLog)
    service.open(name)
    cursor = RelayCursor(service.connection, name)
    outputs = {event: (topic_of(name, holding), key) for event, (holding, key) in _OUTPUTS.items()}
    with cursor.hold() as token:
        while token and not stop.is_set() and (entries := cursor.unpublished(token)) is not None:
            messages = [
                (
                    outputs[event][0],
                    msgspec.json.encode(data),
                    str(data[outputs[event][1]]).encode(),
                )
                for entry in entries
                for event, data in entry.events
                if event in outputs
            ]
            if entries:
                service.log.publish(messages)
                cursor.advance(entries)
