"""Reads a project's annotators from Redis: their states, statistics and sorted lists."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from livetally.annotators import Confusion, Review, annotator_row
from livetally.arrays import Floats
from livetally.engine.live.shares import Share, ShareSum
from livetally.methods.block import Statistics, Widths
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.chunks import CHUNK_BYTES
from livetally_stream.store.server.connection import Connection
from livetally_stream.store.server.sorted_sets import bounds, members

# An annotator's record is a row of doubles: these, and then their statistics.
N, QUALITY, CHECKED, VERSION, EPOCH, ANNOUNCED_QUALITY, GENERATION, ACTIVE, STATISTICS = range(9)

decode_share = msgspec.msgpack.Decoder(Share).decode

_decode_review = msgspec.json.Decoder(Review).decode
_NO_REVIEW = Review()
_CHUNK, _FIRST_READ = 1000, 128


def review_of(record: bytes | None) -> Review:
    return _decode_review(record) if record else _NO_REVIEW


def annotator_state(name: str, header: Sequence[float], review: Review) -> dict[str, Any]:
    """Build an annotator's state as the API gives it.

    `header` has the leading numbers of their stored record, and `review` is what the last full
    recomputation (resync) found out about them.
    """
    state = annotator_row(name, header[QUALITY], header[CHECKED], int(header[N]), review)
    state["banned"] = review.banned
    state["version"], state["epoch"] = int(header[VERSION]), int(header[EPOCH])
    return state


def as_rows(records: Sequence[bytes | None], generation: int, width: int) -> Floats:
    """Unpack annotators' records into a table, with a row for each record.

    A missing record becomes zeros. So do statistics from another `generation`, which were made
    under an earlier method or classes.
    """
    size, header = 8 * (STATISTICS + width), 8 * STATISTICS
    fitted = [
        it if it and len(it) == size else (it or b"")[:header].ljust(size, b"\0") for it in records
    ]
    rows = np.frombuffer(bytearray().join(fitted), "<f8").reshape(-1, STATISTICS + width)
    rows[rows[:, GENERATION] != generation, STATISTICS:] = 0
    rows[:, GENERATION] = generation
    return rows


def project_statistics(record: bytes | None, widths: Widths) -> Floats:
    return np.frombuffer(record, "<f8") if record else np.zeros(widths.project)


class AnnotatorStore:
    def __init__(self, connection: Connection, keys: ProjectKeys) -> None:
        self._connection, self._redis, self._keys = connection, connection.redis, keys

    def states(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Read these annotators' states as the API gives them, leaving out unknown annotators.

        With many classes a record is large, so the size of the first few records decides how many
        are read at a time.
        """
        states, done, count = list[dict[str, Any]](), 0, _FIRST_READ
        while some := names[done : done + count]:
            records, reviews = self.records(some)
            states += (
                annotator_state(
                    name, np.frombuffer(record, "<f8", STATISTICS).tolist(), review_of(text)
                )
                for name, record, text in zip(some, records, reviews, strict=True)
                if record
            )
            if largest := max(map(len, filter(None, records)), default=0):
                count = CHUNK_BYTES // largest + 1
            done += len(some)
        return states

    def records(self, names: Sequence[str]) -> list[list[bytes | None]]:
        """Read two lists, still encoded: these annotators' records, and their reviews."""
        keys = (self._keys.annotators, self._keys.reviews)
        return (
            self._connection.each([("HMGET", key, *names) for key in keys]) if names else [[], []]
        )

    def statistics(self, names: Sequence[str], generation: int, widths: Widths) -> Statistics:
        """Read these annotators' statistics, including updates that are still queued in Redis."""
        keys = [
            self._keys.checkpoint,
            self._keys.statistics,
            self._keys.inbox,
            self._keys.annotators,
        ]
        stored_generation, project, records, pending = self._connection.run(
            "statistics", keys, names
        )
        rows = as_rows([*chain.from_iterable(records)], generation, widths.annotator)[
            :, STATISTICS:
        ]
        totals = project_statistics(
            project if int(stored_generation or 0) == generation else None, widths
        )
        if pending:
            added = ShareSum(generation, widths, map(decode_share, pending)).statistics(names)
            rows, totals = rows + added.annotators, totals + added.project
        return Statistics(np.ascontiguousarray(rows), totals)

    def flags(self, names: Sequence[str]) -> dict[str, str | None]:
        reviews = self._redis.hmget(self._keys.reviews, names) if names else []
        return {name: review_of(it).flag for name, it in zip(names, reviews, strict=True)}

    def confusion(self, annotator: str) -> Confusion | None:
        found = self._redis.hget(self._keys.confusions, annotator)
        return msgspec.json.decode(found) if found else None

    def ids(
        self, after: str = "", chunk: int = _CHUNK, *, inactive: bool = True
    ) -> Iterator[list[str]]:
        """Yield the annotators' ids that follow `after`, in order, a chunk at a time.

        With `inactive=False`, leave out the annotators who have neither an answer in force nor a
        ban.
        """
        keys = [self._keys.annotator_ids, *[self._keys.inactive_ids] * inactive]
        return members(self._connection, keys, bounds(after), chunk)

    def ranked(self, by: str, descending: bool, skip: int, count: int) -> list[str]:
        keys = self._keys
        key = {"id": keys.annotator_ids, "quality": keys.by_quality, "n": keys.by_count}[by]
        return [
            *map(bytes.decode, self._redis.zrange(key, skip, skip + count - 1, desc=descending))
        ]

    def flagged(self, count: int) -> list[str]:
        return [*map(bytes.decode, self._redis.zrange(self._keys.flagged, 0, count - 1))]

    def flagged_count(self) -> int:
        return int(self._redis.zcard(self._keys.flagged))

    def active_since(self, time: float) -> int:
        """Count the annotators who have had an answer counted since this Unix time."""
        return int(self._redis.zcount(self._keys.last_answered, time, "+inf"))

    def answered_since(self, time: float) -> list[str]:
        """List the annotators who have had an answer counted since one second before this time."""
        found = self._redis.zrange(self._keys.last_answered, int(time) - 1, "+inf", byscore=True)
        return [*map(bytes.decode, found)]

    def quality_histogram(self, bins: int) -> list[int]:
        ends = [f"({(number + 1) / bins}" for number in range(bins - 1)] + ["+inf"]
        ranges = [bound for number, end in enumerate(ends) for bound in (number / bins, end)]
        return list(self._connection.run("count", [self._keys.by_quality], ranges))
