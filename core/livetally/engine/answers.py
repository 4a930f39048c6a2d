"""The current answers on several items, joined into flat columns."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np

from livetally.arrays import Bools, Ints, offsets_of, owners, spans
from livetally.arrays.dictionary import DictionaryColumn, concatenated, distinct_in, take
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
    """An immutable table of some items' answers and gold, sorted by item and then annotator."""

    items: Sequence[str]
    counts: Ints  # per item; it may have none
    annotator: Ints  # per answer, like the rest
    values: Sequence[Any]
    familiarity: Ints | None = None
    arrival: Ints | None = None  # rows of (time, place in the log); only a batch has them
    options: Mapping[str, Any] = {}  # by item, as its metadata lists them
    set_aside: Mapping[str, Mapping[str, str]] | None = None  # by item, if already decided
    features: Mapping[str, bytes] = {}  # by item; it may have more items than these
    seconds: Sequence[float | None] | None = None  # as is `suggested`: per answer
    suggested: Sequence[Any] | None = None

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        """Concatenate tables of answers. They must all use the same numbers for annotators."""
        nothing, familiarity = np.zeros(0, np.intp), None
        arrivals = [part.arrival for part in parts if part.arrival is not None]
        is_timed = len(arrivals) == len(parts)
        if any(part.familiarity is not None for part in parts):
            familiarity = np.concatenate(
                [0 * it.annotator if it.familiarity is None else it.familiarity for it in parts]
            )
        return cls(
            list(chain.from_iterable(part.items for part in parts)),
            np.concatenate([nothing, *(part.counts for part in parts)]),
            np.concatenate([nothing, *(part.annotator for part in parts)]),
            concatenated([part.values for part in parts]),
            familiarity,
            np.concatenate([np.zeros((0, 2), np.intp), *arrivals]) if is_timed else None,
            {item: own for part in parts for item, own in part.options.items()},
            features={item: own for part in parts for item, own in part.features.items()},
            seconds=_joined_if_any(parts, [part.seconds for part in parts]),
            suggested=_joined_if_any(parts, [part.suggested for part in parts]),
        )

    def on(self, places: Ints) -> "Answers":
        """Return the answers on the items at these indices, in that order."""
        rows = spans(offsets_of(self.counts)[places], self.counts[places])
        return self.taking(take(self.items, places), self.counts[places], rows)

    def where(self, kept: Bools) -> "Answers":
        """Return only the answers where `kept` is true. Items left with none are still listed."""
        counts = np.bincount(owners(self.counts)[kept], minlength=len(self.counts))
        return self.taking(self.items, counts, np.flatnonzero(kept))

    def taking(self, items: Sequence[str], counts: Ints, rows: Ints) -> "Answers":
        """Return a table of the answers in these `rows`, of which `items[i]` gets `counts[i]`."""
        familiarity, arrival = (
            None if it is None else it[rows] for it in (self.familiarity, self.arrival)
        )
        annotator, values = self.annotator[rows], take(self.values, rows)
        columns = (items, counts, annotator, values, familiarity, arrival)
        seconds, suggested = (
            None if it is None else take(it, rows) for it in (self.seconds, self.suggested)
        )
        return Answers(*columns, self.options, self.set_aside, self.features, seconds, suggested)


def _joined_if_any(
    parts: Sequence[Answers], columns: Sequence[Sequence[Any] | None]
) -> Sequence[Any] | None:
    """Concatenate an optional column, with None for the rows of any part that lacks it."""
    given = next((it for it in columns if it is not None), None)
    if given is None:
        return None
    # Reuse the given column's dictionary if it has None, so that joining does not copy it.
    shared = distinct_in(given) if distinct_in(given)[:1] == [None] else [None]
    return concatenated(
        [
            DictionaryColumn(shared, 0 * part.annotator) if column is None else column
            for part, column in zip(parts, columns, strict=True)
        ]
    )
