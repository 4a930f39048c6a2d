"""Compares an item's new outcome with its last decision, and makes the next one if it is due."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from livetally.engine.live.announcing import estimate_move
from livetally.engine.model import Model
from livetally.kinds.base import Kind, Outcome
from livetally.records import Decision

Change: TypeAlias = Literal["settled", "confirmed", "corrected", "disputed", "reopened"]

_MOVE = 0.1  # the similarity that a part of a settled estimate can lose without a correction
_UNDECIDED = Decision(0, "open")
_CHANGE_TO: dict[str, Change] = {"settled": "settled", "disputed": "disputed", "open": "reopened"}


class Verdict(NamedTuple):
    """The outcome that an item should have, and the decision that this calls for, if any."""

    outcome: Outcome
    decision: Decision | None = None
    change: Change | None = None


def is_unchanged(outcome: Outcome, last: Decision | None) -> bool:
    """Return whether an outcome plainly agrees with the last decision. Most do."""
    if last is None or outcome.state != "settled":
        return outcome.state == (last.state if last else "open")
    return last.estimate == outcome.estimate and last.gold >= outcome.gold


def decide(model: Model, outcome: Outcome, last: Decision | None) -> Verdict:
    """Give an outcome, whose state is the rule's word on it alone, the state that its past allows.

    A settled item stays settled until its estimate changes to one that fails the rule, or its
    confidence falls well below the rule. Small moves are measured from the decided estimate.
    """
    last = last or _UNDECIDED
    change = None if outcome.state == last.state else _CHANGE_TO[outcome.state]
    if last.state == "settled" and outcome.exists:
        if not _is_as_decided(model.kind, outcome, last):
            change = change or "corrected"
        elif outcome.gold and not last.gold:
            change = "confirmed"
        elif change and not last.gold and _stays_settled(model, outcome):
            return Verdict(replace(outcome, state="settled"))
    if change is None:
        return Verdict(outcome)
    estimate = outcome.estimate if outcome.state == "settled" else None
    decision = Decision(last.number + 1, outcome.state, estimate, outcome.gold)
    return Verdict(outcome, decision, change)


def as_last_decided(kind: Kind[object], outcome: Outcome, last: Decision | None) -> Outcome:
    """Give an outcome the state of its last decision, or leave it open if that does not fit."""
    state = last.state if last and outcome.exists else "open"
    if last and state == "settled" and not _is_as_decided(kind, outcome, last):
        state = "open"
    return outcome if outcome.gold else replace(outcome, state=state)


def _is_as_decided(kind: Kind[object], outcome: Outcome, last: Decision) -> bool:
    # A decision that was too large for the log has come back without its estimate.
    if last.estimate is None or last.estimate == outcome.estimate:
        return True
    try:
        return estimate_move(replace(outcome, estimate=last.estimate), outcome, kind) <= _MOVE
    except (LookupError, TypeError, ValueError):  # someone else wrote it, and it is not of the kind
        return False


def _stays_settled(model: Model, outcome: Outcome) -> bool:
    rule = model.settling and model.settling.rule_for(outcome.estimate)
    return bool(rule and rule.keeps(outcome.confidence, outcome.n))
