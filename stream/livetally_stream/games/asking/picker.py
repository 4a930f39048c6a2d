"""What every way of choosing items has in common."""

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
    """Chooses for the requests of one moment, and reads small items once for them all.

    It never picks an item that the annotator has answered, or one that they already hold. Nor
    does it pick the gold that is `reserved` for the entry test.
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
        """Draw the gold to hide among so many other items, so that it is this share of them all."""
        wanted = draw_count(others, rate / (1 - rate))
        return self.gold_items(annotator, wanted, held) if wanted else []

    def finish(self) -> None:  # noqa: B027
        """Record what was picked, if picking has not."""

    def states(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        return (item.state(name) for name, item in self.read(names))

    def read(self, names: Collection[str]) -> Iterator[tuple[str, Item]]:
        """Yield each of these items, or BLANK where none is stored. Do not hold them all."""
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
        """Go through chunks of items only until enough are found."""
        found: dict[str, None] = {}
        for names in chunks:
            found |= dict.fromkeys(self.unseen(names, annotator, held))
            if len(found) >= wanted:
                break
        return [*found][:wanted]

    def take_idle_first(
        self, chunks: Iterable[Sequence[str]], wanted: int, most_busy: float = math.inf
    ) -> list[str]:
        """Hand out idle items from chunks that go best first. Share busy ones if those run out."""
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
