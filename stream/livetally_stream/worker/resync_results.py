"""An owner's side of a resync: it applies the results and reviews that wait in its inbox."""

import math
from collections.abc import Mapping

import msgspec

from livetally.engine.batch.resync import Results, apply_results
from livetally_stream.publish import transitions
from livetally_stream.store.commit import Commit
from livetally_stream.store.failures import clear_failures
from livetally_stream.store.queues.inbox import RESULTS, REVIEWS
from livetally_stream.store.queues.outbox import announce
from livetally_stream.store.writer import ProjectWriter, QueueEntries
from livetally_stream.worker.annotators import Reviews
from livetally_stream.worker.cache import TooManyBytesError
from livetally_stream.worker.splitting import STEP_BYTES
from livetally_stream.worker.state import OwnedState
from livetally_stream.worker.updates import Updates

_decode_chunk = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw]).decode
_decode_results = msgspec.msgpack.Decoder(Results).decode
_decode_reviews = msgspec.msgpack.Decoder(Reviews).decode


class ResyncResults:
    def __init__(self, writer: ProjectWriter, state: OwnedState, updates: Updates) -> None:
        self._writer, self._state, self._updates = writer, state, updates
        self._homes = {f"{RESULTS}{home}": home for home in writer.homes}

    @property
    def are_waiting(self) -> bool:
        has_reviews = self._state.annotators and self._writer.waiting(REVIEWS)
        return bool(has_reviews) or any(map(self._writer.waiting, self._homes))

    def apply(self, chunks: int) -> None:
        """Apply up to so many chunks of results, and as many of reviews."""
        try:
            self._apply_results(self._longest_queues(chunks), STEP_BYTES)
        except TooManyBytesError:  # the resync has cut each chunk to size
            self._apply_results(self._longest_queues(1), math.inf)
        if self._state.annotators:
            self._apply_reviews(chunks)

    def _longest_queues(self, chunks: int) -> dict[str, int]:
        """Choose how many chunks to take from each home's queue."""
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
        commit = self._taking(entries)
        for reviews in map(_decode_reviews, self._current(entries[0])):
            events = self._state.annotators.review(commit, reviews)
            announce(commit, self._writer.keys, events)
            transitions.note_flags(commit, self._state.project, events)
        self._writer.commit(commit)

    def _current(self, entries: QueueEntries) -> list[msgspec.Raw]:
        """Return the chunks, without those from a resync that has been replaced."""
        running = self._writer.checkpoint.running_resync
        return [chunk for token, chunk in map(_decode_chunk, entries.bodies) if token == running]

    def _taking(self, entries: list[QueueEntries]) -> Commit:
        commit = self._writer.begin()
        self._writer.take(commit, entries)
        places = [f"{partition}:resync" for partition in self._writer.positions]
        clear_failures(commit, self._writer.checkpoint, places)
        return commit
