"""Decides when an item has changed enough for subscribers to be told."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Bools
from livetally.arrays.dictionary import take
from livetally.engine.store.items import ItemHeaders, decode_outcome
from livetally.kinds.base import Kind, Outcome

ITEM_TOLERANCE = 1e-3

_MILLION = 1e6
_facts = attrgetter("n", "tie", "state", "gold", "audit", "set_aside")


def note_outcomes(
    headers: ItemHeaders,
    old: Sequence[msgspec.Raw],
    new: Sequence[Outcome],
    force_emit: Bools,
    kind: Kind[Any],
    *,
    is_live: bool,
) -> Bools:
    """Record items' new results in their headers, and mark those to announce to subscribers.

    Small changes to an item's result are summed in its header, and it is announced once the sum
    passes `ITEM_TOLERANCE`. The sum bounds how far the result is from the last one announced, so
    that one need not be stored. The tolerance is meant for resyncs (full recomputations): with
    `is_live`, any change of the estimate is announced.
    """
    counts = np.array([outcome.n for outcome in new], np.uint32)
    confidences = np.array([outcome.confidence for outcome in new], float)
    announced: Bools = force_emit | (counts != headers["n"])
    unannounced = np.zeros(len(new), np.uint16)
    if np.count_nonzero(announced) < len(new):
        room = ITEM_TOLERANCE - headers["unannounced"] / _MILLION
        announced |= np.abs(confidences - headers["confidence"]) > room
        near = np.flatnonzero(~announced)  # only these need their old outcome decoded
        moves = [
            1 if is_live and was.estimate != now.estimate else movement(was, now, kind)
            for was, now in zip(map(decode_outcome, take(old, near)), take(new, near), strict=True)
        ]
        sums = headers["unannounced"][near] + np.ceil(np.array(moves, float) * _MILLION)
        announced[near] = sums > ITEM_TOLERANCE * _MILLION
        unannounced[near] = np.where(announced[near], 0, sums)
    headers["n"], headers["confidence"], headers["unannounced"] = counts, confidences, unannounced
    return announced


def movement(old: Outcome, new: Outcome, kind: Kind[Any]) -> float:
    """Return how much an item's result changed: the largest difference in any of its numbers.

    The result is 1 if something other than a number changed.
    """
    before, after = old.probabilities or {}, new.probabilities or {}
    if type(after) is not dict:  # the struct of `Outcomes.to_encode`
        after = msgspec.to_builtins(after)
    if _facts(old) != _facts(new) or len(before) != len(after):
        return 1.0
    moved = abs(old.confidence - new.confidence)
    if old.estimate != new.estimate:
        if not kind.continuous or (move := estimate_move(old, new, kind)) == 1:
            return 1.0
        parts = (kind.confidences_in(it.estimate) for it in (old, new))
        moved = max(moved, move, _largest_change(*parts))
    if old.details != new.details:
        moved = max(moved, _largest_change(old.details, new.details))
    for label, share in after.items():
        if (gap := abs(before.get(label, 0.0) - share)) > moved:
            moved = gap
    return moved


def estimate_move(old: Outcome, new: Outcome, kind: Kind[Any]) -> float:
    """Return how far an estimate has changed, from 0 to 1. A change to a gold value gives 1.

    Callers compare it with one tolerance to decide whether to notify subscribers, and with another
    to decide whether a settled item needs a correction.
    """
    if old.estimate == new.estimate:
        return 0.0
    return 1.0 if new.gold or old.exists != new.exists else kind.largest_move(old, new)


def _largest_change(old: Any, new: Any) -> float:
    """Return the largest change of a float in JSON-like data, or 1 if anything else changed."""
    if isinstance(old, float) and isinstance(new, float):
        return min(abs(old - new), 1.0)
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return max((_largest_change(old[key], new[key]) for key in old), default=0.0)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return max(map(_largest_change, old, new), default=0.0)
    return float(old != new)
