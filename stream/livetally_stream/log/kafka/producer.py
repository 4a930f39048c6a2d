"""aiokafka's idempotent producer, made to outlast a refused batch and 2³¹ messages.

A batch takes its sequence numbers when it is first sent. If it then fails, the broker refuses every
later one for the gap. Ours takes a new producer id instead, which starts every sequence again. A
batch that is being retried keeps its old id, and a partition has only one in flight, so order and
idempotence both hold.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

from livetally_stream.log.base import READ_BYTES
from livetally_stream.log.kafka.topic_settings import LARGEST_STATE

_LAST_SEQUENCE = 2**30  # well before aiokafka's would turn negative
_LEADERLESS_SECONDS = 5.0  # how long a batch waits for its partition to exist and have a leader


def new_producer(options: Mapping[str, Any]) -> Any:
    producer = AIOKafkaProducer(
        **options,
        acks="all",
        enable_idempotence=True,
        max_batch_size=READ_BYTES,
        max_request_size=2 * LARGEST_STATE,  # the topic's own limit is checked first
    )
    state, sender, batches = producer._txn_manager, producer._sender, producer._message_accumulator
    pop_batch, wait_for_id = batches._pop_batch, sender._maybe_wait_for_pid
    needs_new_id = asyncio.Event()

    def note_outcome(delivery: "asyncio.Future[object]") -> None:
        if delivery.cancelled() or delivery.exception():
            needs_new_id.set()

    def pop_and_watch(partition: TopicPartition) -> Any:
        batch = pop_batch(partition)
        if batch.retry_count == 1:
            batch.future.add_done_callback(note_outcome)
        if state.sequence_number(partition) > _LAST_SEQUENCE:
            needs_new_id.set()
        return batch

    async def renew_id_if_needed() -> None:  # the sender calls it before it takes any batches
        if needs_new_id.is_set():
            needs_new_id.clear()
            state.__init__(None, state.transaction_timeout_ms)
        await wait_for_id()

    batches._pop_batch, sender._maybe_wait_for_pid = pop_and_watch, renew_id_if_needed
    batches._batch_ttl = _LEADERLESS_SECONDS
    return producer


def has_crashed(producer: Any) -> bool:
    """Whether it has given up for good, as when a broker refuses it an id."""
    return bool(producer._sender.sender_task.done())
