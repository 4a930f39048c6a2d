"""The chance that one competitor beats another, from their scores and intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations
from statistics import NormalDist
from typing import Any

from livetally.errors import InputError
from livetally.kinds.pairwise.errors import Z

COLUMNS = ("item", "opponent", "wins", "is_better")
MOST_COMPETITORS = 1000


def chances_between(
    states: Iterable[Mapping[str, Any]], among: int = 0
) -> Iterator[dict[str, Any]]:
    """Yield each competitor's chance against each other one in its group, best competitor first.

    `wins` is the chance of winning one comparison, and `is_better` that of having the higher true
    score. If `states` are only some of a leaderboard, `among` says how many competitors that has.
    """
    rated = [it for it in states if it.get("estimate") is not None]
    if any("low" not in it or "high" not in it for it in rated):
        raise InputError("only competitors have chances; give the results of a pairwise project")
    if len(rated) > MOST_COMPETITORS:
        raise InputError(f"chances are for up to {MOST_COMPETITORS:,} competitors; choose some")
    groups = defaultdict(list)
    for it in sorted(rated, key=lambda it: (-it["estimate"], it["item"])):
        group = it.get("group")
        groups[group if group and group == group else 1].append(it)  # a frame has NaN for none
    # Scores are measured from their mean, so one's error is partly the others', reversed.
    count = max(among, len(rated), 2)
    return (
        _row(*pair, count / (count - 1)) for own in groups.values() for pair in permutations(own, 2)
    )


def _row(own: Mapping[str, Any], other: Mapping[str, Any], inflation: float) -> dict[str, Any]:
    lead = own["estimate"] - other["estimate"]
    variance = inflation * sum(((it["high"] - it["low"]) / (2 * Z)) ** 2 for it in (own, other))
    # MacKay's approximation to the mean of a sigmoid over a normal distribution.
    wins = (1 + math.tanh(lead / math.sqrt(1 + math.pi * variance / 8) / 2)) / 2
    is_better = NormalDist().cdf(lead / math.sqrt(variance + 1e-18))
    return dict(zip(COLUMNS, (own["item"], other["item"], wins, is_better), strict=True))
