"""Applies a project's log to Redis without a worker, as `rebuild` and `verify` need to."""

from collections.abc import Callable

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from livetally_stream.errors import FencedError
from livetally_stream.log.base import Positions, lag, topic_of
from livetally_stream.service import Service
from livetally_stream.worker.cache import CACHE_BYTES
from livetally_stream.worker.owner import Owner

# Attempts are counted, not time, since one of them may be a long replay.
_again_if_fenced = retry(
    retry=retry_if_exception_type(FencedError),
    wait=wait_fixed(0.02),
    stop=stop_after_attempt(2000),
    reraise=True,
)


class DirectCounter:
    """Applies the log of all a project's partitions to Redis, in place of the workers.

    Running workers would claim the partitions back, unless `lease` is the token of the project's
    maintenance lease.
    """

    def __init__(self, service: Service, name: str, lease: str = "") -> None:
        self._service, self._name, self._lease = service, name, lease
        self._topic = topic_of(name)
        self._owner: Owner | None = None

    @_again_if_fenced
    def catch_up(self, report: Callable[[int], object] = lambda behind: None) -> int:
        """Apply the whole present log to Redis, calling `report` with the lag after each batch.

        Returns the lag that remains, which a producer's open Kafka transaction can keep above 0.
        """
        owner = self._claim()
        # Only after the claim do the ends cover all that the last owner wrote to its items.
        ends = self._service.log.ends(self._topic)
        while True:
            has_moved = self._step(owner, ends)
            report(behind := lag(owner.positions, ends))
            if not has_moved:
                return behind

    @_again_if_fenced
    def step(self, ends: Positions | None = None) -> None:
        """Apply the work queued in Redis, and the next micro-batch before the offsets `ends`."""
        self._step(self._claim(), ends or {})

    def _claim(self) -> Owner:
        """Return the object that processes all the project's partitions, claiming them if need be.

        The same one is reused until an error.
        """
        partitions = range(self._service.log.partition_count(self._topic))
        if self._owner is None or len(self._owner.partitions) != len(partitions):
            return Owner(self._service, self._name, partitions, self._lease)
        return self._owner

    def _step(self, owner: Owner, ends: Positions) -> bool:
        """Apply one micro-batch and any queued work. Returns whether there was anything to do."""
        self._owner = None
        owner.refresh()
        behind = {at: start for at, start in owner.positions.items() if start < ends.get(at, 0)}
        reads = (self._service.log.read(self._topic, at, start) for at, start in behind.items())
        slices = [read for read in reads if read.end > read.start]
        has_work = bool(slices) or owner.due_in() == 0
        owner.step(slices)
        owner.state.trim(CACHE_BYTES)
        self._owner = owner
        return has_work
