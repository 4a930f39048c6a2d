"""Workers' heartbeats, by which they notice a dead one sooner than Kafka may."""

from livetally_stream.store.server.connection import Connection

BEAT_SECONDS = 0.4

_KEY = "livetally:workers"
_MISSED_BEATS = 5


class Heartbeats:
    """Counts beats rather than time, so neither clocks nor an outage make the others seem dead."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._seen: dict[bytes, tuple[bytes, int]] = {}  # each one's count, and for how many beats

    def beat(self, member: str) -> list[str]:
        """Say that this member of the group lives, if it has joined. Returns those that do not."""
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
