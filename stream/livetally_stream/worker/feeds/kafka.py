"""Delivers Kafka's messages to a worker. Faust assigns the partitions and fetches from them."""

import asyncio
import tempfile
import threading
from collections import defaultdict
from collections.abc import Collection

import uvloop

from livetally_stream.errors import UnavailableError
from livetally_stream.log.base import Positions, Slice, TopicPartition, project_of, topic_of
from livetally_stream.log.kafka.faust_app import FaustApp
from livetally_stream.log.kafka.fetcher import Fetch
from livetally_stream.log.kafka.log import KafkaLog
from livetally_stream.runtime.failures import Failures
from livetally_stream.service import Service
from livetally_stream.worker.feeds.base import MICRO_BATCH_BYTES, Callback
from livetally_stream.worker.feeds.buffers import Buffer
from livetally_stream.worker.feeds.membership import Membership
from livetally_stream.worker.feeds.upkeep import Upkeep

_TICK_SECONDS = 0.1
_COMMIT_SECONDS = 1.0


class FaustFeed:
    """Fetches a worker's partitions from Kafka, and buffers the messages until they are counted.

    Fetching pauses for a project that has a full micro-batch waiting, so that its backlog holds up
    no other project.
    """

    def __init__(self, service: Service) -> None:
        assert isinstance(service.log, KafkaLog)
        self._log = service.log
        self._service, self._failures, self._lock = service, Failures(), threading.Lock()
        self._assignment: dict[str, frozenset[int]] = {}
        self._buffers: dict[TopicPartition, Buffer] = {}
        self._paused: set[TopicPartition] = set()
        self._errors: dict[TopicPartition, Exception] = {}
        self._counted: dict[TopicPartition, int] = {}

    def run(self, stop: threading.Event, on_messages: Callback, on_assignment: Callback) -> None:
        self._on_messages, self._on_assignment = on_messages, on_assignment
        asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # for the loop that Faust makes too
        with tempfile.TemporaryDirectory() as folder:  # Faust makes one, though we keep no tables
            asyncio.run(self._run(stop, folder))

    def assignment(self, project: str) -> frozenset[int]:
        return self._assignment.get(project, frozenset())

    def take(self, project: str, positions: Positions) -> list[Slice]:
        topic, slices, left = topic_of(project), [], MICRO_BATCH_BYTES
        self._log.check_not_replaced(topic)
        with self._lock:
            ours = {at: it for at, it in positions.items() if at in self.assignment(project)}
            buffers = [self._buffer_at(TopicPartition(topic, at), it) for at, it in ours.items()]
            waiting = sorted((it for it in buffers if it.end > it.start), key=lambda it: it.size)
            for place, buffer in enumerate(waiting):  # the larger share what the smaller leave
                size = buffer.size
                slices.append(buffer.take(max(left // (len(waiting) - place), 1)))
                left -= size - buffer.size
            self._regulate(project)
        if any(buffer.end > buffer.start for buffer in waiting):
            self._on_messages(project)
        return slices

    async def _run(self, stop: threading.Event, folder: str) -> None:
        service = self._service
        topics = {it.topic: 0 for it in await asyncio.to_thread(service.projects.refresh)}
        self._app = app = FaustApp(self._log, folder, topics, self._receive, self._assign)
        committing = asyncio.create_task(self._commit_offsets())
        membership = Membership(service)
        beating = asyncio.create_task(
            asyncio.to_thread(membership.run, lambda: app.member_id, stop)
        )
        # Not waited for at the end, since it may be waiting for Kafka.
        threading.Thread(
            target=Upkeep(service).run, args=[stop], name="upkeep", daemon=True
        ).start()
        try:
            await app.start(stop)  # only now, since it may wait for a dead member to be removed
            while not stop.is_set():
                if app.failure:
                    raise UnavailableError(f"the Kafka consumer stopped: {app.failure}")
                # A deleted project's topic stays, and its name may be used again.
                topics = dict.fromkeys(topics, 0)
                topics |= {it.topic: it.partitions or 1 for it in service.projects.known()}
                with self._failures.logged("following new projects"):
                    await app.subscribe({} if membership.is_cut_off else topics)
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            stop.set()
            committing.cancel()
            await app.stop()
            await beating

    def _assign(self, partitions: Collection[TopicPartition]) -> None:
        """Adopt the partitions that Kafka has assigned. Any that we had keep their buffers."""
        assignment, assigned = defaultdict(set), set(partitions)
        for topic, partition in assigned:
            if project := project_of(topic):
                assignment[project].add(partition)
        with self._lock:
            before = self._assignment
            self._assignment = {project: frozenset(own) for project, own in assignment.items()}
            self._buffers = {it: buffer for it, buffer in self._buffers.items() if it in assigned}
            self._counted = {it: offset for it, offset in self._counted.items() if it in assigned}
            self._paused &= assigned
        for project in before.keys() | assignment.keys():
            self._on_assignment(project)

    def _receive(self, fetch: Fetch) -> None:
        with self._lock:
            for partition, fetched in fetch:
                if (buffer := self._buffers.get(partition)) is None:
                    continue
                if isinstance(fetched, Exception):
                    self._errors[partition] = fetched
                elif not buffer.add(fetched) and partition not in self._paused:
                    self._app.fetch_from(partition, buffer.end)
            projects = {*filter(None, map(project_of, {partition.topic for partition, _ in fetch}))}
            for project in projects:
                self._regulate(project)
        for project in projects:
            self._on_messages(project)

    def _buffer_at(self, partition: TopicPartition, position: int) -> Buffer:
        """Return the partition's buffer of messages that starts at the offset `position`.

        If there is none, make an empty one and fetch from that offset.
        """
        self._counted[partition] = position
        buffer, error = self._buffers.get(partition), self._errors.pop(partition, None)
        if buffer is None or buffer.start != position:
            buffer = self._buffers[partition] = Buffer(partition.partition, position)
            self._paused.discard(partition)
            self._app.fetch_from(partition, position)
        elif error:
            del self._buffers[partition]
            raise error
        return buffer

    def _regulate(self, project: str) -> None:
        """Pause fetching for a project while a full micro-batch is buffered, or else resume."""
        partitions = [TopicPartition(topic_of(project), at) for at in self.assignment(project)]
        buffers = {it: self._buffers[it] for it in partitions if it in self._buffers}
        is_full = sum(buffer.size for buffer in buffers.values()) >= MICRO_BATCH_BYTES
        for partition, buffer in buffers.items():
            should_pause = (is_full and buffer.size > 0) or partition in self._errors
            if should_pause != (partition in self._paused):
                self._paused ^= {partition}
                self._app.fetch_from(partition, None if should_pause else buffer.end)

    async def _commit_offsets(self) -> None:
        """Commit the processed offsets to the consumer group now and then, for lag monitors.

        livetally never reads them back, since it resumes from the offsets stored in Redis.
        """
        committed: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(_COMMIT_SECONDS)
            with self._lock:
                counted = dict(self._counted)
            moved = dict(counted.items() - committed.items())
            if moved and await self._app.commit(moved):
                committed = counted
