"""Removes a dead worker from the Kafka consumer group, so that its partitions move at once.

Kafka itself would wait for the worker's session to time out, and a broker allows no timeout under
six seconds. So workers also send heartbeats to Redis, and remove a silent worker themselves. A
worker that cannot reach Redis for 10 s gives up its own partitions.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from livetally_stream.errors import UnavailableError
from livetally_stream.log.kafka.client_settings import CONSUMER_GROUP
from livetally_stream.log.kafka.log import KafkaLog
from livetally_stream.service import Service
from livetally_stream.store.server.heartbeats import BEAT_SECONDS, Heartbeats

logger = logging.getLogger(__name__)

_CUT_OFF_SECONDS = 10.0


class Membership:
    def __init__(self, service: Service) -> None:
        assert isinstance(service.log, KafkaLog)
        self._log, self._heartbeats = service.log, Heartbeats(service.connection)
        self._failing_since: float | None = None

    @property
    def is_cut_off(self) -> bool:
        """Whether this worker has lost Redis for so long that others should have its partitions."""
        since = self._failing_since
        return since is not None and time.monotonic() - since > _CUT_OFF_SECONDS

    def run(self, own_id: Callable[[], str], stop: threading.Event) -> None:
        """Send heartbeats, and remove silent workers from the consumer group, until `stop` is set.

        A live worker that is removed by mistake simply joins again.
        """
        while not stop.wait(BEAT_SECONDS):
            self._failing_since = self._failing_since or time.monotonic()
            with suppress(UnavailableError):  # the session's end still applies
                silent = self._heartbeats.beat(own_id())
                self._failing_since = None
                for member in silent:
                    if self._log.brokers.remove_member(CONSUMER_GROUP, member):
                        logger.warning("the worker %s is silent; taking its partitions", member)
                    self._heartbeats.forget(member)
