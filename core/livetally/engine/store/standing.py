"""Finds which of a file's or a table's answers stand, by the same rules as `merge`."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from operator import lt
from typing import NamedTuple

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.engine.store.items import Item
from livetally.engine.store.merge import collect
from livetally.io.edit_columns import EditColumns
from livetally.records import GOLD, OPTIONS, RetractionById
from livetally.records.annotation_ids import is_withdrawn
from livetally.records.pairs import competitors_of, is_pair


class StandingAnswers(NamedTuple):
    answers: Answers  # with the gold, and with their items in order of id
    annotators: Sequence[str]
    repeats: int  # answers beyond an annotator's first on an item


def standing_answers(edits: Sequence[EditColumns], banned: Collection[str] = ()) -> StandingAnswers:
    """Keep each annotator's latest edit on each item, unless that is retracted or deleted."""
    others = [edit for it in edits for edit in it.others]
    edits = [it for it in edits if len(it.time)] or [EditColumns.of(())]
    described = collect(others)
    registered = {name: it.metadata for name, it in described.items() if it.metadata is not None}
    items, item = _numbered([it.item for it in edits], registered)
    annotators, annotator = _numbered([it.annotator for it in edits], [GOLD])
    value, id = _joined([it.value for it in edits]), _joined([it.id for it in edits])
    familiarity = _joined([it.familiarity for it in edits])
    time = _concatenated([it.time for it in edits])
    sequence = _concatenated([it.sequence for it in edits])

    is_answer = value.test(lambda it: it is not None)
    rows, repeats = _latest(item * len(annotators) + annotator, time, sequence, is_answer)
    if not is_answer.all():
        rows = rows[is_answer[rows]]
    if withdrawn := {edit.id for edit in others if isinstance(edit, RetractionById)}:
        rows = rows[~id.take(rows).test(partial(is_withdrawn, withdrawn))]
    if banned := {*banned} - {GOLD}:
        rows = rows[~DictionaryColumn(annotators, annotator[rows]).test(banned.__contains__)]
    if any(it.deleted_at for it in described.values()):
        last_time, last = _deletions(items, described)[item[rows]].T
        rows = rows[
            (time[rows] > last_time) | ((time[rows] == last_time) & (sequence[rows] > last))
        ]

    levels = np.array([it or 0 for it in familiarity.distinct], np.intp)
    levels = levels[familiarity.codes[rows]] if levels.any() else levels[:0]
    answers = Answers(
        items,
        np.bincount(item[rows], minlength=len(items)),
        annotator[rows] + GOLD_ROW,
        value.take(rows).compact(),
        levels if levels.any() else None,
        np.column_stack([time[rows], sequence[rows]]),
        {name: it[OPTIONS] for name, it in registered.items() if OPTIONS in it},
    )
    return StandingAnswers(answers, annotators[1:], repeats)


def _numbered(
    columns: Sequence[DictionaryColumn], more: Iterable[str]
) -> tuple[Sequence[str], Ints]:
    """Return the distinct ids in order, and each row's number among them."""
    longest = max((it.distinct for it in columns), key=len)
    rest = [*chain(*(it.distinct for it in columns if it.distinct is not longest), more)]
    number: Callable[[str], int]
    if 20 * len(rest) < len(longest) and _holds_in_order(longest, rest):  # as a frame and its gold
        ordered, number = longest, partial(bisect_left, longest)
    else:
        ordered = sorted(dict.fromkeys(chain(longest, rest)))
        number = dict(zip(ordered, range(len(ordered)), strict=True)).__getitem__
    own = (
        it.codes
        if it.distinct is ordered
        else np.fromiter(map(number, it.distinct), np.intp)[it.codes]
        for it in columns
    )
    return ordered, _concatenated([*own])


def _holds_in_order(names: Sequence[str], wanted: Iterable[str]) -> bool:
    is_sorted = all(map(lt, names, islice(names, 1, None)))
    return is_sorted and all(it in names[(at := bisect_left(names, it)) : at + 1] for it in wanted)


def _joined(columns: Sequence[DictionaryColumn]) -> DictionaryColumn:
    distinct, codes = list[object](), []
    if all(it.distinct == [None] for it in columns):
        return DictionaryColumn.constant(None, sum(map(len, columns)))
    for column in columns:
        codes.append(column.codes + len(distinct))
        distinct += column.distinct
    return DictionaryColumn(distinct, _concatenated(codes))


def _concatenated(arrays: Sequence[Ints]) -> Ints:
    return np.concatenate(arrays) if arrays[1:] else arrays[0]


def _latest(keys: Ints, time: Ints, sequence: Ints, is_answer: Bools) -> tuple[Ints, int]:
    """Return the latest row for each key, in order of key, and how many answers are repeats."""
    keys, rows = _sorted(keys)
    is_last = np.diff(keys, append=-1) != 0
    contested = np.flatnonzero(~is_last | np.roll(~is_last, 1))
    rivals = rows[contested]
    repeats = np.count_nonzero(np.diff(keys[contested][is_answer[rivals]]) == 0)
    rows[contested] = rivals[np.lexsort((sequence[rivals], time[rivals], keys[contested]))]
    return rows[is_last], int(repeats)


def _sorted(keys: Ints) -> tuple[Ints, Ints]:
    """Sort the keys. Also returns where each came from."""
    shift = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 63:
        rows = keys.argsort()
        return keys[rows], rows
    packed = np.sort(keys << shift | np.arange(len(keys)))  # several times quicker than argsort
    return packed >> shift, packed & ((1 << shift) - 1)


def _deletions(items: Sequence[str], described: Mapping[str, Item]) -> Ints:
    """Return the time and place of each item's last deletion, or of a pair's competitors'."""
    stamps = {name: it.deleted_at[::2] for name, it in described.items() if it.deleted_at}
    names = ([it, *competitors_of(it)] if is_pair(it) else [it] for it in items)
    latest = [max(stamps.get(name, (-1, -1)) for name in own) for own in names]
    return np.array(latest, np.intp).reshape(-1, 2)
