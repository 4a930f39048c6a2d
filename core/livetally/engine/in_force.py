"""Which of the standing answers are in force."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import offsets_of
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.kinds.base import Kind


class InForce(NamedTuple):
    """Standing answers, split three ways. The dictionaries are keyed by an item's place."""

    answers: Answers
    gold: dict[int, Any]
    set_aside: dict[int, dict[str, str]]  # why, for each annotator


def in_force(kind: Kind[Any], standing: Answers, annotators: Sequence[str]) -> InForce:
    """Take out the gold, and set aside answers whose size is not the item's.

    That size is the gold's, or else the commonest and then the greatest. It is worked out anew
    each time, so a bad first answer locks no one out.
    """
    kept = standing.annotator != GOLD_ROW
    if kept.all() and not kind.sized:
        return InForce(standing, {}, {})
    offsets, gold_rows = offsets_of(standing.counts), np.flatnonzero(~kept)
    places = offsets.searchsorted(gold_rows, "right") - 1
    gold = {
        at: standing.values[row]
        for at, row in zip(places.tolist(), gold_rows.tolist(), strict=True)
    }
    set_aside: dict[int, dict[str, str]] = {}
    sizes = [*map(kind.size, standing.values)] if kind.sized else []
    for at, (start, end) in enumerate(pairwise(offsets.tolist()) if len({*sizes}) > 1 else ()):
        counts = Counter(sizes[start:end])
        if len(counts) < 2:
            continue
        wanted = kind.size(gold[at]) if at in gold else max(counts, key=lambda it: (counts[it], it))
        odd = [row for row in range(start, end) if sizes[row] != wanted]
        kept[odd] = False
        set_aside[at] = {
            annotators[standing.annotator[row]]: (
                f"its size is {_spelled(sizes[row])}, but the item's is {_spelled(wanted)}"
            )
            for row in odd
        }
    return InForce(standing if kept.all() else standing.where(kept), gold, set_aside)


def _spelled(size: tuple[int, ...]) -> str:
    return "×".join(map(str, size))
