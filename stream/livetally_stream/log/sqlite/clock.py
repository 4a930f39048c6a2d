"""Chooses each message's time, so that times never fall within a topic, even if the clock does.

If the clock turns out to have been fast, the messages from the future are dated back to a minute
before the present. Their times are squeezed together and keep their order, and the same is done to
their records' own times. Each such message gets a `livetally-moved` header, which is a `Move` as
msgpack. A worker that sees the times fall has the project replayed.

The messages keep their times if the clock looks slow instead: if it shows a date before 2026, or if
the future messages look like ordinary history. They look like history if they are spread over a
long period: one that is over a day longer than the gap between now and the earliest of them.
"""

import logging
import sqlite3
import time
from bisect import bisect_right
from datetime import UTC, datetime

import msgspec

from livetally_stream.log.base import CONTROL_TOPIC, Message, Move

logger = logging.getLogger(__name__)

_SECOND, _HOUR, _DAY = 1000, 3_600_000, 86_400_000  # in milliseconds, like the log's times
_SMALL_STEP = 5 * _SECOND  # that a clock may go back without any message being moved
# Messages are moved to this far before the present, so that a revision still in transit wins.
_IN_TRANSIT = 60 * _SECOND
_EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp() * _SECOND  # an earlier clock was reset

_MOVE_HEADER = "livetally-moved"

_encode = msgspec.msgpack.encode
_decode_headers = msgspec.msgpack.Decoder(list[tuple[str, bytes | None]]).decode
_decode_move = msgspec.msgpack.Decoder(Move).decode


def next_time(db: sqlite3.Connection, topic: str) -> int:
    """Return the time for a topic's next messages. Call it in the transaction that adds them.

    The record with the latest time wins. So an answer logged while the clock was fast would
    override any correction of it, until the real time caught up. To prevent that, such messages are
    first redated to just before the present.
    """
    now = time.time_ns() // 1_000_000
    query = "SELECT timestamp FROM messages WHERE topic = ? ORDER BY position DESC LIMIT 1"
    [latest] = db.execute(query, (topic,)).fetchone() or [0]
    # The control topic is never dated again: messages refer to settings by their time in it.
    if topic == CONTROL_TOPIC:
        return max(now, latest + 1)
    if latest - now > _SMALL_STEP and now > _EARLIEST and _move_back(db, topic, now, latest):
        return now
    return int(max(now, latest))


def stored_message(position: int, timestamp: int, body: bytes, packed: bytes | None) -> Message:
    """Build a `Message` from its SQLite row, with any corrections of its time from its headers."""
    headers = _decode_headers(packed) if packed else []
    moves = [_decode_move(value or b"") for name, value in headers if name == _MOVE_HEADER]
    return Message(position, timestamp, body, headers, moves)


def _move_back(db: sqlite3.Connection, topic: str, now: int, latest: int) -> bool:
    """Redate a topic's future-dated messages to just before `now`, keeping their order.

    Returns False, and changes nothing, if it looks as though the clock is now slow instead.
    """

    def time_at(position: int) -> int:
        query = "SELECT timestamp FROM messages WHERE topic = ? AND position = ?"
        [timestamp] = db.execute(query, (topic, position)).fetchone() or [0]  # 0 if it is erased
        return int(timestamp)

    [last] = db.execute("SELECT max(position) FROM messages WHERE topic = ?", (topic,)).fetchone()
    first_ahead = time_at(bisect_right(range(last), now, key=time_at))
    # A fast clock leaves a short run of messages far ahead. A slow one has ordinary history ahead.
    if latest - first_ahead > first_ahead - now + _DAY:
        return False
    # The last two minutes get 30 s, the empty time up to an hour before the future messages gets
    # 1 s, and those messages get the rest. Times that are close together then still stay apart.
    start = now - 2 * _IN_TRANSIT
    old = [start, now, max(first_ahead - _HOUR, now + 1), latest]
    new = [start, start + _IN_TRANSIT // 2, start + _IN_TRANSIT // 2 + _SECOND, now - _IN_TRANSIT]
    select = "SELECT timestamp, headers FROM messages WHERE topic = ? AND position = ?"
    update = "UPDATE messages SET timestamp = ?, headers = ? WHERE topic = ? AND position = ?"
    for position in range(bisect_right(range(last), start, key=time_at), last + 1):
        timestamp, packed = db.execute(select, (topic, position)).fetchone()
        move, headers = Move(timestamp, old, new), _decode_headers(packed) if packed else []
        packed = _encode([*headers, (_MOVE_HEADER, _encode(move))])
        db.execute(update, (move.applied(1000 * timestamp) // 1000, packed, topic, position))
    logger.warning("the clock was fast, so the latest messages of %s are dated again", topic)
    return True
