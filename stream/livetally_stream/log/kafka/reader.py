"""Reads a partition from any offset, for scans, through librdkafka's consumer."""

import operator
import threading
import time
from collections.abc import Callable
from typing import Any

import confluent_kafka
from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Consumer, KafkaError, KafkaException

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log.base import READ_BYTES, Headers, Message, Slice, TopicPartition
from livetally_stream.log.kafka.brokers import ATTEMPT_SECONDS, Brokers
from livetally_stream.log.kafka.client_settings import CONSUMER_GROUP, ClientSettings

_WAIT_SECONDS = 1.0
_AT_ONCE = 1000
_DEFAULTS = {
    "group.id": CONSUMER_GROUP,  # librdkafka demands one, but we never join it or commit to it
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "enable.partition.eof": True,  # tells the position after any transaction markers
    "max.partition.fetch.bytes": READ_BYTES,
    "queued.max.messages.kbytes": READ_BYTES // 1024,  # what it fetches ahead is thrown away
    "fetch.max.bytes": 50 * 2**20,  # or the line above would lower it
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 5,  # the next read waits for the last one's fetch to end
    "fetch.error.backoff.ms": 50,
}


class Reader:
    """Reads a run of messages from any partition and offset, outside the consumer group.

    It is thread-safe, does one read at a time, and connects when it is first used.
    """

    def __init__(
        self,
        settings: ClientSettings,
        brokers: Brokers,
        on_producer_time: Callable[[TopicPartition, int], object],
    ) -> None:
        self._settings, self._brokers, self._on_producer_time = settings, brokers, on_producer_time
        self._lock = threading.Lock()
        self._client: Consumer | None = None
        self._described: set[str] = set()  # the topics whose leaders the client has asked for
        self.is_outdated = False  # set it to have the next read use a new client

    def read(self, place: TopicPartition, start: int) -> Slice:
        with self._lock:
            if self.is_outdated and self._client is not None:
                self._client.close()
                self._client = None
            if self._client is None:
                self.is_outdated, self._described = False, set()
                self._client = self._settings.new_client(Consumer, self._brokers.servers, _DEFAULTS)
            self._client.assign([confluent_kafka.TopicPartition(*place, start)])
            try:
                if place.topic not in self._described:  # or it would ask only a second later
                    self._client.list_topics(place.topic, ATTEMPT_SECONDS)
                    self._described.add(place.topic)
                fetched, end = _fetch(self._client, place, start)
            except KafkaException as error:
                raise read_error(place, start, error.args[0].str()) from None
            finally:
                self._client.unassign()
        messages = []
        for it in fetched:
            clock, timestamp = it.timestamp()
            if clock != TIMESTAMP_LOG_APPEND_TIME:
                self._on_producer_time(place, it.offset())
            messages.append(Message(it.offset(), timestamp, it.value(), _headers(it)))
        return Slice(place.partition, start, end, messages)

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
            self._client = None


def _fetch(client: Consumer, place: TopicPartition, start: int) -> tuple[list[Any], int]:
    """Return messages up to the partition's end or READ_BYTES, and the position after them."""
    fetched: list[Any] = []
    end, size, deadline = start, 0, time.monotonic() + _WAIT_SECONDS
    while size < READ_BYTES and (left := deadline - time.monotonic()) > 0:
        arrived: list[Any] = client.consume(_AT_ONCE, 0) or [client.poll(left)]
        for it in arrived:
            if it is None:
                break
            if (error := it.error()) is None:
                fetched.append(it)
                end, size = it.offset() + 1, size + len(it)
            elif error.code() == KafkaError._PARTITION_EOF:
                return fetched, max(end, it.offset())
            else:
                is_lost = error.code() == KafkaError._AUTO_OFFSET_RESET
                raise read_error(place, start, None if is_lost else error.str())
    return fetched, end


def _headers(message: Any) -> Headers:
    """Return a message's headers, or an empty tuple if any header's name is not valid UTF-8."""
    # The client then returns with an error still pending. Once Python has optimised a plain call,
    # it no longer looks for that, and the error would be raised by whatever runs next.
    try:
        return operator.call(message.headers) or ()
    except (UnicodeDecodeError, SystemError):
        return ()


def read_error(place: TopicPartition, offset: int, cause: str | None) -> Exception:
    """Make the error for a failed read. `cause=None` means that Kafka no longer has the offset."""
    where = f"{place.topic}, partition {place.partition},"
    if cause is None:
        return StorageError(
            f"{where} does not have offset {offset}: "
            "Kafka has deleted messages that livetally needs; restore the topic"
        )
    return UnavailableError(f"{where} cannot be read at offset {offset}: {cause}")
