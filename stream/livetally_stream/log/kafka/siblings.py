"""Lets a worker wait for the rest of a small append, so that a request is one micro-batch.

librdkafka sends each partition's message in a request of its own, and the first to arrive ends the
worker's fetch. So each message lists its siblings, the other messages of its append, in a header.
"""

import struct
from collections.abc import Sequence

from livetally_stream.log.base import Headers, Message, NewMessage, Slice, TopicPartition

_HEADER = "livetally-with"
_SIBLING = struct.Struct(">HH")  # a message's partition, and the size of its body
_MOST_SIBLINGS, _MOST_BYTES = 16, 2**16 - 1  # a larger append is worth several micro-batches
_FRAMING_BYTES = 68  # the least that Kafka adds to a message that is alone in its batch


def sibling_headers(messages: Sequence[NewMessage]) -> Headers:
    """Return the header for each message of an append, if the append is small and has several."""
    if not 1 < len(messages) <= _MOST_SIBLINGS or any(
        len(it.body) > _MOST_BYTES for it in messages
    ):
        return ()
    return [(_HEADER, b"".join([_SIBLING.pack(it.partition, len(it.body)) for it in messages]))]


class Siblings:
    """Remembers which appends each partition's last fetch had messages of."""

    def __init__(self) -> None:
        self._fetched: dict[TopicPartition, set[bytes]] = {}

    def note(self, place: TopicPartition, read: Slice) -> None:
        self._fetched[place] = {*map(_listed_by, read.messages[-_MOST_SIBLINGS:])}

    def missing(self, topic: str, message: Message) -> dict[TopicPartition, int]:
        """Return the least bytes that each partition has yet to bring of this message's append."""
        listed = _listed_by(message)
        framing = _FRAMING_BYTES + sum(2 + len(it) + len(own or b"") for it, own in message.headers)
        sizes = {TopicPartition(topic, at): size for at, size in _SIBLING.iter_unpack(listed)}
        return {
            place: size + framing
            for place, size in sizes.items()
            if listed not in self._fetched.get(place, ())
        }


def _listed_by(message: Message) -> bytes:
    """Return a message's list of siblings. Any producer can write the header, so it is checked."""
    listed = dict(message.headers).get(_HEADER) or b""
    count, rest = divmod(len(listed), _SIBLING.size)
    return b"" if rest or count > _MOST_SIBLINGS else listed
