"""Counts a project's messages, as the owner of some of its partitions."""

import math
import time
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from livetally.engine.batch.resync import Results, apply_results
from livetally.records import Edit
from livetally_stream.errors import FencedError
from livetally_stream.ingest.validation import acknowledged, decode_slices, needs_latest_settings
from livetally_stream.log.base import Positions, Slice
from livetally_stream.publish import transitions
from livetally_stream.service import Service
from livetally_stream.store.annotators import decode_share
from livetally_stream.store.commit import Commit
from livetally_stream.store.failures import clear_failures, recording_failure
from livetally_stream.store.queues.inbox import EDITS, RESULTS, REVIEWS, SHARES, Barrier
from livetally_stream.store.queues.outbox import announce
from livetally_stream.store.writer import ProjectWriter
from livetally_stream.worker import bookkeeping
from livetally_stream.worker.annotators import Reviews
from livetally_stream.worker.cache import CACHE_BYTES, TooManyBytesError
from livetally_stream.worker.routing import Passed, count_records, decode_passed, route
from livetally_stream.worker.splitting import STEP_BYTES, updates_of
from livetally_stream.worker.state import OwnedState
from livetally_stream.worker.updates import Updates

_FULL_QUEUE = 32  # entries; an owner that would add to such a queue waits
_QUIET_SECONDS = 1.0  # with no edits for this long, a resync's results are applied in larger steps
_CHUNKS_WHEN_QUIET = 6
_EDITS_A_CHUNK = 4000  # under load, a step applies one more chunk for each so many edits

_decode_chunk = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw]).decode
_decode_results = msgspec.msgpack.Decoder(Results).decode
_decode_reviews = msgspec.msgpack.Decoder(Reviews).decode


class Processor:
    """The only writer of its partitions' items. After any error it must be replaced.

    A micro-batch goes in this order:

    1. Check the messages' records, and sort the edits by home partition.
    2. Apply those for our own homes, and those that other owners have passed to us.
    3. Commit each home's items, with a journal of what step 4 will need.
    4. Commit to the project's shared keys: the log positions, the edits for other owners' homes,
       the annotators' share, the counts and the events.

    If the items are large, steps 2 to 4 run in rounds, each on some items. Only the last round
    moves the positions, passes edits on and counts the records.

    After a crash before that, the next owner finishes from any journal and reads the messages
    again. Applying an edit is idempotent, so each counts once.
    """

    def __init__(
        self, service: Service, name: str, partitions: Collection[int], worker: str = ""
    ) -> None:
        """Claim the partitions, unless another `worker` holds the project's maintenance lease."""
        self._service, self.partitions = service, frozenset(partitions)
        opened = service.open(name)
        if opened.store.maintainer() not in ("", worker):
            raise FencedError
        service.check_not_ahead(name, opened.meta, service.log.ends(opened.project.topic))
        self._writer = writer = ProjectWriter(opened.store, opened.meta, partitions, worker)
        self.state = OwnedState(opened, writer)
        self._is_alone = len(writer.homes) == opened.meta.partitions
        self._updates = Updates(writer, self.state)
        self._last_edit, self._log_time = 0.0, writer.meta.number("log_time")
        self.cache_bytes = CACHE_BYTES  # what its cache may keep between steps
        replay_ends = writer.meta.replay_ends
        self._replay = Barrier(replay_ends) if replay_ends and 0 in partitions else None
        self._store = opened.store
        if writer.unfinished:
            self._updates.recover(writer.unfinished)
            writer.check(self._store.meta())  # to learn of any share that the recovery queued

    @property
    def positions(self) -> Positions:
        return self._writer.positions

    @property
    def has_mail(self) -> bool:
        """Whether it knows of entries in the inbox that it can take now."""
        writer = self._writer
        queues = writer.own_queues(EDITS, SHARES) + writer.own_queues(RESULTS, REVIEWS)
        return self._can_commit() and any(map(writer.waiting, queues))

    @property
    def wants_messages(self) -> bool:
        """Whether the other owners have room for what it might pass to them."""
        others = {*range(self._writer.meta.partitions)} - self._writer.homes.keys()
        return self._can_commit() and not any(self._is_full(f"{EDITS}{home}") for home in others)

    def refresh(self, *, notified: bool = True) -> None:
        """Read the project's `meta` again, unless no one else can have written to it."""
        if notified or not self._is_alone:
            opened = self._service.open(self.state.project.name)
            self._writer.check(opened.meta)
            self.state.calibration = opened.meta.calibration
            self.state.follow(opened.project)

    def step(self, slices: Sequence[Slice]) -> None:
        """Count these slices, which start at our positions, and take what is in the inbox."""
        if slices and self._store.revision() != self.state.project.revision:
            self.refresh()  # a ban holds for all that was sent after it
        self._take_shares()
        if not self._can_commit():
            return
        first = min(self.partitions)
        with recording_failure(self._store, "counting", first):
            edit_count = self._count(slices)
        is_quiet = time.monotonic() - self._last_edit > _QUIET_SECONDS
        chunks = _CHUNKS_WHEN_QUIET if is_quiet else 1 + edit_count // _EDITS_A_CHUNK
        with recording_failure(self._store, "applying a resync", f"{first}:resync"):
            try:
                self._take_from_resync(chunks, STEP_BYTES)
            except TooManyBytesError:  # the resync has cut each chunk to size
                self._take_from_resync(1, math.inf)
        self._end_replay()

    def _count(self, slices: Sequence[Slice]) -> int:
        """Run one micro-batch. Returns how many edits it applied."""
        writer = self._writer
        mail = writer.read({f"{EDITS}{home}": _FULL_QUEUE for home in writer.homes})
        if not slices and not mail:
            return 0
        edits, rejections = self._decode(slices)
        own, away = route(edits, writer.homes, writer.meta.partitions)
        of_api = acknowledged(slices)
        to_pass = {home: Passed(others, of_api) for home, others in away.items()}
        arrived = [decode_passed(body) for it in mail for body in it.bodies]
        passed = [edit for it in arrived for edit in it.edits]
        of_api = of_api.union(*(it.acknowledged for it in arrived))
        kept, refused = bookkeeping.without_surplus(
            passed + own, of_api, self.state, self._updates.crowded_items
        )
        processed = len(own) + count_records(passed) - len(refused)

        commit = self._apply(kept)
        if self._service.log.may_date_again:
            self._follow_times(commit, slices)
        for home, others in to_pass.items():
            writer.post(commit, f"{EDITS}{home}", others)
        commit.increase({"surplus": len(refused)})
        writer.take(commit, mail)
        bookkeeping.note_messages(commit, writer.keys, slices, processed, rejections + refused)
        clear_failures(commit, self._store, writer.meta, self.partitions)
        writer.commit_shared(commit, {read.partition: read.end for read in slices})
        self._last_edit = time.monotonic()
        return len(kept)

    def _apply(self, edits: list[Edit]) -> Commit:
        """Commit edits to their homes. Returns the last step's shared commit, not yet run."""
        writer, commit = self._writer, self._writer.begin()
        for update, is_last in updates_of(self.state, edits):
            self._updates.commit(update, commit)
            for change in update.changes.values():
                bookkeeping.end_hand_outs(commit, writer.keys, change.ids)
            if not is_last:
                writer.commit_shared(commit, {})
                self.state.trim(self.cache_bytes)
                commit = writer.begin()
        return commit

    def _follow_times(self, commit: Commit, slices: Sequence[Slice]) -> None:
        """Have the project replayed if the log has moved back the times of counted messages."""
        for messages in (read.messages for read in slices if read.messages):
            if messages[0].timestamp < self._log_time:
                self._store.mark_torn({"instance": self._writer.meta.instance})
                raise FencedError
            self._log_time = messages[-1].timestamp
            commit.set({"log_time": self._log_time})

    def _decode(self, slices: Sequence[Slice]) -> tuple[list[Edit], list[dict[str, Any]]]:
        project = self.state.project
        edits, rejections = decode_slices(project, slices)
        may_differ = rejections or needs_latest_settings(project, slices)
        if may_differ:
            latest = self._service.projects.get(project.name, fresh=True)
            if latest.history is not project.history:
                raise FencedError
        return edits, rejections

    def _take_from_resync(self, chunks: int, most_bytes: float) -> None:
        """Apply up to so many chunks of a resync's results or reviews."""
        writer, wanted = self._writer, {}
        for queue in sorted(
            writer.own_queues(RESULTS, REVIEWS), key=lambda it: -len(writer.waiting(it))
        ):
            wanted[queue] = min(len(writer.waiting(queue)), chunks)
            chunks -= wanted[queue]
        if not (mail := writer.read(wanted)):
            return
        commit, resync = writer.begin(), writer.meta.text("resync")
        current = {  # chunks from a resync that has been replaced are dropped
            queue: [it for token, it in map(_decode_chunk, bodies) if token == resync]
            for queue, _, bodies in mail
        }
        results = {
            int(queue.removeprefix(RESULTS)): [*map(_decode_results, own)]
            for queue, own in current.items()
            if own and queue != REVIEWS
        }
        with self.state.loading_at_most(most_bytes):  # first, since it may have to be tried again
            update = apply_results(self.state, results) if results else None
        for reviews in map(_decode_reviews, current.get(REVIEWS, ())):
            assert self.state.annotators
            events = self.state.annotators.review(commit, reviews)
            announce(commit, writer.keys, events)
            transitions.note_flags(commit, self.state.project, events)
        if update:
            self._updates.commit(update, commit)
        writer.take(commit, mail)
        clear_failures(commit, self._store, writer.meta, [f"{it}:resync" for it in self.partitions])
        writer.commit_shared(commit, {})

    def _take_shares(self) -> None:
        writer, annotators = self._writer, self.state.annotators
        while annotators and (mail := writer.read({SHARES: 2 * _FULL_QUEUE})):
            commit = writer.begin()
            announce(
                commit, writer.keys, annotators.add(commit, [*map(decode_share, mail[0].bodies)])
            )
            writer.take(commit, mail)
            writer.commit_shared(commit, {})

    def _end_replay(self) -> None:
        """Record that a replay is over, which under load readers cannot tell from the queues."""
        if self._replay and self._replay.is_passed(self._store.meta()):
            commit = self._writer.begin()
            commit.add("HDEL", self._writer.keys.meta, ["replay"])
            self._writer.commit_shared(commit, {})
            self._replay = None

    def _can_commit(self) -> bool:
        return bool(self.state.annotators) or not self._is_full(SHARES)

    def _is_full(self, queue: str) -> bool:
        return len(self._writer.waiting(queue)) >= _FULL_QUEUE
