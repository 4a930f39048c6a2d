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
from livetally.memo import Memo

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
    """Scores values against estimates, and remembers the latest scores.

    A paid answer is scored again when its item's estimate moves, to take its old credit back.
    """

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self.forget()

    def forget(self) -> None:
        """Release all that is only cached."""
        self._known: dict[int, int] = {}  # by the hash of a value and a face
        self._values = Memo(self._value_outcome, size_of=_decoded_size)
        self._faces = Memo(_face_outcome, size_of=_decoded_size)

    def of(self, value: bytes, face: bytes) -> int:
        """Return a value's credit. A similarity of a half gets none, since it is no real match."""
        if (credit := self._known.get(key := hash((value, face)))) is None:
            if len(self._known) >= _MOST_KNOWN:
                self._known = {}
            distance = self._kind.distance(self._values[value], self._faces[face])
            credit = self._known[key] = round(WHOLE * max(1 - 2 * distance, 0))
        return credit

    def shuffled_change(self, before: Collection[bytes], after: Collection[bytes]) -> int:
        """Return how much a ring's credit rises when its cards change.

        `before` and `after` need hold only the cards that leave or join, and their neighbours.
        """
        pairs = Counter(_pairs(after))
        pairs.subtract(_pairs(before))
        return sum(count * self.of(*pair) for pair, count in pairs.items() if count)

    def _value_outcome(self, value: bytes) -> Outcome:
        return self._kind.certain(msgspec.json.decode(value))


def _face_outcome(face: bytes) -> Outcome:
    (spread,) = _SPREAD.unpack_from(face)
    return Outcome(msgspec.json.decode(face[_SPREAD.size :]), 1.0, 0, False, spread=spread)


def _decoded_size(text: bytes, outcome: Outcome) -> int:
    """Estimate the bytes of an outcome, and of the text that it was decoded from."""
    return 200 + 10 * len(text) + 60 * len(outcome.probabilities or ())


def _pairs(cards: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each card's value with the next card's face."""
    ring = [card[PLACE_BYTES:].partition(END) for card in sorted(cards)]
    return ((ring[at - 1][0], face) for at, (_, _, face) in enumerate(ring))
