"""Buffers the messages that were fetched from a partition until the worker counts them."""

from collections import deque
from collections.abc import Iterable

from livetally_stream.log.base import Message, Slice

_BYTES_BESIDE_A_VALUE = 200  # the objects that hold a message


class Buffer:
    """Holds every message of one partition from offset `start` up to `end`, with none missing."""

    def __init__(self, partition: int, start: int) -> None:
        self.partition, self.start, self.end = partition, start, start
        self.size = 0
        self._fetches: deque[tuple[Slice, int]] = deque()

    def add(self, fetched: Slice) -> bool:
        """Append the fetched messages that the buffer does not have yet.

        Returns False, and adds nothing, if the fetch starts past the buffer's end and would leave a
        gap.
        """
        if fetched.start > self.end:
            return False
        if fetched.end > self.end:
            if fetched.start < self.end:
                new = [message for message in fetched.messages if message.offset >= self.end]
                fetched = fetched._replace(start=self.end, messages=new)
            size = _size(fetched.messages)
            self._fetches.append((fetched, size))
            self.end, self.size = fetched.end, self.size + size
        return True

    def take(self, most_bytes: int) -> Slice:
        """Remove and return the oldest messages, stopping once they add up to `most_bytes`."""
        start, messages = self.start, list[Message]()
        while self._fetches and most_bytes > 0:
            fetched, size = self._fetches.popleft()
            if size > most_bytes:
                fetched, rest = _split(fetched, most_bytes)
                if rest.end > rest.start:
                    self._fetches.appendleft((rest, _size(rest.messages)))
                    size -= self._fetches[0][1]
            messages += fetched.messages
            self.start, self.size, most_bytes = fetched.end, self.size - size, most_bytes - size
        return Slice(self.partition, start, self.start, messages)


def _size(messages: Iterable[Message]) -> int:
    return sum([len(message.value or b"") + _BYTES_BESIDE_A_VALUE for message in messages])


def _split(whole: Slice, most_bytes: int) -> tuple[Slice, Slice]:
    count = 0
    while most_bytes > 0:
        most_bytes -= len(whole.messages[count].value or b"") + _BYTES_BESIDE_A_VALUE
        count += 1
    middle = whole.messages[count - 1].offset + 1
    first = whole._replace(end=middle, messages=whole.messages[:count])
    return first, whole._replace(start=middle, messages=whole.messages[count:])
