"""Passes shares through the inbox to the annotators' owner, who adds them a few times a second.

Rating, ranking and announcing annotators costs about as much for many shares as for one, and only
a waiting request needs it done at once.
"""

import math
import time

from livetally.engine.live.shares import Share
from livetally_stream.store.annotators.reader import decode_share
from livetally_stream.store.commit import Commit
from livetally_stream.store.queues.inbox import FULL_QUEUE, SHARES
from livetally_stream.store.queues.outbox import announce
from livetally_stream.store.writer import ProjectWriter, QueueEntries
from livetally_stream.worker.annotators import Annotators

_LEAST_REST, _MOST_REST = 0.2, 1.0  # seconds between two additions
_REST_FACTOR = 10  # rest ten times as long as the last addition took, within those limits
_AWAITED_SECONDS = 3.0  # for which shares are added at once, after a request has waited


class ShareQueue:
    """One owner's end of the queue of shares. Only the owner of the `annotators` takes from it."""

    def __init__(
        self, writer: ProjectWriter, annotators: Annotators | None, *, rests: bool
    ) -> None:
        self._writer, self._annotators = writer, annotators
        self._awaited, self._awaited_until = writer.checkpoint.awaited, 0.0 if rests else math.inf
        self._rested_at = 0.0

    @property
    def has_room(self) -> bool:
        return bool(self._annotators) or len(self._writer.waiting(SHARES)) < FULL_QUEUE

    def post(self, commit: Commit, share: Share) -> None:
        self._writer.post(commit, SHARES, share)
        if self._annotators:
            self._annotators.note_own(share)

    def due_in(self) -> float:
        """Return the seconds until this owner should add the waiting shares. It may be infinite."""
        writer, now = self._writer, time.monotonic()
        if writer.checkpoint.awaited != self._awaited:
            self._awaited = writer.checkpoint.awaited
            self._awaited_until = max(self._awaited_until, now + _AWAITED_SECONDS)
        if not self._annotators or not (waiting := writer.waiting(SHARES)):
            return math.inf
        is_urgent = now < self._awaited_until or len(waiting) >= FULL_QUEUE // 2
        return 0.0 if is_urgent else max(self._rested_at - now, 0.0)

    def add_if_due(self) -> None:
        """Add every waiting share to the annotators' records, in a commit of its own."""
        if self.due_in() > 0:
            return
        assert self._annotators
        writer, began = self._writer, time.monotonic()
        if not writer.is_alone:  # or our own last share might be left behind another owner's
            writer.reload()
        entries, shares = (
            QueueEntries(SHARES, writer.waiting(SHARES), []),
            self._annotators.own_shares,
        )
        if len(shares) < len(entries.numbers):  # some are another owner's, so we do not hold them
            [entries] = writer.read({SHARES: len(entries.numbers)})
            shares = [*map(decode_share, entries.bodies)]
        commit = writer.begin()
        announce(commit, writer.keys, self._annotators.add(commit, shares))
        writer.take(commit, [entries])
        writer.commit(commit)
        now = time.monotonic()
        self._rested_at = now + min(max(_REST_FACTOR * (now - began), _LEAST_REST), _MOST_REST)
