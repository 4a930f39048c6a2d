"""The `pairwise` kind: each answer picks the better of two competitors, for a leaderboard."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import encoded
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.values import parse_number
from livetally.records.comparisons import FIRST, SECOND, TIE
from livetally.records.subjects import Pairs

_WON = {FIRST: 1.0, SECOND: 0.0, TIE: 0.5}


class Comparisons(NamedTuple):
    won: Floats  # by the pair's first competitor: 1, 0, or a half for a tie
    side: Ints  # of the first competitor: 1 for left, and -1 for right
    styles: dict[str, Floats]  # by name: how much more of it the first competitor has, from -1 to 1


class Pairwise(Kind[Comparisons]):
    """The kind whose answer says which of two competitors is better.

    A competitor's estimate is a score, in log odds. Internally, answers are grouped with one item
    for each pair of competitors (see `records.pairs`). The results that users read have one item
    for each competitor (see `engine.leaderboard`). A single competitor cannot be given an answer,
    but can be given gold, which fixes its score.
    """

    name = "pairwise"
    sort_order = 130
    default_method = "crowd-bt"
    subjects, traits = Pairs(), ("left_bias",)
    compares = continuous = True
    detail_columns = ("low", "high", "group", "best_rank", "worst_rank")

    def parse(self, raw: object) -> float:
        return parse_number(raw)

    def column(self, values: Sequence[list[Any]], counts: Ints) -> Comparisons:
        column = encoded(values).compact()
        distinct, codes = column.distinct, column.codes
        won = np.array([_WON[it[0]] for it in distinct], float)[codes]
        side = np.array([1 if it[1] == FIRST else -1 for it in distinct], np.intp)[codes]
        leads = defaultdict[str, Floats](lambda: np.zeros(len(distinct)))
        for at, (_, _, *style) in enumerate(distinct):
            for name, (left, right) in style[0].items() if style else ():
                leads[name][at] = left != right and (left - right) / (abs(left) + abs(right))
        return Comparisons(won, side, {name: it[codes] * side for name, it in leads.items()})

    def similarity(self, first: Any, second: Any) -> float:
        """Return 1 if two answers are the same, else 0; or for two scores, how near they are."""
        if isinstance(first, float) and isinstance(second, float):
            return max(1 - abs(first - second) / 4, 0.0)  # about the change in the chance to win
        return float(first == second)

    def certain(self, value: list[str] | float) -> Outcome:
        if isinstance(value, list):
            return Outcome(value[0], 1.0, 0, False)
        return Outcome(value, 1.0, 0, False, details={"low": value, "high": value})


KIND = Pairwise
