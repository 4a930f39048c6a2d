"""The ids of the hidden items on which a `pairwise` project stores its comparisons and contexts.

A *pair* is the item for two competitors in one context, and a comparison is stored as an answer on
it. So an annotator has one answer on each pair, and revisions, retractions, bans, limits and
backups work as for any item. A vote with no annotator gets a hidden item of its own, so that it
cannot overwrite another such vote. No list or event shows a pair.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import DictionaryColumn, SortedTexts, encoded
from livetally.errors import InputError, quoted

_MARK = " "  # no user's id can start with a space
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(list[str]).decode


class Pair(NamedTuple):
    """The parts of a hidden item's id: two competitors, a context and maybe a vote's id.

    The item that registers a context has only `context` set.
    """

    first: str = ""  # the competitors are in order of id
    second: str = ""
    context: str = ""
    vote: str = ""  # the annotation id of a vote that has no annotator

    @classmethod
    def of(cls, item: str) -> "Pair":
        return cls(*_decode(item))

    @property
    def id(self) -> str:
        length = 4 if self.vote else 3 if self.context else 2
        return _MARK + _encode(self[:length]).decode()


def pair_id(left: str, right: str, context: str = "", vote: str = "") -> str:
    if left == right:
        raise InputError(f"left and right are both {quoted(left)}")
    return Pair(min(left, right), max(left, right), context, vote).id


def is_pair(item: str) -> bool:
    """Return whether this is the id of a hidden item: a pair of competitors, or a context."""
    return item.startswith(_MARK)


def competitors_of(item: str) -> Sequence[str]:
    """Return the two competitors whose comparisons this item stores; none for any other item."""
    names = _decode(item)[:2] if is_pair(item) else ()
    return names if all(names) else ()


def with_competitors(items: Iterable[str]) -> Iterator[str]:
    """Yield the items, and after each one that stores comparisons, its two competitors."""
    for item in items:
        yield item
        yield from competitors_of(item)


# Pairs and contexts are found through the index of annotation ids, under keys that no id can be.
GOLD_PAIRS, CONTEXTS = f"{_MARK * 2}gold", f"{_MARK * 2}contexts"


def pairs_with(competitor: str) -> str:
    """Return the index key that lists the hidden items storing this competitor's comparisons.

    The index is the one that also maps annotation ids to items.
    """
    return _MARK + competitor


class PairIds(SortedTexts):
    """A lazy sequence of pairs' ids, held as columns of competitors, contexts and votes.

    Building all the ids as text would take longer than fitting the scores.
    """

    def __init__(
        self,
        names: Sequence[str],
        first: Ints,
        second: Ints,
        context: DictionaryColumn,
        vote: Sequence[str],
    ) -> None:
        """Wrap the columns. `first` and `second` are indices into the competitors' `names`."""
        self.names, self.first, self.second = names, first, second
        self.context, self.vote = context, vote

    @classmethod
    def of(cls, ids: Sequence[str]) -> "PairIds":
        """Split pairs' ids into columns, reusing the columns if `ids` is backed by a `PairIds`."""
        if isinstance(ids, DictionaryColumn) and isinstance(whole := ids.distinct, PairIds):
            rows = ids.codes
            if len(rows) == len(whole):
                return whole
            columns = whole.first[rows], whole.second[rows], whole.context.take(rows)
            return cls(whole.names, *columns, DictionaryColumn(whole.vote, rows))
        first, second, context, vote = zip(*map(Pair.of, ids), strict=True) if ids else [()] * 4
        sides = encoded(first + second)
        codes = np.split(sides.codes, 2)
        return cls(sides.distinct, codes[0], codes[1], encoded(context), vote)

    def competitors(self) -> set[str]:
        is_used = np.zeros(len(self.names), bool)
        is_used[self.first] = is_used[self.second] = True
        return {self.names[at] for at in np.flatnonzero(is_used).tolist()}

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [*map(self.__getitem__, range(len(self))[at])]
        names = self.names
        return Pair(
            names[self.first[at]], names[self.second[at]], self.context[at], self.vote[at]
        ).id

    def __iter__(self) -> Iterator[str]:
        sides = (DictionaryColumn(self.names, it) for it in (self.first, self.second))
        return (it.id for it in map(Pair, *sides, self.context, self.vote))
