"""Queues events in Redis about decisions, actions and flags, for subscribers and webhooks."""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import msgspec

from livetally_stream.control.actions import described
from livetally_stream.control.entries import Action
from livetally_stream.control.project import Project
from livetally_stream.errors import FencedError
from livetally_stream.log.decisions import decode_decision
from livetally_stream.service import OpenProject
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.queues.announced import announced_position, announcing
from livetally_stream.store.queues.deliveries import WebhookEvent, queue
from livetally_stream.store.queues.outbox import Events, announce

_ACTIONS_A_COMMIT = 1000
_TYPE_OF = {"settled": "settled", "disputed": "disputed", "open": "reopened", "deleted": "reopened"}


def announce_decisions(
    commit: Commit, project: Project, decisions: Events, *, to_webhooks: bool = True
) -> None:
    """Add commands to `commit` that queue these decisions for subscribers and webhooks.

    A decision has the same webhook id however often it is sent, so receivers can drop repeats.
    """
    announce(commit, ProjectKeys.of(project.name), [decisions])

    def event_of(body: bytes) -> WebhookEvent:
        it = decode_decision(body)
        id = _lasting_id(project, it.decision, it.item)
        subject, data = f"item:{it.item}", msgspec.Raw(body)
        return webhook_event(project, _TYPE_OF[it.state], subject, data, id)

    if project.webhooks and to_webhooks:
        _queue(commit, project, map(event_of, decisions.bodies()))


def announce_flags(commit: Commit, project: Project, events: Iterable[Events]) -> None:
    """Queue a webhook event for each annotator in `events` who has a new or changed flag.

    A flag marks an annotator as suspect.
    """
    bodies = (it for own in events if own.type == "flag" for it in own.bodies())
    flagged = (state for state in map(msgspec.json.decode, bodies) if state["flag"])
    _queue(
        commit,
        project,
        (webhook_event(project, "flagged", f"annotator:{it['annotator']}", it) for it in flagged),
    )


def announce_actions(opened: OpenProject) -> int:
    """Queue an event for each logged ban, pause or other action that has not had one yet.

    Returns the control topic's position up to which actions have now been announced.
    """
    project, store = opened.project, opened.store

    def event_of(it: Action) -> WebhookEvent:
        id = _lasting_id(project, it.name, it.time, it.annotator)
        return webhook_event(project, "action", f"annotator:{it.annotator}", described(it), id)

    position = announced_position(store)
    with suppress(FencedError):  # another process is doing this, or a new epoch has begun
        while some := dict(islice(project.actions.after(position), _ACTIONS_A_COMMIT)):
            commit = announcing(store, opened.checkpoint.epoch, position, max(some))
            names = [it.annotator for it in some.values()]
            announce(
                commit, store.keys, [Events.of("action", names, map(described, some.values()))]
            )
            new = (it for at, it in some.items() if at > project.erasing.delivered_actions)
            _queue(commit, project, map(event_of, new))
            store.commit(commit)
            position = max(some)
    return position


def webhook_event(
    project: Project, type: str, subject: str, data: object, id: str = ""
) -> WebhookEvent:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = msgspec.json.encode(
        {"type": type, "timestamp": now, "project": project.name, "data": data}
    )
    return WebhookEvent(f"msg_{id or secrets.token_hex(12)}", type, subject, body, project.revision)


def _lasting_id(project: Project, *parts: object) -> str:
    """Derive a webhook event's id from its content, so that a resent event keeps its id."""
    text = " ".join(map(str, (project.creator, *parts)))
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _queue(commit: Commit, project: Project, events: Iterable[WebhookEvent]) -> None:
    if wanted := {type for webhook in project.webhooks.values() for type in webhook.events}:
        queue(commit, project.name, (it for it in events if it.type in wanted))
