"""Queues changes to annotators' statistics ("shares"), and applies them a few times a second.

Every worker queues a share with each commit of items. The worker that owns partition 0 adds the
queued shares to the annotators' records every 0.2 to 1 s, because rating, ranking and announcing
annotators costs about as much for many shares as for one. A request that waits sets the project's
`awaited` field in Redis, and for the next 3 s shares are added without delay.

Estimates do not wait for this. The owner of partition 0 counts its own shares at once, from memory.
Other workers read the statistics from Redis, and add the shares that are still queued.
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
    """One worker's access to the queue of changes to annotators' statistics ("shares").

    Every worker posts to the queue. Only the worker that is given `annotators` takes from it.
    """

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
        """Return the seconds until this worker should apply the queued changes, or infinity."""
        writer, now = self._writer, time.monotonic()
        if writer.checkpoint.awaited != self._awaited:
            self._awaited = writer.checkpoint.awaited
            self._awaited_until = max(self._awaited_until, now + _AWAITED_SECONDS)
        if not self._annotators or not (waiting := writer.waiting(SHARES)):
            return math.inf
        is_urgent = now < self._awaited_until or len(waiting) >= FULL_QUEUE // 2
        return 0.0 if is_urgent else max(self._rested_at - now, 0.0)

    def add_if_due(self) -> None:
        """If it is time, apply every queued change to the annotators' records, in one commit."""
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
