"""Measures the points that an annotator would get by luck, by shuffling a day's answers.

Each answer that earns points is a *card*, which holds its value and a *face*: its item's estimate.
One annotator's cards of one day form a *ring*, in order of their items' hashes, and each value is
scored against the next card's estimate. That is a shuffle which depends only on the items, and in
which a card affects only its two neighbours.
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
    """Pack an item's estimate, and the spread that scales distances from it, into bytes."""
    return _SPREAD.pack(spread) + msgspec.json.encode(estimate)


def place_of(item: str, size: tuple[int, ...]) -> bytes:
    """Return an item's sort key for shuffling answers, which measures the points due to luck.

    The key is a hash of the size of the item's values (such as a vector's length), then one of its
    id. Items of one size sort together, since values of other sizes cannot match. The first byte is
    never `END`, so `END` can mark the end of one annotator's answers of a day in a sorted set.
    """
    group = zlib.crc32(repr(size).encode()) % ord(END)
    return bytes([group]) + hashlib.blake2b(item.encode(), digest_size=PLACE_BYTES - 1).digest()


def card_of(place: bytes, value: bytes, face: bytes) -> bytes:
    return place + value + END + face


class Credits:
    """Scores answers against estimates for points, and caches the latest scores.

    The cache helps because an answer is scored again when its item's estimate moves, to take its
    old credit back.
    """

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self.forget()

    def forget(self) -> None:
        """Empty the caches."""
        self._known: dict[int, int] = {}  # by the hash of a value and a face
        self._values = Memo(self._value_outcome, size_of=_decoded_size)
        self._faces = Memo(_face_outcome, size_of=_decoded_size)

    def of(self, value: bytes, face: bytes) -> int:
        """Return the credit, from 0 to `WHOLE`, that an answer earns for matching an estimate.

        `value` is the packed answer, and `face` the packed estimate. A similarity of a half or less
        gets no credit, since it is no real match.
        """
        if (credit := self._known.get(key := hash((value, face)))) is None:
            if len(self._known) >= _MOST_KNOWN:
                self._known = {}
            distance = self._kind.distance(self._values[value], self._faces[face])
            credit = self._known[key] = round(WHOLE * max(1 - 2 * distance, 0))
        return credit

    def shuffled_change(self, before: Collection[bytes], after: Collection[bytes]) -> int:
        """Return the change in the credit that an annotator's answers of a day get by luck.

        Luck is measured by sorting the answers, and scoring each against the estimate of the next
        answer's item. `before` and `after` need hold only the packed answers that stop or start
        earning points, and their neighbours in that order.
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
    """Estimate the bytes of memory used by an item's result and the text it was decoded from."""
    return 200 + 10 * len(text) + 60 * len(outcome.probabilities or ())


def _pairs(cards: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each answer's value with the next one's estimate, in sorted order, wrapping round."""
    ring = [card[PLACE_BYTES:].partition(END) for card in sorted(cards)]
    return ((ring[at - 1][0], face) for at, (_, _, face) in enumerate(ring))
