"""Forecasts the answers and the time that a project needs to close its open items."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from livetally.arrays import Floats
from livetally.decisions.settling import SettleRule
from livetally.engine.explain.what_if import WhatIf
from livetally_stream.service import OpenProject
from livetally_stream.store.history import ACTIVE_SECONDS, Sample

_SAMPLED = 200  # items in each state
_REPLAYED_BYTES = 200_000  # of answers, for each state
_FEWEST_CLOSED = 10
_LONGEST = 1000  # answers on one item, past which more are not told apart
_PACE_SECONDS = 900
_BURST_SECONDS = 60
_FEWEST_ARRIVALS = 3  # samples that brought answers, besides those of the busiest minute


def forecast(opened: OpenProject, recent: Sequence[Sample]) -> dict[str, Any] | None:
    """Estimate the answers and the seconds that the project needs to close its open items.

    Returns None until the project has a settle rule, and enough items have closed under it.
    """
    rule, totals = opened.model.rule, opened.rankings.totals()
    settled, unanswered = totals["settled"] - totals["gold"], opened.rankings.unanswered()
    if not rule or (totals["open"] and settled + totals["disputed"] < _FEWEST_CLOSED):
        return None
    needed, pace = 0, pace_of(recent)
    if totals["open"]:
        sizes = {
            "open": totals["open"] - unanswered,
            "settled": settled,
            "disputed": totals["disputed"],
        }
        waiting, censored, closed = np.sum([_sampled(opened, *it) for it in sizes.items()], 0)
        waiting[0] += unanswered
        needed = round(float(waiting @ answers_left(rule, censored, closed)))
    return {"answers": needed, "pace": pace, "seconds": needed / pace if pace else None}


def answers_left(rule: SettleRule, censored: Floats, closed: Floats) -> Floats:
    """Return an array whose element n is how many more answers an open item with n should need.

    This is survival analysis, in which an item's life is the number of answers that it takes to
    close. `closed[n]` counts the items that closed at n answers, and `censored[n]` those still open
    at n. The chance of closing at each n (the Kaplan-Meier hazard) is shrunk towards the mean
    chance over all n. That mean is also used for any n beyond those that were observed.

    >>> answers_left(SettleRule(0.9, 2, 2), np.array([0.0, 5, 0]), np.array([0.0, 0, 50]))[:2]
    array([2., 1.])
    """
    counts = np.arange(len(closed))
    at_risk = (censored + closed)[::-1].cumsum()[::-1] * (counts >= rule.min_answers)
    mean = (closed.sum() + 1) / (at_risk.sum() + 1)
    hazards = (closed + mean) / (at_risk + 1) * (counts >= rule.min_answers)
    hazards[counts >= (rule.max_answers or len(counts))] = 1
    remaining = np.full(len(counts), 1 / mean)
    for n in reversed(counts[:-1]):
        remaining[n] = 1 + (1 - hazards[n + 1]) * remaining[n + 1]
    return remaining


def pace_of(samples: Sequence[Sample]) -> float:
    """Return the project's recent rate of answers a second, from its history's samples.

    A burst, such as an uploaded file, says nothing of the answers to come. So the busiest minute is
    left out, and the rate is 0 unless answers have also come at other times, and are still coming.
    A gap in the samples means that nothing changed.
    """
    if not samples:
        return 0.0
    now = samples[-1].time
    seconds = min(_PACE_SECONDS, now - samples[0].time)
    arrivals = {
        later.time: later.answers - earlier.answers
        for earlier, later in pairwise(samples)
        if later.time > now - seconds and later.answers > earlier.answers
    }
    if not arrivals or seconds <= _BURST_SECONDS or now - max(arrivals) > ACTIVE_SECONDS:
        return 0.0
    minutes = ([at for at in arrivals if end - _BURST_SECONDS < at <= end] for end in arrivals)
    busiest = max(minutes, key=lambda times: sum(arrivals[at] for at in times))
    others = [answers for at, answers in arrivals.items() if at not in busiest]
    return sum(others) / (seconds - _BURST_SECONDS) if len(others) >= _FEWEST_ARRIVALS else 0.0


def _sampled(opened: OpenProject, band: str, total: int) -> Floats:
    """Estimate from a sample how the `total` items in one state spread over numbers of answers.

    Returns three rows, in which column n counts items with n answers: the items that are open,
    those of them that should still be open, and those that closed or should have closed at n.
    "Should" is judged by replaying an item's answers with the annotators' present qualities, since
    early items took more answers than they would now. To bound the cost, only some items are
    replayed.
    """
    found = opened.items.each(opened.rankings.sample(band, _SAMPLED, answered=True))
    sample, replayed, budget = {}, {}, _REPLAYED_BYTES
    for name, item in found:
        if budget <= 0:
            break
        if item.band == band and item.outcome.exists:
            sample[name] = min(n := item.outcome.n, _LONGEST)
            if (
                0 < (cost := n * len(item.texts)) < _REPLAYED_BYTES
                and not opened.model.kind.compares
            ):
                replayed[name], budget = item, budget - cost
    earlier = WhatIf(opened, opened.calibration, replayed).earlier_closings() if replayed else {}
    counts = np.zeros((3, _LONGEST + 1))
    waiting, censored, closed = counts
    for name, n in sample.items():
        waiting[n] += band == "open"
        (censored if band == "open" and name not in earlier else closed)[earlier.get(name, n)] += 1
    return counts * total / max(len(sample), 1)
