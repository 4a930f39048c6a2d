"""Answers that give each of several labels a probability, as a model's do."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from livetally.arrays import Floats, Ints, ratio
from livetally.errors import InputError, quoted
from livetally.kinds.labelled import MAX_CHARACTERS, MAX_CLASSES
from livetally.kinds.values import parse_number
from livetally.records.fields import is_missing

Probabilities: TypeAlias = dict[str, float]

_MOST_IN_ALL = 1.05  # above 1, since each probability may have been rounded up


def parse_probabilities(
    raw: Mapping[object, object], parse_label: Callable[[object], str]
) -> str | Probabilities:
    """Parse an answer that maps labels to probabilities. A certain one becomes a plain label."""
    if len(raw) > MAX_CLASSES:
        raise InputError(f"an answer may name {MAX_CLASSES:,} labels, not {len(raw):,}")
    found: Probabilities = defaultdict(float)
    for label, given in raw.items():
        if not is_missing(given):  # a table's column of objects gives every row all the keys
            found[parse_label(label)] += _probability(label, given)
    if not 0 < (amount := sum(found.values())) <= _MOST_IN_ALL:
        raise InputError(f"the probabilities {quoted(dict(raw))} add up to {amount:.3g}, not 1")
    if sum(map(len, found)) > MAX_CHARACTERS:
        raise InputError(f"an answer's labels may have {MAX_CHARACTERS:,} characters in all")
    if len(found) == 1 and amount >= 1:
        return next(iter(found))
    return {label: min(found[label], 1.0) for label in sorted(found)}


def are_probabilities(found: object) -> bool:
    """Return whether JSON found in a cell is probabilities by label, not just an odd label.

    >>> [are_probabilities(it) for it in ({"cat": 0.7}, {"a": 1, "b": 0}, {"choice": 1}, {"a": []})]
    [True, True, False, False]
    """
    if not isinstance(found, Mapping):
        return False
    given = [it for it in found.values() if it is not None]
    are_numbers = all(isinstance(it, int | float) and not isinstance(it, bool) for it in given)
    return are_numbers and (len(given) > 1 or any(isinstance(it, float) for it in given))


def vote_shares(probabilities: Mapping[int, float], classes: int) -> dict[int, float]:
    """Turn an answer's probabilities into shares of a vote, by subtracting the lowest from each.

    Probability that the answer leaves over is spread over the classes that it does not name, but
    none of those gets more than the likeliest named class. The likeliest class comes first in the
    result, and is listed even if its share is 0.

    >>> vote_shares({0: 0.25, 1: 0.75}, classes=2), vote_shares({2: 0.5}, classes=3)
    ({1: 0.5}, {2: 0.25})
    """
    likeliest = min(probabilities, key=lambda label: (-probabilities[label], label))
    named, unnamed = sum(probabilities.values()), classes - len(probabilities)
    each = min(max(1 - named, 0) / unnamed, probabilities[likeliest]) if unnamed else 1.0
    lowest, scale = min(each, *probabilities.values()), named + each * unnamed
    shares = {label: (share - lowest) / scale for label, share in probabilities.items()}
    return {likeliest: shares[likeliest]} | {label: it for label, it in shares.items() if it > 0}


def moved_to(
    probabilities: Floats, winners: Ints, confidences: Floats | None, even: Floats | float
) -> Floats:
    """Adjust each row of class probabilities so that its winner's equals the given confidence.

    To raise the winner, the row is blended with certainty of the winner. To lower it, the row is
    blended with `even`, the probabilities if all classes were equally likely. The row keeps its
    sum, and its classes keep their order.

    >>> row = np.array([[0.9, 0.1, 0.0]])
    >>> moved_to(row, np.array([0]), np.array([0.73]), 1 / 3).round(2).tolist()
    [[0.73, 0.17, 0.1]]
    """
    if confidences is None:
        return probabilities
    cells = np.arange(len(winners)), winners
    own = probabilities[cells]
    is_lowered = confidences < own
    way = ratio(abs(confidences - own), np.where(is_lowered, own - np.max(even), 1 - own), 0.0)
    moved: Floats = probabilities * (1 - way[:, None]) + (way * is_lowered)[:, None] * even
    moved[cells] = confidences
    return moved


def _probability(label: object, given: object) -> float:
    try:
        if 0 <= (number := parse_number(given)) <= 1:
            return number
    except InputError:
        pass
    raise InputError(f"the probability of {quoted(label)} must be from 0 to 1, not {quoted(given)}")
