"""Workers' heartbeats in Redis, by which they notice a dead worker sooner than Kafka would.

`livetally:workers` is a hash from each worker's id in the consumer group to its count of beats.
"""

from livetally_stream.store.server.connection import Connection

BEAT_SECONDS = 0.4

_KEY = "livetally:workers"
_MISSED_BEATS = 5


class Heartbeats:
    """Sends this worker's heartbeats, and finds the workers whose heartbeats have stopped.

    Silence is measured in this worker's own beats, and not in time. So neither a wrong clock nor a
    Redis outage makes the other workers seem dead.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._seen: dict[bytes, tuple[bytes, int]] = {}  # by member: its count, and beats missed

    def beat(self, member: str) -> list[str]:
        """Send a heartbeat for `member`, and return the members that have missed five beats.

        `member` is this worker's id in the consumer group, or "" if it has not joined yet.
        """
        own = [("HINCRBY", _KEY, member, 1)] if member else []
        *_, counts = self._connection.each([*own, ("HGETALL", _KEY)])
        seen, self._seen = self._seen, {}
        for name, count in counts.items():
            last, missed = seen.get(name, (b"", 0))
            self._seen[name] = count, missed + 1 if count == last else 0
        return [
            name.decode() for name, (_, missed) in self._seen.items() if missed >= _MISSED_BEATS
        ]

    def forget(self, member: str) -> None:
        self._connection.redis.hdel(_KEY, member)
