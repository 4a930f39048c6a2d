"""The queues by which a project's owners pass work to each other, and get a resync's results.

All are in one hash. The checkpoint counts the entries that were posted to each, and taken.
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
    """Return the numbers of the entries that are in this queue."""
    return range(checkpoint.taken.get(queue, 0) + 1, checkpoint.posted.get(queue, 0) + 1)


def in_transit(checkpoint: Checkpoint) -> int:
    """Count the entries that have been read from the log, but whose effects are not yet whole."""
    queues = (queue for queue in checkpoint.posted if queue.startswith((EDITS, SHARES)))
    return sum(len(waiting(checkpoint, queue)) for queue in queues)


def is_replaying(checkpoint: Checkpoint) -> bool:
    """Return whether Redis may still lack something that it had before this epoch."""
    ends = checkpoint.replay_ends
    return bool(ends and (lag(checkpoint.positions, ends) or in_transit(checkpoint)))


class Barrier:
    """Tells when the log is counted up to some positions, and all that followed from that too.

    Edits may go on to their home's queue, and their share from there to the annotators' owner. So
    it waits for the positions, and then for what each sort of queue held at that point, in turn.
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
