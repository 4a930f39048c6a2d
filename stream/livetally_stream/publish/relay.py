"""Publishes each project's outbox to its output topics, at least once and in order."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import chain

from tenacity import Retrying, stop_when_event_set, wait_fixed

from livetally_stream.adapters.log import topic_of
from livetally_stream.adapters.redis.outbox import Entry, RelayCursor
from livetally_stream.operations.failures import RETRY_SECONDS, Failures
from livetally_stream.service import Service

_TOPICS = {"estimate": "estimates", "annotator": "annotators", "rejected": "rejected"}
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
                self._keep_trying(project, lambda: self._send(project, entries))
                self._keep_trying(project, lambda: cursor.advance(token, entries))
        self._stop.wait(began + _PAUSE_SECONDS - time.monotonic())
        return 0

    def _send(self, project: str, entries: Sequence[Entry]) -> None:
        groups = [events for entry in entries for events in entry.events]
        messages = {}
        for wanted, holding in _TOPICS.items():
            if own := [events for events in groups if events.type == wanted]:
                keys = map(str.encode, chain.from_iterable(events.keys for events in own))
                bodies = chain.from_iterable(events.bodies() for events in own)
                messages[topic_of(project, holding)] = list(zip(keys, bodies, strict=True))
        self._service.log.publish(messages)

    def _keep_trying(self, project: str, step: Callable[[], object]) -> None:
        """Repeat a step until it works, keeping the lease meanwhile.

        The producer goes on trying regardless, and what it delivered late could otherwise land on
        top of the next relay's newer states.
        """
        Retrying(
            wait=wait_fixed(RETRY_SECONDS),
            stop=stop_when_event_set(self._stop),
            before_sleep=lambda it: self._failures.log(
                it.outcome.exception() if it.outcome else None, "relay", project
            ),
            reraise=True,
        )(step)
