"""The worker role: counts annotations, and relays their events to Kafka.

A worker is the "owner", and only writer, of the partitions that are assigned to it. A "turn" counts
one micro-batch of one project. Start reading at `owner.py`. The docstring of
`livetally_stream.store` explains the other recurring words.
"""

import threading

from livetally_stream.service import Service
from livetally_stream.worker.feeds.base import Feed
from livetally_stream.worker.feeds.sqlite import SqliteFeed
from livetally_stream.worker.worker import Worker


def run_worker(service: Service, stop: threading.Event) -> None:
    Worker(service, _feed_for(service), stop).run()


def _feed_for(service: Service) -> Feed:
    if not service.config.kafka:
        return SqliteFeed(service)
    from livetally_stream.worker.feeds.kafka import FaustFeed  # Faust is slow to import

    return FaustFeed(service)
