"""Describes Kafka's topics and asks for changes to them, through librdkafka's admin client."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from livetally_stream.errors import UnavailableError
from livetally_stream.log.base import Positions
from livetally_stream.log.kafka.brokers import (
    ATTEMPT_SECONDS,
    CHANGE_SECONDS,
    LATEST,
    Brokers,
    failure,
)
from livetally_stream.log.kafka.client_settings import ClientSettings

T = TypeVar("T")
Request: TypeAlias = Callable[[AdminClient, float], Mapping[Any, "Future[Any]"]]
"""Starts a request on a client, with a timeout in seconds."""

TIMEOUT = 20.0

_RETRY_SECONDS = 0.05
_SPREAD_SECONDS = 1.0  # for every broker to have heard of a new topic
_NO_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION)


class Layout(NamedTuple):
    """A topic's id, and the replicas and the leader of each of its partitions."""

    id: str  # a topic that is deleted and created again has another; "" before Kafka 2.8
    replicas: Sequence[Sequence[int]]
    leaders: Sequence[int]  # -1 where there is none

    @property
    def partitions(self) -> int:
        return len(self.replicas)

    @property
    def copies(self) -> int:
        return min(map(len, self.replicas))


class NoTopicError(UnavailableError):
    """The broker that answered does not know the topic."""


class Admin:
    """A thread-safe Kafka admin client that retries each request until it succeeds or times out.

    librdkafka's clients cannot be told to forget a broker or a topic. So `on_outdated` is called to
    replace the other clients when a broker has left, or a topic has grown or been replaced.
    """

    def __init__(
        self,
        settings: ClientSettings,
        brokers: Brokers,
        is_stopping: Callable[[], bool],
        on_outdated: Callable[[], object],
    ) -> None:
        self._settings, self.brokers = settings, brokers
        self._is_stopping, self._on_outdated = is_stopping, on_outdated
        self._lock, self._updating = threading.Lock(), threading.Lock()
        self._alive, self._last_error = brokers.alive, ""
        self._clients = [self._new_client()]  # the last is in use; the one before may be finishing
        self._last_roll = self._last_renewal = time.monotonic()
        self.layouts: dict[str, Layout] = {}  # as last described

    def describe(self, topics: Sequence[str]) -> dict[str, Layout]:
        """Return the id, replicas and leaders of each of these topics, leaving out missing ones."""
        return self.retry(lambda: self._describe(topics, _NO_TOPIC))

    def layout(self, topic: str) -> Layout | None:
        with suppress(NoTopicError):
            return self.retry(lambda: self._describe([topic])[topic])
        return None

    def ends(self, topic: str, which: int = LATEST) -> tuple[Layout, Positions] | None:
        """Return a topic's layout and its partitions' end offsets, or None if it does not exist.

        The ends cover every message that was acknowledged before this call. With `which=EARLIEST`,
        the partitions' first offsets are returned instead.
        """

        def look_up() -> tuple[Layout, Positions]:
            layout = self._describe([topic])[topic]
            return layout, self.brokers.ends(topic, layout.leaders, which)

        with suppress(NoTopicError):
            return self.retry(look_up)
        return None

    def known_ends(self, topic: str) -> Positions | None:
        """Return a topic's end offsets by asking its last known leaders, or None if that fails.

        This saves the request for metadata that `ends` makes.
        """
        with suppress(UnavailableError):
            self._follow_brokers()
            return self.brokers.ends(topic, self.layouts[topic].leaders)
        return None

    def topic_names(self) -> list[str]:
        with self._lock, suppress(KafkaException):
            return [*self._clients[-1].list_topics(timeout=CHANGE_SECONDS).topics]
        raise UnavailableError("Kafka did not list its topics")

    def ask(self, task: str, request: Request, expected: Collection[int] = ()) -> dict[Any, Any]:
        """Run an admin request, with retries, and return its result for each topic or resource.

        An error whose code is `expected` is returned as a result, and others are raised. `task`
        describes the request in error messages.
        """
        return self.retry(lambda: self._attempt(task, request, expected, CHANGE_SECONDS))

    def retry(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it no longer raises UnavailableError, for up to 20 s.

        The list of live brokers is refreshed between attempts.
        """
        began = time.monotonic()
        while True:
            try:
                self._follow_brokers()
                return attempt()
            except NoTopicError:
                if len(self._alive) == 1 or time.monotonic() - began > _SPREAD_SECONDS:
                    raise
            except UnavailableError as error:
                limit = ATTEMPT_SECONDS if self._is_stopping() else TIMEOUT
                if time.monotonic() - began > limit or not self._clients:
                    servers = self.brokers.servers
                    raise UnavailableError(f"Kafka at {servers} failed: {error}") from None
            time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        with self._lock:
            while self._clients:
                self._clients.pop().__exit__(None, None, None)

    def _follow_brokers(self) -> None:
        """Refresh the list of live brokers, and replace our clients if a broker has left it."""
        if len(self._alive) > 1 or time.monotonic() - self._last_roll > ATTEMPT_SECONDS:
            self.brokers.call_roll()
            self._last_roll = time.monotonic()
            with self._updating:
                alive = self.brokers.alive
                if self._alive.items() - alive.items():
                    self._renew(self._clients[-1:])
                    self._on_outdated()
                self._alive = alive

    def _describe(self, topics: Sequence[str], expected: Collection[int] = ()) -> dict[str, Layout]:
        def request(client: AdminClient, seconds: float) -> Any:
            return client.describe_topics(TopicCollection([*topics]), request_timeout=seconds)

        answers = self._attempt(f"describe {', '.join(topics)}", request, expected)
        found = {name: _layout(it) for name, it in answers.items() if type(it) is not KafkaError}
        with self._updating:
            is_outdated = False
            for topic, layout in found.items():
                known = self.layouts.get(topic, layout)
                if known.id == layout.id and known.partitions > layout.partitions and layout.id:
                    found[topic] = known  # this broker has yet to hear of the new partitions
                elif (known.id, known.partitions) != (layout.id, layout.partitions):
                    is_outdated = True
            if is_outdated:
                self._on_outdated()
            self.layouts |= found
        return found

    def _attempt(
        self,
        task: str,
        request: Request,
        expected: Collection[int] = (),
        seconds: float = ATTEMPT_SECONDS,
    ) -> dict[Any, Any]:
        with self._lock:
            if not (used := self._clients[-1:]):
                raise UnavailableError("the connection is closed")
            used[0].poll(0)  # takes its errors and its log
            futures = request(used[0], seconds)
        results = {}
        for key, future in futures.items():
            results[key] = error = _outcome(future, seconds + 1)
            if not isinstance(error, KafkaError) or error.code() in expected:
                continue
            if error.code() in _NO_TOPIC:
                raise NoTopicError(f"Kafka could not {task}: {error.str()}")
            problem = failure(task, error.code(), error.str() + self._last_error)
            is_due = time.monotonic() - self._last_renewal > ATTEMPT_SECONDS
            if isinstance(problem, UnavailableError) and is_due:
                self._renew(used)  # it may insist on a broker that it cannot reach
            raise problem
        self._last_error = ""
        return results

    def _renew(self, used: list[AdminClient]) -> None:
        """Replace the admin client in `used` with a new one, unless another thread has done so."""
        with self._lock:
            if used and used == self._clients[-1:]:
                self._clients.append(self._new_client())
                self._last_renewal = time.monotonic()
                if len(self._clients) > 2:
                    self._clients.pop(0).__exit__(None, None, None)

    def _new_client(self) -> AdminClient:
        def note(error: KafkaError) -> None:
            if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                self._last_error = f" ({error.str()})"

        defaults = {"error_cb": note}
        return self._settings.new_client(AdminClient, self.brokers.servers, defaults)


def _outcome(future: "Future[Any]", seconds: float) -> Any:
    """Wait for one future of an admin request, and return its result or its KafkaError."""
    try:
        return future.result(seconds)
    except KafkaException as error:
        return error.args[0]
    except (TimeoutError, RuntimeError):  # its client was closed, or parts of the reply are missing
        return KafkaError(KafkaError._TIMED_OUT)


def _layout(description: Any) -> Layout:
    id = description.topic_id
    halves = (id.get_most_significant_bits(), id.get_least_significant_bits())
    text = b"".join(it.to_bytes(8, signed=True) for it in halves).hex() if any(halves) else ""
    partitions = sorted(description.partitions, key=lambda it: it.id)
    replicas = [[node.id for node in it.replicas] for it in partitions]
    return Layout(text, replicas, [it.leader.id if it.leader else -1 for it in partitions])
