"""Separates items' current answers into those that count, gold, and those that are set aside."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, pairwise, repeat, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import offsets_of, owners
from livetally.arrays.dictionary import DictionaryColumn
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.engine.copies import COPIED, surplus_copies
from livetally.kinds.base import Kind
from livetally.records import AUDITED, GOLD

_Misfit: TypeAlias = tuple[int, int, str]  # an item's place, an answer's row, and the reason


class InForce(NamedTuple):
    """Some items' current answers, split into those that count, gold, and those set aside.

    `gold` and `set_aside` are keyed by an item's index.
    """

    answers: Answers
    gold: dict[int, Any]
    set_aside: dict[int, dict[str, str]]  # why, for each annotator
    audited: frozenset[int] = frozenset()  # the places whose gold is an audit's


def in_force(
    kind: Kind[Any],
    standing: Answers,
    annotators: Sequence[str],
    repeat_weights: Mapping[str, float],
) -> InForce:
    """Split items' current answers into those that count, gold, and those that are set aside.

    An answer is set aside if it is one of too many copies of a suggested value, or does not fit the
    settings or its item, as with a mask of another size. This is decided afresh on each call, so a
    first answer of the wrong size cannot get later, correct ones rejected. If `standing.set_aside`
    is given, exactly those answers are set aside instead.
    """
    is_gold = standing.annotator == GOLD_ROW
    has_copies = bool(repeat_weights) and standing.suggested is not None
    needs_rows = kind.may_set_aside or bool(standing.set_aside)
    if not (needs_rows or has_copies or np.count_nonzero(is_gold)):
        return InForce(standing, {}, {})
    offsets, fits = offsets_of(standing.counts), np.ones(len(is_gold), bool)
    set_aside: dict[int, dict[str, str]] = {}

    def author(row: int) -> str:
        return GOLD if is_gold[row] else annotators[standing.annotator[row]]

    def put_aside(misfits: Iterable[_Misfit]) -> None:
        for at, row, reason in misfits:
            if fits[row]:
                fits[row] = False
                set_aside.setdefault(at, {})[author(row)] = reason

    rows = [*starmap(range, pairwise(offsets.tolist()))] if needs_rows else []
    if standing.set_aside is not None:
        put_aside(_listed(standing.items, standing.set_aside, rows, author))
    elif kind.may_set_aside:
        put_aside(_unfit(kind, standing))
    gold_rows = np.flatnonzero(is_gold & fits)
    places = (offsets.searchsorted(gold_rows, "right") - 1).tolist()
    gold = {at: standing.values[row] for at, row in zip(places, gold_rows.tolist(), strict=True)}
    if standing.set_aside is None:
        misfits = chain(_odd_sizes(kind, standing, rows, gold), _unlisted(kind, standing, rows))
        put_aside(it for it in misfits if not is_gold[it[1]])
        if has_copies:
            copies = surplus_copies(kind, standing, annotators, repeat_weights, fits & ~is_gold)
            put_aside(
                zip(owners(standing.counts)[copies].tolist(), copies.tolist(), repeat(COPIED))
            )
    kept = fits & ~is_gold
    marks = () if standing.familiarity is None else standing.familiarity[gold_rows] == AUDITED
    audited = frozenset(compress(places, marks))
    return InForce(standing if kept.all() else standing.where(kept), gold, set_aside, audited)


def _listed(
    items: Sequence[str],
    set_aside: Mapping[str, Mapping[str, str]],
    rows: list[range],
    author: Callable[[int], str],
) -> Iterator[_Misfit]:
    for at, item in enumerate(items if set_aside else ()):
        for row in rows[at] if item in set_aside else ():
            if reason := set_aside[item].get(author(row)):
                yield at, row, reason


def _unfit(kind: Kind[Any], standing: Answers) -> Iterator[_Misfit]:
    values = standing.values
    if isinstance(values, DictionaryColumn) and not any(
        map(kind.why_unfit, values.compact().distinct)
    ):
        return
    for row, at in enumerate(owners(standing.counts).tolist()):
        if reason := kind.why_unfit(values[row]):
            yield at, row, reason


def _odd_sizes(
    kind: Kind[Any], standing: Answers, rows: list[range], gold: dict[int, Any]
) -> Iterator[_Misfit]:
    """Yield the answers whose size, such as a vector's length, differs from their item's.

    An item's size is that of its gold value, or else the commonest among its answers. If several
    sizes are equally common, the largest wins.
    """
    sizes = [*map(kind.size, standing.values)] if kind.sized else []
    for at, own in enumerate(rows if len({*sizes}) > 1 else ()):
        counts = Counter(sizes[own.start : own.stop])
        if len(counts) < 2:
            continue
        wanted = kind.size(gold[at]) if at in gold else max(counts, key=lambda it: (counts[it], it))
        for row in (row for row in own if sizes[row] != wanted):
            yield (
                at,
                row,
                f"its size is {_spelled(sizes[row])}, but the item's is {_spelled(wanted)}",
            )


def _unlisted(kind: Kind[Any], standing: Answers, rows: list[range]) -> Iterator[_Misfit]:
    for at, item in enumerate(standing.items if kind.takes_options else ()):
        for row in rows[at] if item in standing.options else ():
            if reason := kind.why_unlisted(standing.values[row], standing.options[item]):
                yield at, row, reason


def _spelled(size: tuple[int, ...]) -> str:
    return "×".join(map(str, size))
