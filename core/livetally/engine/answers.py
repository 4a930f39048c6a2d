"""The standing answers on several items, joined into flat columns."""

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
    """Columns of answers, by item and then by annotator. Later edits do not change them."""

    items: Sequence[str]
    counts: Ints  # per item; it may have none
    annotator: Ints  # per answer, like the rest
    values: Sequence[Any]
    familiarity: Ints | None = None
    arrival: Ints | None = None  # rows of (time, place in the log); only a batch has them
    options: Mapping[str, Any] = {}  # by item, as its metadata lists them
    set_aside: Mapping[str, Mapping[str, str]] | None = None  # by item, if already decided
    features: Mapping[str, bytes] = {}  # by item; it may have more items than these
    seconds: Sequence[float | None] | None = None  # per answer, like the next, if any has one
    suggested: Sequence[Any] | None = None

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        """Concatenate answers whose annotators are numbered alike."""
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
        """Return the answers on the items at these places, in that order."""
        rows = spans(offsets_of(self.counts)[places], self.counts[places])
        return self.taking(take(self.items, places), self.counts[places], rows)

    def where(self, kept: Bools) -> "Answers":
        """Return only the answers that the mask keeps. Every item stays."""
        counts = np.bincount(owners(self.counts)[kept], minlength=len(self.counts))
        return self.taking(self.items, counts, np.flatnonzero(kept))

    def taking(self, items: Sequence[str], counts: Ints, rows: Ints) -> "Answers":
        """Return the answers in these rows, as those of the given items."""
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
    """Join a column that only some parts may have."""
    given = next((it for it in columns if it is not None), None)
    if given is None:
        return None
    # Parts that share a dictionary then still do, and it is not copied for each.
    shared = distinct_in(given) if distinct_in(given)[:1] == [None] else [None]
    return concatenated(
        [
            DictionaryColumn(shared, 0 * part.annotator) if column is None else column
            for part, column in zip(parts, columns, strict=True)
        ]
    )
