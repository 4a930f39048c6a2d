"""Forecasts the answers and the time that a project needs to close its open items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays import Floats
from livetally.settings.settling import SettleRule
from livetally_stream.adapters.redis.history import Sample
from livetally_stream.service import OpenProject

_SAMPLED = 200  # items in each state
_FEWEST_CLOSED = 10
_LONGEST = 1000  # answers on one item, past which more are not told apart
_PACE_SECONDS = 900


def forecast(opened: OpenProject, recent: Sequence[Sample]) -> dict[str, Any] | None:
    """Return None until there is a settle rule, and enough items have closed under it."""
    rule, totals = opened.model.rule, opened.rankings.totals()
    settled, unanswered = totals["settled"] - totals["gold"], opened.rankings.unanswered()
    if not rule or (totals["open"] and settled + totals["disputed"] < _FEWEST_CLOSED):
        return None
    open_ = _by_answers(opened, "open", totals["open"] - unanswered)
    open_[0] += unanswered
    closed = _by_answers(opened, "settled", settled)
    closed += _by_answers(opened, "disputed", totals["disputed"])
    needed, pace = answers_needed(rule, open_, closed) if totals["open"] else 0, pace_of(recent)
    return {"answers": needed, "pace": pace, "seconds": needed / pace if pace else None}


def answers_needed(rule: SettleRule, open_: Floats, closed: Floats) -> int:
    """Estimate the answers that the open items need. Both count items by their answers so far.

    It is survival analysis: an item's life is its answers until it closes, and the open ones are
    censored. Kaplan and Meier's hazards are shrunk towards their mean, which also serves past the
    longest life seen.

    >>> answers_needed(SettleRule(0.9, 2, 2), np.array([10.0, 5, 0]), np.array([0.0, 0, 50]))
    25
    """
    counts = np.arange(len(closed))
    at_risk = (open_ + closed)[::-1].cumsum()[::-1] * (counts >= rule.min_answers)
    mean = (closed.sum() + 1) / (at_risk.sum() + 1)
    hazards = (closed + mean) / (at_risk + 1) * (counts >= rule.min_answers)
    hazards[counts >= (rule.max_answers or len(counts))] = 1
    remaining = np.full(len(counts), 1 / mean)
    for n in reversed(counts[:-1]):
        remaining[n] = 1 + (1 - hazards[n + 1]) * remaining[n + 1]
    return round(float(open_ @ remaining))


def pace_of(samples: Sequence[Sample]) -> float:
    """Return the answers a second, lately. A missing sample means that nothing had changed."""
    if not samples:
        return 0.0
    last = samples[-1]
    start = max(last.time - _PACE_SECONDS, samples[0].time)
    first = [it for it in samples if it.time <= start][-1]
    return max(last.answers - first.answers, 0) / max(last.time - start, 1)


def _by_answers(opened: OpenProject, band: str, total: int) -> Floats:
    """Estimate, from a sample, how many of a band's items have each number of answers."""
    states = opened.items.states(opened.rankings.sample(band, _SAMPLED, answered=True))
    counts = np.array([min(state["n"], _LONGEST) for state in states], np.intp)
    weights = np.full(len(counts), total / max(len(counts), 1))
    return np.bincount(counts, weights, _LONGEST + 1).astype(np.float64)
