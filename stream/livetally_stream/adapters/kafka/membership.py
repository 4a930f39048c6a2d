"""Takes a dead worker out of the consumer group, so that its partitions move at once.

Kafka would wait for its session to end, which a broker allows to be no shorter than six seconds.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from livetally_stream.adapters.kafka.faust_app import CONSUMER_GROUP
from livetally_stream.adapters.kafka.log import KafkaLog
from livetally_stream.adapters.redis.heartbeats import BEAT_SECONDS, Heartbeats
from livetally_stream.errors import UnavailableError
from livetally_stream.service import Service

logger = logging.getLogger(__name__)


def remove_dead_members(service: Service, own_id: Callable[[], str], stop: threading.Event) -> None:
    """Send heartbeats until stopped. A worker that is removed while it lives just joins again."""
    log, heartbeats = service.log, Heartbeats(service.connection)
    assert isinstance(log, KafkaLog)
    while not stop.wait(BEAT_SECONDS):
        with suppress(UnavailableError):  # the session's end still applies
            for member in heartbeats.beat(own_id()):
                if log.remove_member(CONSUMER_GROUP, member):
                    logger.warning("the worker %s is silent; taking over its partitions", member)
                heartbeats.forget(member)
