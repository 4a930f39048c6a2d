"""The worker role: consume annotations, and relay the outbox to Kafka."""

import threading
from concurrent.futures import ThreadPoolExecutor

from livetally_stream.adapters.sqlite.feed import SqliteFeed
from livetally_stream.service import Service
from livetally_stream.worker.loop import Worker


def run_worker(service: Service, stop: threading.Event) -> None:
    if not service.config.kafka:
        Worker(service, SqliteFeed(service)).run(stop)
        return
    from livetally_stream.adapters.kafka.feed import FaustFeed
    from livetally_stream.publish.relay import run_relays

    feed = FaustFeed(service)
    with ThreadPoolExecutor() as threads:
        tasks = [
            threads.submit(Worker(service, feed).run, stop),
            threads.submit(run_relays, service, stop),
        ]
        for task in tasks:
            task.add_done_callback(lambda _: stop.set())
        try:
            feed.run(stop)
        finally:
            stop.set()
    for task in tasks:
        task.result()
