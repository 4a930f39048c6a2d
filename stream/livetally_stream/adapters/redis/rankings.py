"""The sorted sets that order items by confidence, and annotators by quality and count."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from livetally.engine.items import Item
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.layout import Keys

BANDS = ("open", "disputed", "settled", "gold")
"""One sorted set holds every item. A score is twice the number of its band, plus its confidence."""

_STEPS = 2**40  # so that a band can be added to a confidence and taken off exactly

ASK_SECONDS = 30  # how long an item that was handed out counts as being worked on


def rank_of(item: Item) -> float:
    """-1 for an item that does not exist."""
    outcome = item.outcome
    band = BANDS.index("gold" if outcome.gold else outcome.state)
    return 2 * band + round(outcome.confidence * _STEPS) / _STEPS if item.exists else -1


class Rankings:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection, self._redis, self._keys = connection, connection.redis, keys

    def band_sizes(self) -> dict[str, int]:
        ranges = [(2 * number, 2 * number + 1) for number in range(len(BANDS))]
        return dict(zip(BANDS, self._counts(self._keys.by_confidence, ranges), strict=True))

    def totals(self) -> dict[str, int]:
        sizes = self.band_sizes()
        return sizes | {
            "items": sum(sizes.values()),
            "settled": sizes["settled"] + sizes["gold"],
            "flagged": self._redis.zcard(self._keys.flagged),
        }

    def least_sure(self, band: str, skip: int, count: int) -> list[tuple[str, float]]:
        """(item, confidence) pairs. Skipping by rank costs nothing, however far it goes."""
        key, floor = self._keys.by_confidence, 2 * BANDS.index(band)
        first = self._redis.zcount(key, "-inf", f"({floor}") + skip
        found = self._redis.zrange(key, first, first + count - 1, withscores=True)
        return [(name.decode(), score - floor) for name, score in found if 0 <= score - floor <= 1]

    def count_up_to(self, band: str, confidence: float, item: str) -> int:
        """How many of the band come no later than this place, whether or not it is taken."""
        key, floor = self._keys.by_confidence, 2 * BANDS.index(band)
        score = floor + confidence
        ranges = [("-inf", end) for end in (f"({floor}", f"({score}", score)]
        before, first, last = self._counts(key, ranges)

        def member(rank: int) -> bytes:
            return b"".join(self._redis.zrange(key, rank, rank))

        return bisect_right(range(last), item.encode(), first, key=member) - before

    def each_least_sure(self, band: str, chunk: int) -> Iterator[list[str]]:
        """The first few thousand in full, then ever sparser samples, to bound the cost."""
        skip = 0
        while found := self.least_sure(band, skip, chunk):
            yield [name for name, _ in found]
            skip, chunk = skip + max(chunk, skip // 4), min(2 * chunk, 1000)

    def annotators(self, by: str, descending: bool, skip: int, count: int) -> list[str]:
        keys = self._keys
        key = {"id": keys.annotator_ids, "quality": keys.by_quality, "n": keys.by_count}[by]
        return _names(self._redis.zrange(key, skip, skip + count - 1, desc=descending))

    def flagged(self, count: int) -> list[str]:
        return _names(self._redis.zrange(self._keys.flagged, 0, count - 1))

    def quality_histogram(self, bins: int) -> list[int]:
        ends = [f"({(number + 1) / bins}" for number in range(bins - 1)] + ["+inf"]
        return self._counts(self._keys.by_quality, [(n / bins, end) for n, end in enumerate(ends)])

    def hand_out(self, items: Sequence[str], count: int, *, only_idle: bool) -> list[str]:
        """See ask.lua."""
        arguments = [count, ASK_SECONDS, int(only_idle), *items]
        return _names(self._connection.run("ask", [self._keys.asked], arguments))

    def _counts(self, key: str, ranges: Sequence[tuple[Any, Any]]) -> list[int]:
        bounds = [bound for pair in ranges for bound in pair]
        return list(self._connection.run("count", [key], bounds))


def _names(found: Sequence[bytes]) -> list[str]:
    return [name.decode() for name in found]
