"""A project's inbox: the Redis queues that pass work between workers, and from a resync.

The queues carry edits for another worker's partition, changes to annotators' statistics ("shares"),
and a resync's results and reviews. All are in one hash. The project's main hash (its checkpoint)
counts the entries that were posted to each queue, and the entries that were taken.

The inbox is in Redis, and not in a second topic, so that passing work on is atomic with moving the
log position, and a rebuild has only one log to replay. `lag`, `exact` and `wait=true` all cover the
queued edits and shares.
"""

from collections.abc import Iterable

from livetally_stream.log.base import Positions, lag
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys

EDITS, RESULTS = "edits:", "results:"  # each followed by the home partition
SHARES, REVIEWS = "shares", "reviews"  # for the owner of the annotators

FULL_QUEUE = 32
"""An owner that would add to a queue with this many entries waits instead."""


def post(commit: Commit, keys: ProjectKeys, queue: str, body: bytes | memoryview) -> None:
    commit.add("post", keys.inbox, (queue, body))


def waiting(checkpoint: Checkpoint, queue: str) -> range:
    """Return the numbers of the entries that were posted to this queue, and not yet taken."""
    return range(checkpoint.taken.get(queue, 0) + 1, checkpoint.posted.get(queue, 0) + 1)


def in_transit(checkpoint: Checkpoint) -> int:
    """Count the queued batches of edits and of annotator updates that workers have yet to apply.

    Their records have been read from the log, but do not yet show in every item and annotator.
    """
    queues = (queue for queue in checkpoint.posted if queue.startswith((EDITS, SHARES)))
    return sum(len(waiting(checkpoint, queue)) for queue in queues)


def is_replaying(checkpoint: Checkpoint) -> bool:
    """Return whether the project is still catching up with the log after a reset or a data loss."""
    ends = checkpoint.replay_ends
    return bool(ends and (lag(checkpoint.positions, ends) or in_transit(checkpoint)))


class Barrier:
    """Tells when the log has been counted up to some positions, including all queued work.

    An edit may be queued for another worker's partition, and its effect on the statistics is then
    queued for the worker that writes the annotators. So the barrier waits for the positions, then
    for the edits that were queued by then, and then for the queued statistics.
    """

    def __init__(self, positions: Positions, sorts: Iterable[str] = (EDITS, SHARES)) -> None:
        self._positions, self._sorts = positions, tuple(sorts)
        self._marks: dict[tuple[int, str], dict[str, int]] = {}

    def is_passed(self, checkpoint: Checkpoint) -> bool:
        if lag(checkpoint.positions, self._positions):
            return False
        for sort in self._sorts:
            if (key := (checkpoint.epoch, sort)) not in self._marks:
                posted = checkpoint.posted.items()
                self._marks[key] = {queue: n for queue, n in posted if queue.startswith(sort)}
            if any(checkpoint.taken.get(queue, 0) < n for queue, n in self._marks[key].items()):
                return False
        return True
