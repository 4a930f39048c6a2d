"""Routes that add a project's outbound webhooks, and show and retry their failures."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from livetally_stream.api.dependencies import TheService
from livetally_stream.control.webhooks import EventType, Webhook, new_webhook
from livetally_stream.errors import UnavailableError
from livetally_stream.publish.addresses import parse_url, resolve
from livetally_stream.service import Service
from livetally_stream.store.queues.deliveries import Deliveries

router = APIRouter(tags=["webhooks"])


class WebhookRequest(BaseModel):
    """The body of a request to add a webhook: its URL, and the types of event to post there."""

    model_config = ConfigDict(extra="forbid")

    url: str = Field(max_length=2048, description="The URL to post the events to.")
    events: list[EventType] = Field(
        [*get_args(EventType)],
        min_length=1,
        description="The types of event to post. By default, all are posted.",
    )


class NewWebhook(WebhookRequest):
    """A webhook that was just added, with its secret."""

    id: str = Field(description="The webhook's id.")
    secret: str = Field(description="The key that signs the events. It is shown only this once.")


class Failure(BaseModel):
    """An event that a webhook's receiver has not taken."""

    id: str = Field(description="The event's id, as in its header `webhook-id`.")
    type: str = Field(description="The event's type.")
    subject: str = Field(
        description="What the event is about, as `item:ID` or `annotator:ID`. Later events about "
        "the same subject wait for this one."
    )
    attempts: int = Field(description="The number of times that the event has been posted.")
    error: str = Field(description="Why the last attempt failed.")
    next_attempt_at: datetime | None = Field(
        description="When the event will be posted again. It is null while the webhook is stopped."
    )


class WebhookStatus(WebhookRequest):
    """A webhook, and how its deliveries are going."""

    id: str = Field(description="The webhook's id.")
    state: Literal["active", "paused", "stopped"] = Field(
        description="Whether events are being posted. A receiver pauses the webhook by answering "
        "429, 502, 504 or with `Retry-After`, and stops it by answering 410."
    )
    paused_until: datetime | None = Field(
        description="If the webhook is paused, when the pause ends."
    )
    delivered: int = Field(description="The number of events that the receiver has taken.")
    waiting: int = Field(
        description="An upper bound on the number of events that are yet to be delivered."
    )
    failures: list[Failure] = Field(description="The events whose delivery is failing.")


class Webhooks(BaseModel):
    """The list of a project's webhooks."""

    webhooks: list[WebhookStatus] = Field(description="Every webhook of the project.")


@router.post("/{project}/webhooks", status_code=201, response_model=NewWebhook)
async def add_webhook(project: str, wanted: WebhookRequest, service: TheService) -> Any:
    """Add a webhook, which posts the project's events to a URL from now on.

    The events are signed as Standard Webhooks. A project can have ten webhooks.
    """
    epoch = (await run_in_threadpool(service.open, project)).checkpoint.epoch
    url = parse_url(wanted.url)
    with suppress(OSError, UnicodeError):  # it is checked again at each attempt, and may exist then
        await resolve(url, service.config.webhook_network)
    webhook = new_webhook(str(url), tuple(dict.fromkeys(wanted.events)), epoch)
    await run_in_threadpool(service.projects.add_webhook, project, webhook)
    await run_in_threadpool(service.announce_change, project)
    return _described(webhook) | {"secret": webhook.secret}


@router.get("/{project}/webhooks", response_model=Webhooks)
def list_webhooks(project: str, service: TheService) -> Any:
    """List the project's webhooks, each with any events whose delivery is failing."""
    webhooks = service.projects.get(project, fresh=True).webhooks.values()
    return {"webhooks": [_described(it) | _status(service, project, it) for it in webhooks]}


@router.post("/{project}/webhooks/{webhook}/retry", status_code=202)
def retry_webhook(project: str, webhook: str, service: TheService) -> dict[str, bool]:
    """Start a stopped or paused webhook again, and send its failing events now."""
    found = service.projects.webhook(project, webhook)
    Deliveries(service.open(project).store, found).request_retry()
    return {"requested": True}


@router.delete("/{project}/webhooks/{webhook}", status_code=204)
def remove_webhook(project: str, webhook: str, service: TheService) -> None:
    """Remove a webhook, and drop the events that it has not yet delivered."""
    found = service.projects.webhook(project, webhook)
    service.projects.remove_webhook(project, found)
    with suppress(UnavailableError):
        opened = service.open(project)
        Deliveries(opened.store, found).forget(is_last=not opened.project.webhooks)


def _described(webhook: Webhook) -> dict[str, Any]:
    return {"id": webhook.id, "url": _without_password(webhook.url), "events": webhook.events}


def _without_password(url: str) -> str:
    """Mask the password in a URL.

    A user name with no password is often an API key, so it is masked instead.

    >>> _without_password("https://ann:secret@example.org/a@b")
    'https://ann:***@example.org/a@b'
    """
    parts = urlsplit(url)
    if "@" not in parts.netloc:
        return url
    login = f"{parts.username}:***" if parts.password else "***"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def _status(service: Service, project: str, webhook: Webhook) -> dict[str, Any]:
    deliveries, now = Deliveries(service.store(project), webhook), time.time()
    progress = deliveries.progress()
    state = (
        "stopped" if progress.is_stopped else "paused" if progress.paused_until > now else "active"
    )

    def next_post(due_at: float) -> datetime | None:
        at = datetime.fromtimestamp(max(due_at, progress.paused_until, now), UTC)
        return None if progress.is_stopped else at

    failures = [
        {
            "id": it.event.id,
            "type": it.event.type,
            "subject": it.event.subject,
            "attempts": it.attempts,
            "error": it.error,
            "next_attempt_at": next_post(it.due_at),
        }
        for it in progress.failures
    ]
    waiting = len(progress.pending) + max(deliveries.last() - progress.cursor, 0)
    return {
        "state": state,
        "paused_until": next_post(now) if state == "paused" else None,
        "delivered": progress.delivered,
        "waiting": waiting,
        "failures": failures,
    }
