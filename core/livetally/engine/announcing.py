"""Decides when an item has changed enough for subscribers to be told."""

import math
from operator import attrgetter
from typing import Any

from livetally.engine.items import Item
from livetally.kinds.base import Kind, Outcome

ITEM_TOLERANCE = 1e-3

_MILLION = 1e6
_facts = attrgetter("n", "tie", "state", "gold", "set_aside")


def set_outcome(item: Item, outcome: Outcome, kind: Kind[Any], epoch: int, is_news: bool) -> bool:
    """Store the outcome. Returns whether to announce it, in which case it has a new version.

    Small moves are added up, which bounds the distance from the last event without storing that.
    """
    old, item.outcome = item.outcome, outcome
    if not outcome.n:
        item.contribution, item.contributions = [], []
    if not is_news and item.epoch == epoch:
        item.unannounced += math.ceil(movement(old, outcome, kind) * _MILLION)
        if item.unannounced <= ITEM_TOLERANCE * _MILLION:
            return False
    item.version, item.epoch, item.unannounced = item.version + 1, epoch, 0
    return True


def movement(old: Outcome, new: Outcome, kind: Kind[Any]) -> float:
    """Return the most that any of its numbers has moved, or 1 if anything else has changed."""
    before, after = old.probabilities or {}, new.probabilities or {}
    if _facts(old) != _facts(new) or len(before) != len(after):
        return 1.0
    moved = abs(old.confidence - new.confidence)
    if old.estimate != new.estimate:
        if new.gold or not kind.continuous or old.exists != new.exists:
            return 1.0
        moved = max(moved, kind.distance(old, new))
    for label, share in after.items():
        if (gap := abs(before.get(label, 0.0) - share)) > moved:
            moved = gap
    return moved
