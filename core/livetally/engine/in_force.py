"""Which of the standing answers are in force."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import offsets_of
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.kinds.base import Kind

_Misfit: TypeAlias = tuple[int, int, str]  # an item's place, an answer's row, and the reason


class InForce(NamedTuple):
    """Standing answers, split three ways. The dictionaries are keyed by an item's place."""

    answers: Answers
    gold: dict[int, Any]
    set_aside: dict[int, dict[str, str]]  # why, for each annotator


def in_force(kind: Kind[Any], standing: Answers, annotators: Sequence[str]) -> InForce:
    """Take out the gold, and set aside the answers that do not fit their items.

    That is worked out anew each time, so a bad first answer locks no one out.
    """
    kept = standing.annotator != GOLD_ROW
    if kept.all() and not kind.sized and not kind.takes_options:
        return InForce(standing, {}, {})
    offsets, gold_rows = offsets_of(standing.counts), np.flatnonzero(~kept)
    places = offsets.searchsorted(gold_rows, "right") - 1
    gold = {
        at: standing.values[row]
        for at, row in zip(places.tolist(), gold_rows.tolist(), strict=True)
    }
    is_checked = kind.sized or kind.takes_options
    rows = [*starmap(range, pairwise(offsets.tolist()))] if is_checked else []
    set_aside: dict[int, dict[str, str]] = {}
    for at, row, reason in chain(
        _odd_sizes(kind, standing, rows, gold), _unlisted(kind, standing, rows)
    ):
        if kept[row]:
            kept[row] = False
            set_aside.setdefault(at, {})[annotators[standing.annotator[row]]] = reason
    return InForce(standing if kept.all() else standing.where(kept), gold, set_aside)


def _odd_sizes(
    kind: Kind[Any], standing: Answers, rows: list[range], gold: dict[int, Any]
) -> Iterator[_Misfit]:
    """An item's size is the gold's, or else the commonest and then the greatest."""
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
