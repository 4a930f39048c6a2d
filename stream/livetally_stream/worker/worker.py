"""A worker's main loop: applies each project's new log messages to Redis, on a thread.

A worker processes up to 8 projects, and relays up to 32 projects' events to Kafka, at once. A
project takes a thread only while it has work, and has one micro-batch in progress at a time.
"""

import math
import secrets
import threading
import time

from livetally_stream.errors import FencedError
from livetally_stream.publish.relay import Relay
from livetally_stream.publish.webhooks import deliver
from livetally_stream.runtime.scheduler import Scheduler
from livetally_stream.service import Service
from livetally_stream.service.watching import watch_projects
from livetally_stream.worker.cache import CacheSizes
from livetally_stream.worker.enforcing import Enforcer
from livetally_stream.worker.feeds.base import Feed
from livetally_stream.worker.owner import Owner
from livetally_stream.worker.shard_checks import checking_shards

_PROJECTS_AT_ONCE = 8  # each on a thread, so that a slow or stalled one holds up no other
_RELAYS_AT_ONCE = 32
_WEBHOOKS_AT_ONCE = 256  # a receiver that hangs holds a thread
_RECLAIM_SECONDS = 0.2
_IDLE_SECONDS = 60.0  # after which a project's cache is released


class Worker:
    def __init__(self, service: Service, feed: Feed, stop: threading.Event) -> None:
        self._service, self._feed, self._stop = service, feed, stop
        self._id = secrets.token_hex(8)
        self._owners: dict[str, Owner] = {}
        self._notified: set[str] = set()
        self._last_busy: dict[str, float] = {}
        self._cache_sizes = CacheSizes()
        self._turns = Scheduler(
            "processing", self._turn, _PROJECTS_AT_ONCE, service.health, stop, turns_are_brief=True
        )
        relay = Relay(service, stop, lambda project: 0 in feed.assignment(project))
        self._relays = Scheduler("relay", relay.publish, _RELAYS_AT_ONCE, service.health, stop)
        self._webhooks = Scheduler(
            "webhook", self._deliver, _WEBHOOKS_AT_ONCE, service.health, stop
        )
        self._enforcer = Enforcer(service)
        self._rules = Scheduler("rules", self._enforce, _PROJECTS_AT_ONCE, service.health, stop)

    def run(self) -> None:
        """Work until stopped. Raises if the feed fails, so that the process exits."""
        watching = watch_projects(self._service, self._stop, self._on_change, self._id)
        checking = checking_shards(self._service, self._feed, self._stop)
        with self._relays, self._webhooks, self._rules, self._turns, watching, checking:
            try:
                self._feed.run(self._stop, self._turns.wake, self._on_change)
            finally:
                self._stop.set()

    def _on_change(self, name: str) -> None:
        """Wake a project, since another process has changed it or its partitions have moved."""
        self._notified.add(name)
        self._turns.wake(name)

    def _turn(self, name: str) -> float | None:
        """Apply one micro-batch of a project's log messages to its items in Redis.

        Returns the seconds until this should be called again, or None to wait until there is new
        work.
        """
        notified = name in self._notified
        self._notified.discard(name)
        # Put back only after a success, so that any error has the partitions claimed anew.
        owner = self._owners.pop(name, None)
        self._cache_sizes.pop(name, None)
        if not (partitions := self._feed.assignment(name)):
            return None
        try:
            if owner is None or owner.partitions != partitions:
                owner = Owner(self._service, name, partitions, self._id, rests=True)
            else:
                owner.refresh(notified=notified)
            slices = self._feed.take(name, owner.positions) if owner.wants_messages else []
            is_busy = bool(slices) or owner.due_in() < math.inf
            owner.step(slices)
        except FencedError:
            return 0 if owner else _RECLAIM_SECONDS
        finally:
            if 0 in partitions and self._service.log.has_output_topics:
                self._relays.wake(name)
        for webhook in owner.state.project.webhooks if 0 in partitions else ():
            self._webhooks.wake(f"{name}/{webhook}")
        if 0 in partitions and self._enforcer.is_needed(name, owner.state.epoch):
            self._rules.wake(name)
        self._owners[name] = owner
        return self._rest(name, owner, is_busy)

    def _deliver(self, name: str) -> float | None:
        project, _, webhook = name.partition("/")
        if 0 not in self._feed.assignment(project):
            return None
        return deliver(self._service, self._stop, project, webhook)

    def _enforce(self, name: str) -> float | None:
        return self._enforcer.turn(name) if 0 in self._feed.assignment(name) else None

    def _rest(self, name: str, owner: Owner, is_busy: bool) -> float | None:
        """Trim the project's cache, and return the seconds until it next needs work.

        A project that has been idle for a minute loses its whole cache, and None is returned.
        """
        if is_busy:
            self._last_busy[name] = time.monotonic()
        elif time.monotonic() - self._last_busy.get(name, -_IDLE_SECONDS) >= _IDLE_SECONDS:
            owner.state.trim(0)
            return None
        owner.cache_bytes = self._cache_sizes.allowance(name)
        owner.state.trim(owner.cache_bytes)
        self._cache_sizes[name] = owner.state.cached_bytes
        return min(owner.due_in(), _IDLE_SECONDS)
