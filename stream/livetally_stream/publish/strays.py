"""Finds stray messages in the output topics: any that the current publisher has not recorded.

A worker that has lost its partitions, or that reads a replaced Redis primary, can publish an old
state on top of a newer one. The remedy is to publish every state again under a higher epoch, the
number by which consumers tell newer states from older.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from livetally_stream.errors import StorageError
from livetally_stream.log.base import Ends, Log, TopicPartition, topic_of
from livetally_stream.service import Service
from livetally_stream.store.queues.outbox import Pending, RelayCursor

logger = logging.getLogger(__name__)

TOPICS = {"estimate": "estimates", "annotator": "annotators", "rejected": "rejected"}
"""The topic for each type of event."""

_KEY_FIELDS = {"estimate": "item", "annotator": "annotator"}  # of the events that are states


class _State(msgspec.Struct):
    epoch: int = 0
    item: str | None = None
    annotator: str | None = None


def output_ends(log: Log, project: str) -> Ends:
    topics = [topic_of(project, holding) for holding in TOPICS.values()]
    return {TopicPartition(it, at): end for it in topics for at, end in log.ends(it).items()}


def check_for_strays(service: Service, project: str) -> None:
    """Have every state published again if stale messages follow newer ones in the output topics.

    The same check is made whenever events are published, so this one is for idle projects.
    """
    ends = output_ends(service.log, project)  # first, so that they hold no later publication
    pending = RelayCursor(service.connection, project).advance(None)
    # Under a backlog the relay soon writes to every partition, and so checks them itself.
    if pending and pending.recorded.epoch == pending.epoch and not pending.is_full:
        renew_epoch_after_strays(service, project, pending, ends)


def renew_epoch_after_strays(service: Service, project: str, pending: Pending, ends: Ends) -> bool:
    """Have every state published again if an unexpected output message could be its key's last.

    Returns whether that was needed. Publishing again starts a new epoch, a rising number that each
    published state carries. An unexpected message is ignored if its epoch is no later than the
    current one, and its key is about to be published anyway. That is true of the keys in `pending`,
    and of every key when an epoch has just begun.
    """
    is_start = pending.recorded.epoch != pending.epoch
    starts = {at: end - 1 for at, end in ends.items()} if is_start else pending.recorded.positions
    groups = [events for entry in pending.entries for events in entry.events]
    for type, field in _KEY_FIELDS.items():
        coming = {key for events in groups if events.type == type for key in events.keys}
        for state in _states(service.log, topic_of(project, TOPICS[type]), starts, ends):
            if state.epoch > pending.epoch or not (is_start or getattr(state, field) in coming):
                logger.warning(
                    "project %s has stray messages; every state is emitted again", project
                )
                service.renew_epoch(project, past=state.epoch)
                return True
    return False


def _states(log: Log, topic: str, starts: Ends, ends: Ends) -> Iterator[_State]:
    """Decode each message of an output topic between two offsets, to say whose state it is.

    Each result has the item or annotator, and the epoch: a number that rises when all states are
    published again. A message that cannot be decoded gives a `_State` whose fields have their
    default values.
    """
    for place, end in ends.items():
        if place.topic == topic and (start := max(starts.get(place, 0), 0)) < end:
            with suppress(StorageError):  # it was erased, with an earlier project of this name
                for read in log.scan(topic, {place.partition: start}, {place.partition: end}):
                    for message in read.messages:
                        try:
                            yield msgspec.json.decode(message.value or b"", type=_State)
                        except msgspec.DecodeError:
                            yield _State()
