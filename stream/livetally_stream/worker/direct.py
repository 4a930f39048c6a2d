"""Counts a project with no worker, for the commands that repair and check it."""

from collections.abc import Callable

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from livetally_stream.adapters.log import Positions, lag
from livetally_stream.errors import FencedError
from livetally_stream.service import Service
from livetally_stream.worker.cache import CACHE_BYTES
from livetally_stream.worker.processor import Processor


class DirectCounter:
    """Owns all of a project's partitions, and reads their messages straight from the log.

    Running workers would claim them back, unless `lease` is the token of the maintenance lease.
    """

    def __init__(self, service: Service, name: str, lease: str = "") -> None:
        self._service, self._name, self._lease = service, name, lease
        self._processor: Processor | None = None
        self._ends_at_claim: Positions = {}

    def catch_up(self, report: Callable[[int], object] = lambda behind: None) -> int:
        """Count all that is in the log. Returns the lag that is left, as by an open transaction."""
        ends = self._service.log.ends(self._service.projects.get(self._name).topic)
        while True:
            has_moved, positions = self.step(ends)
            report(behind := lag(positions, ends))
            if not has_moved:
                return behind

    @retry(
        retry=retry_if_exception_type(FencedError),
        wait=wait_fixed(0.02),
        stop=stop_after_delay(60),
        reraise=True,
    )
    def step(self, ends: Positions | None = None) -> tuple[bool, Positions]:
        """Take what is in the inbox, and a micro-batch from before these ends.

        Returns whether there was anything, and the positions afterwards.
        """
        service, processor, self._processor = self._service, self._processor, None
        topic = service.projects.get(self._name).topic
        if processor is None:
            partitions = range(service.log.partition_count(topic))
            processor = Processor(service, self._name, partitions, self._lease)
            self._ends_at_claim = service.log.ends(topic)
        processor.refresh()
        if ends:  # the last owner's items may be ahead of them, and the positions must catch up
            ends = {at: max(ends.get(at, 0), end) for at, end in self._ends_at_claim.items()}
        behind = [at for at in processor.positions.items() if at[1] < (ends or {}).get(at[0], 0)]
        reads = (service.log.read(topic, partition, start) for partition, start in behind)
        slices = [read for read in reads if read.end > read.start]
        has_work = bool(slices) or processor.has_mail
        processor.step(slices)
        processor.state.trim(CACHE_BYTES)
        self._processor = processor
        return has_work, processor.positions
