"""Publishes each project's outbox to its output topics, at least once and in order."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

from tenacity import Retrying, stop_when_event_set, wait_fixed

from livetally_stream.log.base import topic_of
from livetally_stream.publish.strays import TOPICS, last_epoch, output_ends
from livetally_stream.runtime.failures import RETRY_SECONDS, Failures
from livetally_stream.service import Service
from livetally_stream.store.queues.outbox import Entry, Published, RelayCursor

T = TypeVar("T")

_PAUSE_SECONDS = 0.05  # so that under light load several commits share one request to Kafka


class Relay:
    def __init__(self, service: Service, stop: threading.Event) -> None:
        self._service, self._stop, self._failures = service, stop, Failures()

    def publish(self, project: str) -> float | None:
        """Publish the project's next entries. Returns the seconds until its next turn."""
        cursor = RelayCursor(self._service.connection, project)
        if not cursor.is_behind():
            return None
        with cursor.hold() as token:
            if token is None:
                return RETRY_SECONDS
            began = time.monotonic()
            if entries := cursor.unpublished(token):
                sent = self._keep_trying(
                    project, lambda: self._send(project, cursor, token, entries)
                )
                if sent:
                    self._keep_trying(project, lambda: cursor.advance(token, entries, sent))
        self._stop.wait(began + _PAUSE_SECONDS - time.monotonic())
        return 0

    def _send(
        self, project: str, cursor: RelayCursor, token: str, entries: Sequence[Entry]
    ) -> Published | None:
        """Publish entries, unless the lease is lost, and count what the topics then hold."""
        log, messages = self._service.log, _messages(project, entries)
        if (before := cursor.begin(token)) is None:
            return None
        if before.is_sure:
            log.publish(messages)
            return Published(before.epoch, before.messages + sum(map(len, messages.values())))
        # What an earlier attempt left is harmless if these follow it, and its epoch is no later.
        ends = output_ends(log, project)
        if sum(ends.values()) != before.messages and (last := last_epoch(log, ends)) > before.epoch:
            self._service.renew_epoch(project, past=last)
        return Published(before.epoch, sum({**ends, **log.publish(messages)}.values()))

    def _keep_trying(self, project: str, step: Callable[[], T]) -> T:
        """Repeat a step until it works, keeping the lease meanwhile.

        The producer goes on trying regardless, and what it delivered late could otherwise land on
        top of the next relay's newer states.
        """
        return Retrying(
            wait=wait_fixed(RETRY_SECONDS),
            stop=stop_when_event_set(self._stop),
            before_sleep=lambda it: self._failures.log(
                it.outcome.exception() if it.outcome else None, "relay", project
            ),
            reraise=True,
        )(step)


def _messages(project: str, entries: Sequence[Entry]) -> dict[str, list[tuple[bytes, bytes]]]:
    groups = [events for entry in entries for events in entry.events]
    messages = {}
    for wanted, holding in TOPICS.items():
        if own := [events for events in groups if events.type == wanted]:
            keys = map(str.encode, chain.from_iterable(events.keys for events in own))
            bodies = chain.from_iterable(events.bodies() for events in own)
            messages[topic_of(project, holding)] = list(zip(keys, bodies, strict=True))
    return messages
