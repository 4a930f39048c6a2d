"""Applies a resync's results, which wait in Redis, between a worker's micro-batches.

The results come in chunks of up to 100 items. An item whose answers have changed since the resync
read it is skipped. The resync's reviews of annotators follow in the same way.
"""

import math
import time
from collections.abc import Mapping

import msgspec

from livetally.engine.batch.resync import ResultChunk, apply_results
from livetally_stream.publish.announcing import announce_flags
from livetally_stream.store.commit import Commit
from livetally_stream.store.failures import clear_failures
from livetally_stream.store.queues.inbox import RESULTS, REVIEWS
from livetally_stream.store.queues.outbox import announce
from livetally_stream.store.writer import ProjectWriter, QueueEntries
from livetally_stream.worker.annotators import ReviewChunk
from livetally_stream.worker.cache import TooManyBytesError
from livetally_stream.worker.splitting import STEP_BYTES
from livetally_stream.worker.state import OwnedState
from livetally_stream.worker.updates import Updates

_decode_chunk = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw]).decode
_decode_results = msgspec.msgpack.Decoder(ResultChunk).decode
_decode_reviews = msgspec.msgpack.Decoder(ReviewChunk).decode

# An owner counts nothing while it applies results, so a project in use gets them in small steps.
_CHUNKS_A_STEP, _CHUNKS_A_QUIET_STEP = 12, 32
_QUIET_SECONDS = 5.0  # with no edits
_EDITS_A_CHUNK = 4000  # under a backlog, a step has one more chunk for each so many edits
# While edits keep coming, the results are also spread over time. A burst of their events would hold
# up the live ones on the way to subscribers. A large project is allowed more chunks a second.
_BUSY_SECONDS = 0.1  # after an edit
_LEAST_CHUNKS_A_SECOND, _ANNOTATIONS_FOR_A_CHUNK_A_SECOND = 25, 2000


class ResyncResults:
    """Applies the results that a resync has queued for one worker, a few chunks at a time."""

    def __init__(
        self, writer: ProjectWriter, state: OwnedState, updates: Updates, *, rests: bool
    ) -> None:
        self._writer, self._state, self._updates = writer, state, updates
        self._homes = {f"{RESULTS}{home}": home for home in writer.homes}
        self._last_edit = self._last_step = -math.inf
        self._busy_seconds = _BUSY_SECONDS if rests else 0.0

    def due_in(self) -> float:
        """Return the seconds until more results should be applied, or infinity if none wait."""
        has_reviews = self._state.annotators and self._writer.waiting(REVIEWS)
        if not (has_reviews or any(map(self._writer.waiting, self._homes))):
            return math.inf
        due_at = min(self._last_step + 1 / self._rate, self._last_edit + self._busy_seconds)
        return max(due_at - time.monotonic(), 0.0)

    def step(self, edit_count: int) -> None:
        """Apply some of the queued results and reviews, if any are due.

        `edit_count` is how many live edits the worker has just applied, which sets the pace.
        """
        now = time.monotonic()
        if edit_count:
            self._last_edit = now
        if self.due_in() > 0:
            return
        chunks = _CHUNKS_A_STEP + edit_count // _EDITS_A_CHUNK
        if now - self._last_edit > _QUIET_SECONDS:
            chunks = _CHUNKS_A_QUIET_STEP
        elif now - self._last_edit < self._busy_seconds:
            earned = min(now - self._last_step, self._busy_seconds) * self._rate
            chunks = max(min(chunks, int(earned)), 1)
        self._last_step = now
        try:
            self._apply_results(self._longest_queues(chunks), STEP_BYTES)
        except TooManyBytesError:  # the resync has cut each chunk to size
            self._apply_results(self._longest_queues(1), math.inf)
        if self._state.annotators:
            self._apply_reviews(chunks)

    @property
    def _rate(self) -> float:
        """How many chunks of results to apply in a second while live edits keep coming."""
        for_size = self._writer.checkpoint.annotations / _ANNOTATIONS_FOR_A_CHUNK_A_SECOND
        return max(for_size, _LEAST_CHUNKS_A_SECOND)

    def _longest_queues(self, chunks: int) -> dict[str, int]:
        """Divide a total of `chunks` among the partitions' queues of results, longest first."""
        lengths, wanted = {queue: len(self._writer.waiting(queue)) for queue in self._homes}, {}
        for queue in sorted(lengths, key=lengths.__getitem__, reverse=True):
            wanted[queue] = min(lengths[queue], chunks)
            chunks -= wanted[queue]
        return wanted

    def _apply_results(self, wanted: Mapping[str, int], most_bytes: float) -> None:
        if not (entries := self._writer.read(wanted)):
            return
        results = {
            self._homes[own.queue]: [*map(_decode_results, current)]
            for own in entries
            if (current := self._current(own))
        }
        with self._state.loading_at_most(most_bytes):  # first, since it may have to be tried again
            update = apply_results(self._state, results) if results else None
        if update:
            self._updates.commit(update, self._taking(entries))
        else:
            self._writer.commit(self._taking(entries))

    def _apply_reviews(self, chunks: int) -> None:
        assert self._state.annotators
        if not (entries := self._writer.read({REVIEWS: chunks})):
            return
        commit, reviews = self._taking(entries), ReviewChunk({}, {})
        for chunk in map(_decode_reviews, self._current(entries[0])):
            reviews.reviews |= chunk.reviews
            reviews.confusions |= chunk.confusions
        if reviews.reviews:
            events = self._state.annotators.review(commit, reviews)
            announce(commit, self._writer.keys, events)
            announce_flags(commit, self._state.project, events)
        self._writer.commit(commit)

    def _current(self, entries: QueueEntries) -> list[msgspec.Raw]:
        """Return the chunks of recomputed results in these queue entries, except outdated ones.

        A chunk is outdated if a newer recomputation (resync) has replaced the one that made it.
        """
        running = self._writer.checkpoint.running_resync
        return [chunk for token, chunk in map(_decode_chunk, entries.bodies) if token == running]

    def _taking(self, entries: list[QueueEntries]) -> Commit:
        commit = self._writer.begin()
        self._writer.take(commit, entries)
        places = [f"{partition}:resync" for partition in self._writer.positions]
        clear_failures(commit, self._writer.checkpoint, places)
        return commit
