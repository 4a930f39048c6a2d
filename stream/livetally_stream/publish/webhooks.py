"""Delivers each webhook's events at least once, with backoff after failures.

The events about one item, or one annotator, are delivered in order.
"""

import asyncio
import random
import threading
import time
from collections.abc import Sequence
from contextlib import aclosing
from http import HTTPStatus

from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import FencedError
from livetally_stream.publish.announcing import webhook_event
from livetally_stream.publish.posting import Poster, Reply
from livetally_stream.runtime.failures import RETRY_SECONDS
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.queues.deliveries import Deliveries, Delivery, Progress

MOST_PENDING = 200  # events; while so many are failing, the rest wait in the queue

_MOST_AT_ONCE = 16
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_JITTER = 0.2  # the share of a wait that may be added to it
_LONGEST_PAUSE_SECONDS = 86_400.0  # whatever `Retry-After` asks for
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 1.0, 300.0
_TURN_SECONDS = 5.0  # for which connections are kept, and after which the settings are read again
_PAUSE_SECONDS = 0.05  # so that under load several commits share one look at the queue


def deliver(service: Service, stop: threading.Event, project: str, webhook_id: str) -> float | None:
    """Post a webhook's due events.

    Returns the seconds until this should be called again, or None if no call is needed until there
    is a new event.
    """
    stop.wait(_PAUSE_SECONDS)
    opened = service.open(project)
    if (webhook := opened.project.webhooks.get(webhook_id)) is None:
        return None
    sender = _Sender(opened, webhook)
    if sender.seconds_to_wait() == 0:
        with sender.deliveries.hold() as token:
            if token is None:
                return RETRY_SECONDS
            try:
                asyncio.run(sender.send(token, service.config.webhook_network, stop))
            except FencedError:
                return RETRY_SECONDS
    return sender.seconds_to_wait()


class _Sender:
    """Posts one webhook's events in rounds of concurrent requests.

    Progress is saved after each round, so a crash repeats at most one round.
    """

    def __init__(self, opened: OpenProject, webhook: Webhook) -> None:
        self._project, self._epoch, self._webhook = opened.project, opened.checkpoint.epoch, webhook
        self.deliveries = Deliveries(opened.store, webhook)

    def seconds_to_wait(self) -> float | None:
        progress = self.deliveries.progress()
        if progress.is_stopped:
            return None
        if (pause := progress.paused_until - time.time()) > 0:
            return pause
        has_room = len(progress.pending) < MOST_PENDING
        if progress.epoch != self._epoch or (has_room and self.deliveries.last() > progress.cursor):
            return 0
        times = [it.due_at for it in _first_of_each_subject(progress)]
        return max(min(times) - time.time(), 0) if times else None

    async def send(self, token: str, networks: tuple[str, ...], stop: threading.Event) -> None:
        progress, end = self.deliveries.progress(), time.monotonic() + _TURN_SECONDS
        async with aclosing(Poster(self._webhook, networks)) as poster:
            while time.monotonic() < end and not stop.is_set():
                # Checked here too, since another sender may have had the lease until just now.
                if progress.is_stopped or progress.paused_until > time.time():
                    break
                self._take_events(progress)
                self.deliveries.save(token, progress, self._project.webhooks)
                due = [it for it in _first_of_each_subject(progress) if it.due_at <= time.time()]
                if not (due := sorted(due, key=lambda it: it.attempts)[: progress.at_once]):
                    return
                _note_round(progress, due, await poster.post([it.event for it in due]))
            self.deliveries.save(token, progress, self._project.webhooks)

    def _take_events(self, progress: Progress) -> None:
        """Move the webhook's next events from the project's queue to `progress.pending`.

        If events may have been lost, a `reset` event goes first.
        """
        webhook, room = self._webhook, MOST_PENDING - len(progress.pending)
        events = self.deliveries.after(progress.cursor, room) if room > 0 else {}
        # A new webhook has no cursor, and starts wherever the queue does.
        has_gap = progress.cursor and min(events, default=0) > progress.cursor + 1
        if progress.epoch != self._epoch or has_gap:
            reset = webhook_event(self._project, "reset", "", {"epoch": self._epoch})
            progress.pending.append(Delivery(reset))
        progress.epoch, progress.cursor = self._epoch, max(events, default=progress.cursor)
        progress.pending += (
            Delivery(event)
            for event in events.values()
            if event.type in webhook.events and event.revision >= webhook.revision
        )


def _note_round(progress: Progress, posted: Sequence[Delivery], replies: Sequence[Reply]) -> None:
    """Update a webhook's progress from the replies to one round of posts.

    A failed event is scheduled for a retry. As Standard Webhooks asks, a 410 stops the webhook, and
    a sign of overload pauses it.
    """
    now = time.time()
    for delivery, reply in zip(posted, replies, strict=True):
        delivery.attempts, delivery.error = delivery.attempts + 1, reply.error
        delivery.due_at = now + _jittered(_backoff(delivery.attempts))
    progress.pending = [it for it in progress.pending if it.error or not it.attempts]
    progress.delivered += sum(not it.error for it in replies)
    progress.is_stopped = any(it.status == HTTPStatus.GONE for it in replies)
    asked = [it.retry_after for it in replies if it.retry_after is not None]
    if progress.is_stopped or asked or any(it.status in _OVERLOADED for it in replies):
        progress.at_once, progress.slowdowns = 1, progress.slowdowns + 1
        pause = min(max([_backoff(progress.slowdowns), *asked]), _LONGEST_PAUSE_SECONDS)
        progress.paused_until = now + _jittered(pause)
    else:
        progress.at_once = min(progress.at_once + len(posted), _MOST_AT_ONCE)
        progress.slowdowns = 0


def _backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS)


def _jittered(seconds: float) -> float:
    return seconds * random.uniform(1, 1 + _JITTER)


def _first_of_each_subject(progress: Progress) -> list[Delivery]:
    first: dict[str, Delivery] = {}
    for delivery in progress.pending:
        first.setdefault(delivery.event.subject, delivery)
    return [*first.values()]
