"""Finds the credit that an annotator's answers of one day get on each other's items.

Each paid answer is a card that holds its value and its item's estimate. A day's cards form a ring,
in order of their items' hashes, and each value is scored against the next card's estimate. That is
a shuffle which depends only on the items, and in which a card affects only its two neighbours.
"""

import hashlib
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from livetally.annotators.points import WHOLE
from livetally.engine.store.items import END
from livetally.kinds.base import Kind, Outcome

PLACE_BYTES = 8  # at the start of a card, which give its place in the ring

_MOST_KNOWN = 20_000  # cached scores, which take about 2 MB
_SPREAD = struct.Struct("<d")


def face_of(estimate: Any, spread: float) -> bytes:
    """Pack a card's face: the item's estimate, and the standard deviation that scales it."""
    return _SPREAD.pack(spread) + msgspec.json.encode(estimate)


def place_of(item: str, size: tuple[int, ...]) -> bytes:
    """Place an item among those of its size, since values of other sizes cannot match it.

    The first byte is never `END`, so `END` can mark the end of a ring in a sorted set.
    """
    group = zlib.crc32(repr(size).encode()) % ord(END)
    return bytes([group]) + hashlib.blake2b(item.encode(), digest_size=PLACE_BYTES - 1).digest()


def card_of(place: bytes, value: bytes, face: bytes) -> bytes:
    return place + value + END + face


class Credits:
    """Scores values against estimates, and remembers the latest scores by their pairs' hashes."""

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self._known: dict[int, int] = {}

    def of(self, value: bytes, face: bytes) -> int:
        """Return a value's credit. A similarity of a half gets none, since it is no real match."""
        if (credit := self._known.get(key := hash((value, face)))) is None:
            if len(self._known) >= _MOST_KNOWN:
                self._known = {}
            said = self._kind.certain(msgspec.json.decode(value))
            estimate, (spread,) = (
                msgspec.json.decode(face[_SPREAD.size :]),
                _SPREAD.unpack_from(face),
            )
            distance = self._kind.distance(said, Outcome(estimate, 1.0, 0, False, spread=spread))
            credit = self._known[key] = round(WHOLE * max(1 - 2 * distance, 0))
        return credit

    def shuffled_change(self, before: Collection[bytes], after: Collection[bytes]) -> int:
        """Return how much a ring's credit rises when its cards change.

        Besides the cards that leave or join, it needs only their neighbours.
        """
        pairs = Counter(_pairs(after))
        pairs.subtract(_pairs(before))
        return sum(count * self.of(*pair) for pair, count in pairs.items() if count)


def _pairs(cards: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each card's value with the next card's face."""
    ring = [card[PLACE_BYTES:].partition(END) for card in sorted(cards)]
    return ((ring[at - 1][0], face) for at, (_, _, face) in enumerate(ring))
