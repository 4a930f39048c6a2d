"""The standing answers on several items, joined into flat columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np

from livetally.arrays import Bools, Ints, offsets_of, owners, spans
from livetally.arrays.dictionary import Coded, take
from livetally.engine.items import Item
from livetally.records import GOLD

GOLD_ROW = -1


class AnnotatorIndex(dict[str, int]):
    """Numbers annotators in the order in which they are first looked up."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__({GOLD: GOLD_ROW})
        self.rows(names)

    def __missing__(self, name: str) -> int:
        self[name] = row = len(self) - 1
        return row

    @property
    def names(self) -> list[str]:
        return list(islice(self, 1, None))

    def rows(self, names: Iterable[str]) -> Ints:
        return np.fromiter(map(self.__getitem__, names), np.intp)


class Answers(NamedTuple):
    """Columns of answers, by item and then by annotator. Later edits do not change them."""

    items: Sequence[str]
    counts: Ints  # per item; it may have none
    annotator: Ints  # per answer, like the rest
    values: Sequence[Any]
    familiarity: Ints | None = None

    @classmethod
    def of(
        cls, items: Mapping[str, Item], index: AnnotatorIndex, banned: Collection[str] | None = None
    ) -> Self:
        """Join the items' columns, leaving out the banned or, by default, each item's muted."""
        if banned:
            counted = [_without(item, banned) for item in items.values()]
        else:
            counted = [
                _without(it, it.muted) if it.muted and banned is None else it
                for it in items.values()
            ]
        authors = [item.annotators for item in counted]
        familiarity = None
        if any(item.familiarity for item in counted):
            levels = (it.familiarity.get(name, 0) for it in counted for name in it.annotators)
            familiarity = np.fromiter(levels, np.intp)
        return cls(
            list(items),
            np.fromiter(map(len, authors), np.intp, len(authors)),
            index.rows(chain.from_iterable(authors)),
            list(chain.from_iterable([item.values for item in counted])),
            familiarity,
        )

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        """Concatenate answers that were numbered by one `AnnotatorIndex`."""
        nothing, familiarity = np.zeros(0, np.intp), None
        if any(part.familiarity is not None for part in parts):
            familiarity = np.concatenate(
                [0 * it.annotator if it.familiarity is None else it.familiarity for it in parts]
            )
        return cls(
            list(chain.from_iterable(part.items for part in parts)),
            np.concatenate([nothing, *(part.counts for part in parts)]),
            np.concatenate([nothing, *(part.annotator for part in parts)]),
            _concatenated([part.values for part in parts]),
            familiarity,
        )

    def on(self, places: Ints) -> "Answers":
        """Return the answers on the items at these places, in that order."""
        rows = spans(offsets_of(self.counts)[places], self.counts[places])
        return self._taking(take(self.items, places), self.counts[places], rows)

    def where(self, kept: Bools) -> "Answers":
        """Return only the answers that the mask keeps. Every item stays."""
        counts = np.bincount(owners(self.counts)[kept], minlength=len(self.counts))
        return self._taking(self.items, counts, np.flatnonzero(kept))

    def _taking(self, items: Sequence[str], counts: Ints, rows: Ints) -> "Answers":
        familiarity = None if self.familiarity is None else self.familiarity[rows]
        return Answers(items, counts, self.annotator[rows], take(self.values, rows), familiarity)


def _concatenated(columns: Sequence[Sequence[Any]]) -> Sequence[Any]:
    coded = [column for column in columns if isinstance(column, Coded)]
    if (
        coded
        and len(coded) == len(columns)
        and all(it.distinct is coded[0].distinct for it in coded)
    ):
        return Coded(coded[0].distinct, np.concatenate([column.codes for column in coded]))
    return list(chain.from_iterable(columns))


def _without(item: Item, names: Collection[str]) -> Item:
    if not any(map(names.__contains__, item.annotators)):
        return item
    kept = [at for at, name in enumerate(item.annotators) if name not in names]
    annotators, values = ([part[at] for at in kept] for part in (item.annotators, item.values))
    return Item(annotators, values, familiarity=item.familiarity)
