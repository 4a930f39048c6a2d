"""Finds what a relay that was cut off, or that read a deposed Redis, left in the output topics."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

import msgspec

from livetally_stream.errors import StorageError
from livetally_stream.log.base import Log, topic_of
from livetally_stream.service import Service
from livetally_stream.store.queues.outbox import RelayCursor

TOPICS = {"estimate": "estimates", "annotator": "annotators", "rejected": "rejected"}
"""The topic for each type of event."""

Ends: TypeAlias = Mapping[tuple[str, int], int]  # by topic and partition


class _State(msgspec.Struct):
    epoch: int = 0


def output_ends(log: Log, project: str) -> Ends:
    topics = [topic_of(project, holding) for holding in TOPICS.values()]
    return {(topic, at): end for topic in topics for at, end in log.ends(topic).items()}


def has_stray_messages(service: Service, project: str) -> bool:
    """Whether the output topics have had messages that no relay has counted."""
    held = sum(output_ends(service.log, project).values())  # first, since the count only rises
    counted = RelayCursor(service.connection, project).published_messages()
    return counted is not None and held > counted


def last_epoch(log: Log, ends: Ends) -> int:
    """Return the greatest epoch among the partitions' last messages."""
    epochs = [0]
    for (topic, partition), end in ends.items():
        with suppress(StorageError, msgspec.DecodeError):  # it was erased, or is someone else's
            for message in log.read(topic, partition, end - 1).messages if end else ():
                epochs.append(msgspec.json.decode(message.value or b"", type=_State).epoch)
    return max(epochs)
