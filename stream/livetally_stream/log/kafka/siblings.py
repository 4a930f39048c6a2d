"""Lets a worker wait for all the messages of one small request, so as to count them together.

librdkafka sends each partition's message in a request of its own, so ten records cost the broker
about six requests, and the first to arrive ends the worker's fetch. So each message has a
`livetally-with` header that lists the partition and body size of every message in its append, its
"siblings". The worker waits for the rest: up to 20 ms for the same broker, and 20 ms more for other
brokers.

One message for the whole request would be cheaper. But a changed answer could then reach a
different broker than the original did. If that broker's clock were behind, the original would win.
"""

import struct
from collections.abc import Sequence

from livetally_stream.log.base import Headers, Message, NewMessage, Slice, TopicPartition

_HEADER = "livetally-with"
_SIBLING = struct.Struct(">HH")  # a message's partition, and the size of its body
_MOST_SIBLINGS, _MOST_BYTES = 16, 2**16 - 1  # a larger append is worth several micro-batches
_FRAMING_BYTES = 68  # the least that Kafka adds to a message that is alone in its batch


def sibling_headers(messages: Sequence[NewMessage]) -> Headers:
    """Return the header that lists all of an append's messages, to be put on each of them.

    There is none if the append has only one message, or is large.
    """
    if not 1 < len(messages) <= _MOST_SIBLINGS or any(
        len(it.body) > _MOST_BYTES for it in messages
    ):
        return ()
    return [(_HEADER, b"".join([_SIBLING.pack(it.partition, len(it.body)) for it in messages]))]


class Siblings:
    """Tracks which messages of a multi-partition append have been fetched, and which have not."""

    def __init__(self) -> None:
        self._fetched: dict[TopicPartition, set[bytes]] = {}

    def note(self, place: TopicPartition, read: Slice) -> None:
        self._fetched[place] = {*map(_listed_by, read.messages[-_MOST_SIBLINGS:])}

    def missing(self, topic: str, message: Message) -> dict[TopicPartition, int]:
        """Return the partitions whose part of this message's append has not been fetched yet.

        Each comes with the fewest bytes that fetching its part will bring.
        """
        listed = _listed_by(message)
        framing = _FRAMING_BYTES + sum(2 + len(it) + len(own or b"") for it, own in message.headers)
        sizes = {TopicPartition(topic, at): size for at, size in _SIBLING.iter_unpack(listed)}
        return {
            place: size + framing
            for place, size in sizes.items()
            if listed not in self._fetched.get(place, ())
        }


def _listed_by(message: Message) -> bytes:
    """Return a message's `livetally-with` header, or b"" if it is missing or malformed.

    Any producer can write the header, so it is not trusted.
    """
    listed = dict(message.headers).get(_HEADER) or b""
    count, rest = divmod(len(listed), _SIBLING.size)
    return b"" if rest or count > _MOST_SIBLINGS else listed
