"""Reads a project's items in order: by state and confidence, or by priority.

An item's "band" is its state: open, disputed, settled or gold. Each partition has its own sorted
sets, so a page of results merges a page from each partition.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import chain

from livetally.engine.store.items import BANDS, ItemHeaders
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.server.connection import Connection

# One sorted set holds a partition's items. A score is its band's floor plus its confidence.
_STEPS = 2**40  # in a confidence of 1; scores are whole numbers, and so exact
_FLOORS = {band: 2 * number * _STEPS for number, band in enumerate(BANDS)}
_CHUNK = 1000

LEAST_CONFIDENCE = 1 / _STEPS  # that ranks above the items with no answer


def scores_of(headers: ItemHeaders) -> list[float]:
    """Return the items' scores in the `by_confidence` sorted set: by state, then confidence.

    An item that has answers ranks above those that have none, even if its confidence is 0.
    This is plain Python, because a partition often has one item to write, too few for NumPy.
    """
    rows = zip(*(headers[it].tolist() for it in ("band", "confidence", "n")), strict=True)
    return [
        ((2.0 * band + max(confidence, LEAST_CONFIDENCE * (n > 0))) * _STEPS + 0.5) // 1.0
        for band, confidence, n in rows
    ]


class Rankings:
    def __init__(self, connection: Connection, keys: Sequence[PartitionKeys]) -> None:
        self._connection = connection
        self._keys = [partition.by_confidence for partition in keys]
        self._priorities = [partition.by_priority for partition in keys]

    def totals(self) -> dict[str, int]:
        """Count the items in each state."""
        bounds = [bound for floor in _FLOORS.values() for bound in (floor, floor + _STEPS)]
        counts = self._connection.run_each("count", [([key], bounds) for key in self._keys])
        sizes: dict[str, int] = dict(zip(BANDS, map(sum, zip(*counts, strict=True)), strict=True))
        return sizes | {"items": sum(sizes.values()), "settled": sizes["settled"] + sizes["gold"]}

    def unanswered(self) -> int:
        """Count the open items that have no answers and no estimate."""
        calls = [([key], [_FLOORS["open"]] * 2) for key in self._keys]
        return sum(chain(*self._connection.run_each("count", calls)))

    def least_sure(
        self, bands: Sequence[str], count: int, after: tuple[float, str] = (0, ""), skip: int = 0
    ) -> list[tuple[float, str]]:
        """List the least confident items in these states, as sorted (confidence, item) pairs.

        `bands` names the states. Up to `count` pairs are read for each state in each partition, so
        the result may have more than `count`. Each read starts after the pair `after`, and first
        skips `skip` items.
        """
        start, item = round(after[0] * _STEPS), after[1]
        calls = [
            ([key], [_FLOORS[band] + start, item, _FLOORS[band] + _STEPS, skip, count])
            for band in bands
            for key in self._keys
        ]
        return sorted(
            (float(score) % (2 * _STEPS) / _STEPS, name.decode())
            for page in self._connection.run_each("page", calls)
            for name, score in zip(page[::2], page[1::2], strict=True)
        )

    def each_least_sure(self, band: str, chunk: int) -> Iterator[list[str]]:
        """Yield chunks of the ids of the items in one state (`band`), least confident first.

        The first few thousand items are all yielded. Further down the list, only an ever thinner
        sample is yielded, to bound the cost.
        """
        skip, count = 0, chunk
        while found := self.least_sure([band], count, skip=skip):
            while found:
                yield [name for _, name in found[:chunk]]
                found, chunk = found[chunk:], min(2 * chunk, _CHUNK)
            skip, count = skip + max(count, skip // 4), max(chunk // len(self._keys), 1)

    def each_in(self, band: str) -> Iterator[list[str]]:
        """Yield the id of every item in one state (`band`), in chunks."""
        skip, count = 0, math.ceil(_CHUNK / len(self._keys))
        while found := self.least_sure([band], count, skip=skip):
            yield [name for _, name in found]
            skip += count

    def sample(self, band: str, count: int, *, answered: bool) -> list[str]:
        """Draw about `count` random items in one state (`band`).

        `answered` chooses between the items that have an estimate and the items that have none.
        """
        floor, each = _FLOORS[band], math.ceil(count / len(self._keys))
        scores = (floor + 1, floor + _STEPS) if answered else (floor, floor)
        calls = [([key], [*scores, each, random.random()]) for key in self._keys]
        found = [*map(bytes.decode, chain(*self._connection.run_each("sample", calls)))]
        return random.sample(found, len(found))

    def by_priority(self, count: int) -> list[str]:
        """List the `count` open items with the highest priority. Items with none are left out."""
        reads = [("ZRANGE", key, 0, count - 1, "WITHSCORES") for key in self._priorities]
        found = sorted(
            (float(score), name.decode())
            for page in self._connection.each(reads)
            for name, score in zip(page[::2], page[1::2], strict=True)
        )
        return [name for _, name in found[:count]]

    def scores(self) -> dict[str, int]:
        """Read every item's score in the `by_confidence` sorted sets, by id."""
        found = (self._connection.redis.zrange(key, 0, -1, withscores=True) for key in self._keys)
        return {name.decode(): int(score) for pairs in found for name, score in pairs}
