"""Reads and writes a control topic whose earlier messages have been replaced by copies.

To erase an entry, the entries that stay are copied to the end of the topic, and everything before a
"cut" offset is deleted. A copy's `livetally-copy` header is `<attempt> <offset> <time>`, with its
original's offset and time, so revisions and the history of settings stay as they were.

The copies count only once a closing message, whose header is `<attempt> <cut>`, has been written. A
new reader then takes the copies, followed by the other messages from the cut onwards. A process
that is up to date skips the copies, and a process that finds its next message gone reads the topic
again.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from livetally_stream.errors import StorageError
from livetally_stream.log.base import CONTROL_TOPIC, COPY_HEADER, Log, Message, NewMessage

_MARK = re.compile(rb"(\w+) (\d{1,18})(?: (\d{1,18}))?")  # a closing message has no time
_COPIES_AT_ONCE = 1000


class Standing(NamedTuple):
    """The control topic's effective messages, with copies in place of any deleted originals."""

    cut: int  # the messages before this offset come from copies
    messages: list[Message]  # with the offsets and times of their originals
    end: int


def is_copy(message: Message) -> bool:
    return COPY_HEADER in dict(message.headers)


def read_standing(log: Log) -> Standing:
    """Read the whole control topic, with copies in place of any deleted originals.

    If a rewrite deletes messages during the read, the read starts again.
    """
    while True:
        start = log.starts(CONTROL_TOPIC)[0]
        try:
            return _standing_from(log, start)
        except StorageError:
            if log.starts(CONTROL_TOPIC)[0] == start:
                raise


def write_copies(log: Log, cut: int, messages: Sequence[Message]) -> None:
    """Append copies of these messages, to replace all of the control topic before offset `cut`."""
    attempt = secrets.token_hex(8).encode()

    def copy(body: bytes, mark: bytes) -> NewMessage:
        return NewMessage(0, body, [(COPY_HEADER, b"%s %s" % (attempt, mark))])

    copies = [copy(it.value or b"", b"%d %d" % (it.offset, it.timestamp)) for it in messages]
    for start in range(0, len(copies), _COPIES_AT_ONCE):
        log.append(CONTROL_TOPIC, copies[start : start + _COPIES_AT_ONCE])
    log.append(CONTROL_TOPIC, [copy(b"{}", b"%d" % cut)])


def _standing_from(log: Log, start: int) -> Standing:
    end = log.ends(CONTROL_TOPIC)[0]
    others, copies = list[Message](), defaultdict[bytes, dict[int, Message]](dict)
    cut, chosen = 0, b""
    for message in log.messages(CONTROL_TOPIC, {0: start}, {0: end}):
        if not is_copy(message):
            others.append(message)
        elif mark := _MARK.fullmatch(dict(message.headers)[COPY_HEADER] or b""):
            attempt, offset, time = mark[1], int(mark[2]), mark[3]
            if time:
                copies[attempt][offset] = Message(offset, int(time), message.value)
            elif offset >= cut:
                cut, chosen = offset, attempt
    if cut < start:
        raise StorageError(
            f"{CONTROL_TOPIC} does not have offset {cut}: messages that livetally needs have "
            "been deleted; restore the topic"
        )
    earlier = [copies[chosen][offset] for offset in sorted(copies[chosen])]
    return Standing(cut, earlier + [it for it in others if it.offset >= cut], end)
