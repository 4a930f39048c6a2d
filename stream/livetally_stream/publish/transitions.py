"""Finds the events that webhooks get, and queues them in the commit that causes them."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from livetally.engine.live.announcing import estimate_move
from livetally.engine.store.items import Item
from livetally.kinds.base import Outcome
from livetally_stream.control.project import Project
from livetally_stream.control.webhooks import EventType
from livetally_stream.store.commit import Commit
from livetally_stream.store.queues.deliveries import LastTold, Transition, queue
from livetally_stream.store.queues.outbox import Events

_MOVE = 0.1  # the similarity that a part of a settled estimate can lose without an event

_EVENT_OF: dict[str | None, EventType] = {
    "gold": "settled",
    "settled": "settled",
    "disputed": "disputed",
    "open": "reopened",
    None: "reopened",  # it has been deleted
}


class Changed(NamedTuple):
    """An item as it was before an update, and as it is now."""

    name: str
    was: Item
    now: Item


def note_items(
    commit: Commit, project: Project, last_told: LastTold, items: Sequence[Changed]
) -> None:
    """Queue an event for each item whose state has changed, or whose settled estimate has.

    Small moves are measured from the estimate in the item's last event, so that they add up.
    """
    changed = [it for it in items if _has_new_state(it) or _has_new_estimate(it)]
    told, events = last_told.read([it.name for it in changed]), []
    untold: dict[str, Outcome | None] = {}
    for item in changed:
        name, was, now = item
        known = told.get(name, was.outcome)
        if _has_new_state(item) or estimate_move(known, now.outcome, project.model.kind) > _MOVE:
            events.append((_EVENT_OF[now.band], f"item:{name}", now.view(name)))
            if name in told:
                untold[name] = None
        elif name not in told:
            untold[name] = known
    last_told.write(commit, untold)
    _queue(commit, project, events)


def note_flags(commit: Commit, project: Project, events: Iterable[Events]) -> None:
    """Queue an event for each flag that has been raised or changed."""
    states = (
        msgspec.json.decode(it) for own in events if own.type == "flag" for it in own.bodies()
    )
    flagged = (state for state in states if state["flag"])
    _queue(commit, project, (("flagged", f"annotator:{it['annotator']}", it) for it in flagged))


def transition(project: Project, type: str, subject: str, data: object) -> Transition:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = msgspec.json.encode(
        {"type": type, "timestamp": now, "project": project.name, "data": data}
    )
    return Transition(f"msg_{secrets.token_hex(12)}", type, subject, body, project.revision)


def _has_new_state(item: Changed) -> bool:
    was, now = item.was.band, item.now.band
    return _EVENT_OF[was] != _EVENT_OF[now] or was != now == "gold"


def _has_new_estimate(item: Changed) -> bool:
    is_settled = _EVENT_OF[item.now.band] == "settled"
    return is_settled and item.was.outcome.estimate != item.now.outcome.estimate


def _queue(commit: Commit, project: Project, events: Iterable[tuple[str, str, object]]) -> None:
    if wanted := {type for webhook in project.webhooks.values() for type in webhook.events}:
        queue(commit, project.name, (transition(project, *it) for it in events if it[0] in wanted))
