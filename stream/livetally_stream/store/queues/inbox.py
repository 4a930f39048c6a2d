"""The queues by which a project's owners pass work to each other, and get a resync's results.

All are in one hash. `meta` counts what has been posted to each queue and what has been taken.
"""

from collections.abc import Iterable

from livetally_stream.log.base import Positions, lag
from livetally_stream.store.meta import Meta

EDITS, RESULTS = "edits:", "results:"  # each followed by the home partition
SHARES, REVIEWS = "shares", "reviews"  # for the owner of the annotators


def waiting(meta: Meta, queue: str) -> range:
    """Return the numbers of the entries that are in this queue."""
    return range(meta.number(f"taken:{queue}") + 1, meta.number(f"posted:{queue}") + 1)


def queues(meta: Meta, prefix: str) -> list[str]:
    """List the queues of this sort that have ever been used."""
    return [prefix + rest for rest in meta.named(f"posted:{prefix}")]


def in_transit(meta: Meta) -> int:
    """Count the entries that have been read from the log, but whose effects are not yet whole."""
    return sum(len(waiting(meta, queue)) for queue in [*queues(meta, EDITS), SHARES])


def is_replaying(meta: Meta) -> bool:
    """Return whether Redis may still lack something that it had before this epoch."""
    ends = meta.replay_ends
    return bool(ends and (lag(meta.positions, ends) or in_transit(meta)))


class Barrier:
    """Tells when the log is counted up to some positions, and all that followed from that too.

    Edits may go on to their home's queue, and their share from there to the annotators' owner. So
    it waits for the positions, and then for what each sort of queue held at that point, in turn.
    """

    def __init__(self, positions: Positions, sorts: Iterable[str] = (EDITS, SHARES)) -> None:
        self._positions, self._sorts = positions, tuple(sorts)
        self._marks: dict[tuple[int, str], dict[str, int]] = {}

    def is_passed(self, meta: Meta) -> bool:
        if lag(meta.positions, self._positions):
            return False
        for sort in self._sorts:
            if (key := (meta.epoch, sort)) not in self._marks:
                self._marks[key] = meta.named(f"posted:{sort}")
            if any(meta.number(f"taken:{sort}{at}") < n for at, n in self._marks[key].items()):
                return False
        return True
