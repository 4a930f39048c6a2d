"""The base class of the strategies that choose which items to hand to annotators."""

import math
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from livetally.engine.store.items import Item
from livetally_stream.service import OpenProject

_KEPT_BYTES = 8 * 2**20  # of items as they are stored
_BYTES_BESIDE_AN_ITEM = 300


def draw_count(trials: int, chance: float) -> int:
    return sum(random.random() < chance for _ in range(trials))


class Picker(ABC):
    """Chooses items for one batch of requests, and caches the items that it reads for them.

    It never picks an item that the annotator has answered or has already been handed. Nor does it
    pick the gold that is `reserved` for the entry test.
    """

    def __init__(self, opened: OpenProject) -> None:
        self.opened = opened
        self.reserved: Collection[str] = ()
        self._items: dict[str, Item] = {}
        self._bytes = 0

    @abstractmethod
    def open_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]: ...

    @abstractmethod
    def gold_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]: ...

    def hidden_gold(
        self, annotator: str, rate: float, others: int, held: Collection[str]
    ) -> list[str]:
        """Pick gold items to mix with `others` ordinary items, making about `rate` of the total."""
        wanted = draw_count(others, rate / (1 - rate))
        return self.gold_items(annotator, wanted, held) if wanted else []

    def finish(self) -> None:  # noqa: B027
        """Save the batch's picks to Redis. A picker that saves as it goes does nothing here."""

    def states(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        return (item.state(name) for name, item in self.read(names))

    def read(self, names: Collection[str]) -> Iterator[tuple[str, Item]]:
        """Yield (id, item) for each of these ids, with `BLANK` for an item that is not stored.

        The items may be large, so the caller should not keep them all.
        """
        unique = [*dict.fromkeys(names)]
        for at, name in enumerate(unique):
            if name not in self._items:
                if self._bytes > _KEPT_BYTES:
                    self._items, self._bytes = {}, 0
                missing = (it for it in unique[at:] if it not in self._items)
                self._items |= (chunk := next(self.opened.items.chunks(missing)))
                self._bytes += sum(chunk.sizes) + _BYTES_BESIDE_AN_ITEM * len(chunk)
            yield name, self._items[name]

    def read_ahead(self, names: Collection[str]) -> None:
        """Read together the items that will be wanted one by one, to save round trips."""
        deque(self.read(names), maxlen=0)

    def unseen(self, names: Collection[str], annotator: str, held: Collection[str]) -> list[str]:
        found = self.read([name for name in names if name not in self.reserved])
        return [name for name, item in found if name not in held and not item.knows(annotator)]

    def first_unseen(
        self, chunks: Iterable[Collection[str]], annotator: str, wanted: int, held: Collection[str]
    ) -> list[str]:
        """Return the first `wanted` item ids in `chunks` that are new to the annotator.

        That excludes items that they have answered, and those in `held`, which they were already
        handed.
        """
        found: dict[str, None] = {}
        for names in chunks:
            found |= dict.fromkeys(self.unseen(names, annotator, held))
            if len(found) >= wanted:
                break
        return [*found][:wanted]

    def take_idle_first(
        self, chunks: Iterable[Sequence[str]], wanted: int, most_busy: float = math.inf
    ) -> list[str]:
        """Hand out `wanted` items, preferring those that no one is working on.

        `chunks` has the candidates' ids, best first. If too few are idle, the least busy make up
        the rest. The search for idle items stops once it has seen more than `wanted + most_busy`
        candidates.
        """
        hand_outs, chosen, busy = self.opened.hand_outs, list[str](), list[str]()
        for names in chunks:
            others = [name for name in names if name not in chosen]
            chosen += hand_outs.take(others, wanted - len(chosen), only_idle=True)
            if len(chosen) == wanted:
                return chosen
            if len(busy := busy + others) > wanted + most_busy:
                break
        others = [name for name in dict.fromkeys(busy) if name not in chosen]
        return chosen + hand_outs.take(others, wanted - len(chosen), only_idle=False)
