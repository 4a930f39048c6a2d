"""Gives decisions to subscribers and webhooks, and flags to webhooks, as part of a commit."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from livetally_stream.control.project import Project
from livetally_stream.log.decisions import decode_decision
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.queues.deliveries import WebhookEvent, queue
from livetally_stream.store.queues.outbox import Events, announce

_TYPE_OF = {"settled": "settled", "disputed": "disputed", "open": "reopened", "deleted": "reopened"}


def announce_decisions(commit: Commit, project: Project, decisions: Events) -> None:
    """Pass on decisions that the log has. Each keeps one webhook id, however often it is sent."""
    announce(commit, ProjectKeys.of(project.name), [decisions])

    def event_of(body: bytes) -> WebhookEvent:
        it = decode_decision(body)
        mark = hashlib.blake2b(
            f"{project.creator} {it.decision} {it.item}".encode(), digest_size=12
        )
        subject, data = f"item:{it.item}", msgspec.Raw(body)
        return webhook_event(project, _TYPE_OF[it.state], subject, data, mark.hexdigest())

    if project.webhooks:
        _queue(commit, project, map(event_of, decisions.bodies()))


def announce_flags(commit: Commit, project: Project, events: Iterable[Events]) -> None:
    """Queue a webhook event for each flag that has been raised or changed."""
    bodies = (it for own in events if own.type == "flag" for it in own.bodies())
    flagged = (state for state in map(msgspec.json.decode, bodies) if state["flag"])
    _queue(
        commit,
        project,
        (webhook_event(project, "flagged", f"annotator:{it['annotator']}", it) for it in flagged),
    )


def webhook_event(
    project: Project, type: str, subject: str, data: object, id: str = ""
) -> WebhookEvent:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = msgspec.json.encode(
        {"type": type, "timestamp": now, "project": project.name, "data": data}
    )
    return WebhookEvent(f"msg_{id or secrets.token_hex(12)}", type, subject, body, project.revision)


def _queue(commit: Commit, project: Project, events: Iterable[WebhookEvent]) -> None:
    if wanted := {type for webhook in project.webhooks.values() for type in webhook.events}:
        queue(commit, project.name, (it for it in events if it.type in wanted))
