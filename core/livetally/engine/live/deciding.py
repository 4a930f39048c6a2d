"""Decides whether an item's new result settles, reopens or corrects it, given its last decision."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from livetally.engine.live.announcing import estimate_move
from livetally.engine.model import Model
from livetally.kinds.base import Kind, Outcome
from livetally.records import Decision

Change: TypeAlias = Literal["settled", "confirmed", "corrected", "disputed", "reopened"]

_MOVE = 0.1  # how far any part of a settled estimate can move (0 to 1) without a correction
_UNDECIDED = Decision(0, "open")
_CHANGE_TO: dict[str, Change] = {"settled": "settled", "disputed": "disputed", "open": "reopened"}


class Verdict(NamedTuple):
    """An item's final result, with any new decision (such as to settle it) and its type."""

    outcome: Outcome
    decision: Decision | None = None
    change: Change | None = None


def is_unchanged(outcome: Outcome, last: Decision | None) -> bool:
    """Return whether an item's result plainly matches its last decision, so no new one is due.

    This is a fast test that most items pass. `decide` handles the rest.
    """
    if last is None or outcome.state != "settled":
        return outcome.state == (last.state if last else "open")
    return last.estimate == outcome.estimate and last.gold >= outcome.gold


def decide(model: Model, outcome: Outcome, last: Decision | None) -> Verdict:
    """Return an item's final state, and a new decision if one is due, given its last decision.

    `outcome.state` is what the settle rule says of the item, ignoring its past. But a settled item
    stays settled until its estimate changes to one that fails the rule, or its confidence falls
    well below the rule. The estimate is compared with the one in the last decision, so that many
    small changes add up.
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
    """Return an item's result with the state of its last decision, making no new decision.

    It is used while decisions are on hold, as during a replay of the log. An item is open if it has
    no decision, or if its estimate has changed since it was settled. Gold is left as it is.
    """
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
    except (LookupError, TypeError, ValueError):  # a malformed decision, from another writer
        return False


def _stays_settled(model: Model, outcome: Outcome) -> bool:
    rule = model.settling and model.settling.rule_for(outcome.estimate)
    return bool(rule and rule.keeps(outcome.confidence, outcome.n))
