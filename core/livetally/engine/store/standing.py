"""Reduces all the edits of a file or table to the current answers, by `last_write`'s rules."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from operator import lt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from livetally.arrays import Ints
from livetally.arrays.dictionary import (
    DictionaryColumn,
    SortedTexts,
    concatenated,
    encoded,
    has_values,
    numbers_for,
)
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.engine.store.last_write import (
    Descriptions,
    Writes,
    deletions_of_pairs,
    last_writes,
)
from livetally.records import GOLD, OPTIONS
from livetally.records.edits import Edits
from livetally.records.stamps import stamp_fields


class StandingAnswers(NamedTuple):
    answers: Answers  # with the gold, and with their items in order of id
    annotators: Sequence[str]
    repeats: int  # answers beyond an annotator's first on an item
    metadata: dict[str, dict[str, Any]]  # by item


def standing_answers(edits: Sequence[Edits], banned: Collection[str] = ()) -> StandingAnswers:
    """Return each annotator's latest answer on each item, unless retracted, deleted or banned."""
    described = Descriptions[str]()
    registrations, deletions = described.registrations, described.deletions
    for edit in (edit for part in edits for edit in part.of_items):
        described.register_or_delete(edit, edit.item)
    withdrawn = set[str]().union(*(part.withdrawn for part in edits))

    edits = [part for part in edits if len(part.stamps)] or [Edits.of(())]
    items, item = _numbered([encoded(part.item) for part in edits], registrations)
    annotators, annotator = _numbered([encoded(part.annotator) for part in edits], [GOLD])
    value = encoded(concatenated([part.value for part in edits]))
    familiarity = encoded(concatenated([part.familiarity for part in edits]))
    writes = Writes(
        item * len(annotators) + annotator,
        item,
        _concatenated([part.stamps for part in edits]),
        value.test(lambda it: it is not None),
        encoded(concatenated([part.id for part in edits]) if withdrawn else ()),
    )
    for edit in [*deletions_of_pairs(items, deletions)]:
        described.register_or_delete(edit, edit.item)
    deleted = {
        at: deletions[it] for at, it in enumerate(items if deletions else ()) if it in deletions
    }
    winners, stands, _ = last_writes(writes, deleted, withdrawn)
    rows = winners if stands.all() else winners[stands]
    if banned := {*banned} - {GOLD}:
        rows = rows[~DictionaryColumn(annotators, annotator[rows]).test(banned.__contains__)]

    levels = np.array([it or 0 for it in familiarity.distinct], np.intp)
    levels = levels[familiarity.codes[rows]] if levels.any() else levels[:0]
    arrival, stamps = np.empty((len(item), 2), np.intp), stamp_fields(writes.stamps)
    arrival[:, 0], arrival[:, 1] = stamps["time"], stamps["offset"]  # an `Intake` counts in these
    arrival = arrival.take(rows, axis=0)
    answers = Answers(
        items,
        np.bincount(item[rows], minlength=len(items)),
        annotator[rows] + GOLD_ROW,
        value.take(rows).compact(),
        levels if levels.any() else None,
        arrival,
        {name: it[OPTIONS] for name, (_, it) in registrations.items() if OPTIONS in it},
        features={name: it for name, (_, it) in described.features.items() if it},
        seconds=_if_any([part.seconds for part in edits], rows),
        suggested=_if_any([part.suggested for part in edits], rows),
    )
    metadata = {name: it for name, (_, it) in registrations.items()}
    return StandingAnswers(answers, annotators[1:], _count_repeats(writes, len(winners)), metadata)


def _if_any(columns: Sequence[Sequence[Any]], rows: Ints) -> DictionaryColumn | None:
    """Join an optional field's columns and take some rows, unless no annotation has the field."""
    return encoded(concatenated(columns)).take(rows) if any(map(has_values, columns)) else None


def _count_repeats(writes: Writes, key_count: int) -> int:
    if key_count == len(writes.key) or writes.is_answer.all():
        return len(writes.key) - key_count
    return int(np.count_nonzero(np.diff(np.sort(writes.key[writes.is_answer])) == 0))


def _numbered(
    columns: Sequence[DictionaryColumn], more: Iterable[str]
) -> tuple[Sequence[str], Ints]:
    """Return the sorted distinct ids of the columns and `more`, and each row's index in them."""
    longest = max((it.distinct for it in columns), key=len)
    rest = [*chain(*(it.distinct for it in columns if it.distinct is not longest), more)]
    number: Callable[[str], int]
    # as with a data frame and its few gold items
    if 20 * len(rest) <= len(longest) and _holds_in_order(longest, rest):
        ordered, number = longest, partial(bisect_left, longest)
    else:
        ordered = sorted(dict.fromkeys(chain(longest, rest)))
        number = dict(zip(ordered, range(len(ordered)), strict=True)).__getitem__
    own = (it.codes if it.distinct is ordered else numbers_for(it, number) for it in columns)
    return ordered, _concatenated([*own])


def _holds_in_order(names: Sequence[str], wanted: Iterable[str]) -> bool:
    """Return whether the names are distinct and sorted, and include all that are wanted."""
    is_sorted = isinstance(names, SortedTexts) or all(map(lt, names, islice(names, 1, None)))
    return is_sorted and all(it in names[(at := bisect_left(names, it)) : at + 1] for it in wanted)


def _concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(arrays) if arrays[1:] else arrays[0]
