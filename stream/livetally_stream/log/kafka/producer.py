"""Sends messages through librdkafka's idempotent producer, and reports where they landed."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from livetally_stream.errors import TooLargeError, UnavailableError
from livetally_stream.log.base import (
    CONTROL_TOPIC,
    COPY_HEADER,
    FORMAT_HEADER,
    MESSAGE_FORMAT,
    READ_BYTES,
    Batches,
    NewMessage,
    TopicPartition,
)
from livetally_stream.log.kafka.admin import TIMEOUT
from livetally_stream.log.kafka.brokers import ATTEMPT_SECONDS, Brokers
from livetally_stream.log.kafka.client_settings import ClientSettings
from livetally_stream.log.kafka.siblings import sibling_headers
from livetally_stream.log.kafka.topic_settings import LARGEST_STATE

Delivery: TypeAlias = "Future[dict[TopicPartition, int]]"
"""Gives the position after the last message in each partition."""

_HEADERS: Any = [(FORMAT_HEADER, b"%d" % MESSAGE_FORMAT)]
_POLL_SECONDS = 0.1
_OUTDATED = (KafkaError._FATAL, KafkaError._UNKNOWN_PARTITION, KafkaError._UNKNOWN_TOPIC)
_DEFAULTS = {
    "enable.idempotence": True,  # which also waits for every replica that is in sync
    "batch.size": READ_BYTES,  # a larger message goes alone
    "message.max.bytes": 2 * LARGEST_STATE,  # the topic's own limit is checked first
    "message.timeout.ms": int(1000 * TIMEOUT),
    "queue.buffering.max.messages": 0,  # no limit, since every caller waits for its delivery
    "topic.metadata.propagation.max.ms": 5000,  # how long a message waits for its topic to exist
}


class Producer:
    """A Kafka producer that any thread may use. Once it is connected, sending does not block.

    A background thread collects the delivery reports.
    """

    def __init__(
        self,
        settings: ClientSettings,
        brokers: Brokers,
        is_stopping: Callable[[], bool],
        linger_ms: int,
    ) -> None:
        self._settings, self._brokers, self._is_stopping = settings, brokers, is_stopping
        self._defaults = _DEFAULTS | {"linger.ms": linger_ms}
        self._lock, self._is_closed = threading.Lock(), False
        self._client: Any = None
        self._connecting = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._outdated: object = None  # the client that last had an error that a new one may mend

    def append(self, topic: str, messages: Sequence[NewMessage]) -> Delivery:
        # Compression would make the messages smaller than their siblings say.
        shared = [*_HEADERS, *(() if self._settings.compresses else sibling_headers(messages))]
        with self._sending(len(messages)) as (produce, report, delivery):
            for partition, body, headers in messages:
                produce(topic, body, None, partition, report, headers=[*shared, *headers])
        return delivery

    def seal(self, places: Sequence[TopicPartition]) -> Delivery:
        """Send an empty marker message to each of these partitions.

        The marker has an empty key, since a compacted topic refuses a message with no key.
        """
        headers = [*_HEADERS, (COPY_HEADER, b"")]
        with self._sending(len(places)) as (produce, report, delivery):
            for topic, partition in places:
                produce(topic, None, b"", partition, report, headers=headers)
        return delivery

    def publish(self, batches: Batches) -> Delivery:
        """Send (key, body) pairs to their partitions, and return a future of the new end offsets.

        Only each partition's last message gets a delivery report, so the caller must check the
        offsets to know that all arrived. Each report takes the interpreter's lock, which a busy
        worker gives up only now and then.
        """
        with self._sending(len(batches)) as (produce, report, delivery):
            for (topic, partition), (*others, (last_key, last_body)) in batches.items():
                for key, body in others:  # a keyword would add half to the cost of each call
                    produce(topic, body, key, partition, None, None, 0, _HEADERS)
                produce(topic, last_body, last_key, partition, report, headers=_HEADERS)
        return delivery

    def connect(self) -> None:
        with self._connecting:
            if self._client is None:
                self._start_client()

    def renew(self) -> None:
        """Switch to a new librdkafka client. The old one gets 2 s to deliver what it holds."""
        if self._client is not None:
            self._start_client()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for thread in self._threads:
            thread.join()

    def _start_client(self) -> None:
        client = self._settings.new_client(
            confluent_kafka.Producer, self._brokers.servers, self._defaults
        )
        # A client asks for its producer id after 0.5 s, or after a reply from a broker that it has
        # learned of. The first reply comes from a bootstrap server, so it takes two.
        with suppress(KafkaException):
            for _ in range(2):
                client.list_topics(CONTROL_TOPIC, ATTEMPT_SECONDS)
        thread = threading.Thread(target=self._serve, args=[client], name="producer", daemon=True)
        with self._lock:
            self._client = client
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    @contextmanager
    def _sending(self, reports: int) -> Iterator[tuple[Any, Any, Delivery]]:
        """Yield the client's `produce`, a delivery callback, and a future for the result.

        The future completes once the callback has been called `reports` times.
        """
        delivery: Delivery = Future()
        delivery.set_running_or_notify_cancel()  # a message that is under way cannot be recalled
        ends: dict[TopicPartition, int] = {}
        errors: list[KafkaError] = []

        def report(error: KafkaError | None, message: Any) -> None:
            nonlocal reports
            if error is None and (offset := message.offset()) is not None and offset >= 0:
                ends[TopicPartition(message.topic(), message.partition())] = offset + 1
            else:  # a broker gives no offset for a repeat that it has half forgotten
                errors.append(error or KafkaError(KafkaError.DUPLICATE_SEQUENCE_NUMBER))
            if not (reports := reports - 1):
                if errors:
                    delivery.set_exception(self._failure(client, errors[0]))
                else:
                    delivery.set_result(ends)

        if not reports:
            delivery.set_result(ends)
        self.connect()
        with self._lock:
            if self._is_closed:
                raise UnavailableError("the connection to Kafka is closed")
            client = self._client
            try:
                yield client.produce, report, delivery
            except BufferError:
                raise self._failure(client, KafkaError(KafkaError._QUEUE_FULL)) from None
            except KafkaException as error:
                raise self._failure(client, error.args[0]) from None

    def _failure(self, client: object, error: KafkaError) -> Exception:
        if error.code() in _OUTDATED:
            self._outdated = client
        sort = TooLargeError if error.code() == KafkaError.MSG_SIZE_TOO_LARGE else UnavailableError
        return sort(f"Kafka at {self._brokers.servers} did not take a message: {error.str()}")

    def _serve(self, client: confluent_kafka.Producer) -> None:
        """Poll a client for delivery reports, until it is replaced or closed and has none left."""
        give_up_at = math.inf
        while (is_in_use := client is self._client and not self._is_closed) or len(client):
            try:
                client.poll(_POLL_SECONDS)
            except KafkaException:  # a fatal error, after which it takes no more messages
                self._outdated = client
            if self._outdated is client is self._client and not self._is_closed:
                with suppress(UnavailableError):
                    self.renew()
            if not is_in_use or self._is_stopping():
                give_up_at = min(give_up_at, time.monotonic() + ATTEMPT_SECONDS)
                if time.monotonic() > give_up_at:
                    client.purge(blocking=False)
        client.close()
