"""Task assignment: how much an annotator's answer would tell about each open item."""

import heapq
import math
from collections.abc import Iterable

import numpy as np

from livetally.annotators import Confusion
from livetally.arrays import Floats
from livetally.kinds.base import Outcome

CANDIDATES = 50
"""How many of the least sure items are scored for an annotator, beyond the number they ask for."""

_LABELS_WEIGHED = 10  # the likeliest on an item
_PRIOR_ANSWERS = 5.0  # how much of each row of a confusion matrix comes from the quality alone


def gains(
    outcomes: Iterable[tuple[str, Outcome]], quality: float, confusion: Confusion | None
) -> dict[str, float]:
    """Score each item by what this annotator's answer is expected to add.

    For single labels that is the mutual information. For other kinds it is the item's uncertainty
    times the fraction of the item's total vote weight that the annotator would have.

    An item that stays unsure after many answers is probably ambiguous, so its gain is marked down.
    One with no estimate comes before all others.
    """
    tables: dict[tuple[str, ...], Floats] = {}

    def gain(outcome: Outcome) -> float:
        if not outcome.exists or (outcome.gold and not outcome.n):
            return math.inf
        if not isinstance(outcome.estimate, str) or not outcome.probabilities:
            return (1 - outcome.confidence) * quality / (quality + max(outcome.n, 1) / 2)
        shares = outcome.probabilities
        labels = tuple(sorted(heapq.nlargest(_LABELS_WEIGHED, shares, key=shares.__getitem__)))
        if labels not in tables:
            tables[labels] = _answer_table(labels, quality, confusion or {})
        beliefs = np.array([shares[label] for label in labels])
        beliefs /= beliefs.sum()
        information = _entropy(beliefs @ tables[labels]) - beliefs @ _entropy(tables[labels])
        return float(information) / math.sqrt(max(outcome.n, 1))

    return {item: gain(outcome) for item, outcome in outcomes}


def _answer_table(labels: tuple[str, ...], quality: float, confusion: Confusion) -> Floats:
    """Return an annotator's P(answer | truth) over these labels, with a row for each truth."""
    prior = np.where(np.eye(len(labels)), quality, (1 - quality) / max(len(labels) - 1, 1))
    seen = np.array([[confusion.get(true, {}).get(said, 0) for said in labels] for true in labels])
    counts = seen + _PRIOR_ANSWERS * prior
    table: Floats = counts / counts.sum(axis=1, keepdims=True)
    return table


def _entropy(shares: Floats) -> Floats:
    entropy: Floats = -(shares * np.log(shares.clip(1e-300))).sum(axis=-1)
    return entropy
