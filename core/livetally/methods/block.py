"""The arrays that a method works on: a `Block` of items' answers, and annotators' statistics."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from propcache.api import cached_property

from livetally.arrays import Bools, Floats, Ints, fixed_point, offsets_of, owners, spans, sum_by
from livetally.arrays.dictionary import take
from livetally.mapreduce import MapReduce, Reduction, total_by

Column = TypeVar("Column")
_Made = TypeVar("_Made", covariant=True)

T = TypeVar("T")


@dataclass(frozen=True)
class Gold(Generic[Column]):
    """The answers on some gold items, each paired with the known correct value."""

    rows: Ints  # the annotations on items with a known value
    pairs: Column  # for each of them, an item of two answers: its value, then the known one


class AnnotatorKeys(NamedTuple):
    """Integer keys that identify annotators across all the subsets into which a batch is split."""

    keys: Ints
    is_first: Bools  # whether no earlier part has them, so that each can be counted once


class Starting(NamedTuple):
    """The quality that the user gave each annotator beforehand, and how many answers it is worth.

    The number of answers is 0 for an annotator who was given none.
    """

    quality: Floats
    worth: Floats

    @property
    def right(self) -> Floats:
        return self.quality * self.worth


class ColumnMaker(Protocol[_Made]):
    """The subset of `Kind` that a `Block` needs in order to lay its values out as arrays."""

    compares: ClassVar[bool]

    def column(self, values: Sequence[Any], counts: Ints) -> _Made: ...


class Block(Generic[Column]):
    """Some items and their answers as flat arrays: the input of every aggregation method.

    Each item has at least one answer. Item i's answers are rows offsets[i] to offsets[i + 1].
    `values` is built only when a method asks for it, since adding up contributions seldom does.
    """

    shared: AnnotatorKeys  # only in a batch
    options: Mapping[str, Any] = {}  # by item id, for a kind that takes them
    unanswered_gold: Mapping[str, Any] = {}  # by item id, for items outside the block
    scores: Mapping[str, tuple[float, float]] = {}  # of competitors, with spreads; only live
    effects: Mapping[str, float] = {}  # of side and style on comparisons; only live
    seconds: Sequence[float | None] | None = None  # per annotation, as `suggested` is, or None
    suggested: Sequence[Any] | None = None

    def __init__(
        self,
        kind: ColumnMaker[Column],
        ids: Sequence[str],
        counts: Ints,
        annotator: Ints,
        annotator_count: int,
        packed: Sequence[Any],
        familiarity: Ints | None = None,
        known: Mapping[int, Any] | None = None,
        starting: Starting | None = None,
        arrival: Ints | None = None,
    ) -> None:
        self.ids = ids
        self.counts, self.item_count = counts, len(counts)
        self.item = owners(counts)  # per annotation
        self.annotator = annotator  # per annotation: a row of Statistics.annotators
        self.annotator_count = annotator_count
        self.packed = packed  # per annotation
        self._kind, self._familiarity = kind, familiarity
        self.known = known or {}  # the gold, by item
        self.starting = starting  # none if the project gives no one a starting quality
        self.arrival = arrival  # per annotation, and only in a batch: two numbers that order them
        self._layouts: dict[type, Any] = {}

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.counts)

    @cached_property
    def values(self) -> Column:
        return self._kind.column(self.packed, self.counts)

    @cached_property
    def familiarity(self) -> Ints:
        """Each annotation's self-reported familiarity: 1 to 7, or 0 if none was given."""
        return np.zeros_like(self.item) if self._familiarity is None else self._familiarity

    @cached_property
    def hashes(self) -> Ints:
        """A 32-bit hash of each item's id, to sample the same items however they are sharded."""
        return np.fromiter(map(zlib.crc32, map(str.encode, self.ids)), np.intp, self.item_count)

    @cached_property
    def is_gold(self) -> Bools:
        """Whether each item has a known value."""
        is_gold = np.zeros(self.item_count, bool)
        is_gold[[*self.known]] = True
        return is_gold

    @cached_property
    def gold(self) -> Gold[Column] | None:
        if not self.known:
            return None
        rows = np.flatnonzero(self.is_gold[self.item])
        places = zip(rows.tolist(), self.item[rows].tolist(), strict=True)
        pairs = [value for row, item in places for value in (self.packed[row], self.known[item])]
        return Gold(rows, self._kind.column(pairs, np.full(len(rows), 2)))

    def kept(self, sort: type[T], make: Callable[[], T]) -> T:
        """Return `make()`, cached on this object so that later iterations can reuse it.

        The cache key is `sort`, the type of the result.
        """
        if sort not in self._layouts:
            self._layouts[sort] = make()
        return self._layouts[sort]

    def blind(self, items: Ints) -> "tuple[Block[Column], Ints]":
        """Copy the items at these indices, with no gold and a separate annotator for each answer.

        Also returns the row that each copied answer has in the original.
        """
        counts = self.counts[items]
        rows = spans(self.offsets[items], counts)
        own, packed = np.arange(len(rows)), take(self.packed, rows)
        return Block(self._kind, take(self.ids, items), counts, own, len(own), packed), rows

    def total_by_annotator(self, rows: Floats) -> Reduction:
        """Return an allreduce request that sums each annotator's row over the whole batch."""
        return total_by(self.shared.keys, rows)

    def sums_by_annotator(self, *amounts: ArrayLike, of: Ints | None = None) -> MapReduce[Floats]:
        """Sum each array of amounts by annotator, exactly, over all of a batch's items.

        Each array has a number for each answer. If they cover only some answers, `of` gives those
        answers' annotators. This returns a generator instead of being one, so that the amounts are
        freed before the wait for the sums from the batch's other subsets of items.
        """
        annotator = self.annotator if of is None else of
        own = [
            sum_by(annotator, fixed_point(np.asarray(it, float)), self.annotator_count)
            for it in amounts
        ]
        return self._totals_by_column(np.column_stack(own))

    def _totals_by_column(self, rows: Floats) -> MapReduce[Floats]:
        sums: Floats = yield self.total_by_annotator(rows)
        return sums.T

    @cached_property
    def checkable(self) -> Bools:
        """Whether each item can rate its annotators: it has several answers, or gold.

        A pairwise comparison can always be checked, against the same competitors' other
        comparisons.
        """
        if self._kind.compares:
            return np.ones(self.item_count, bool)
        return (self.counts > 1) | self.is_gold if self.known else self.counts > 1

    def clear_unchecked(self, of_items: Floats) -> bool:
        """Zero, in place, the rows of items with one answer and no gold. True if there are any."""
        if np.count_nonzero(self.checkable) == self.item_count:
            return False
        of_items[~self.checkable] = 0
        return True


class Contributions(NamedTuple):
    """What each item and each annotation adds to a method's statistics.

    Contributions are stored with their items, and the statistics are always their sum. So updating
    an item adds its new contributions and subtracts its old ones. They are multiples of 2⁻²⁴, which
    doubles add exactly up to 2²⁹, so the sums never drift and do not depend on the order or the
    split of the items.
    """

    items: Floats
    annotations: Floats


class Statistics(NamedTuple):
    """What a method has learned, as sums: a row for each annotator, and one for the project.

    They are always the sum of the items' `Contributions`.
    """

    annotators: Floats
    project: Floats


class Widths(NamedTuple):
    """The number of columns in a method's arrays for items, answers, annotators and the project."""

    item: int
    annotation: int
    annotator: int
    project: int
