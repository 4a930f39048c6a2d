"""Checks idle projects for data lost by a Redis shard, up to 20 projects a second.

Otherwise only a read or a commit would notice the loss.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from livetally_stream.errors import NotFoundError
from livetally_stream.runtime.failures import Failures
from livetally_stream.service import Service
from livetally_stream.worker.feeds.base import Feed

_ROUND_SECONDS = 1.0
_PROJECT_SECONDS = 0.05  # so that many projects make a round longer, and no more costly


@contextmanager
def checking_shards(service: Service, feed: Feed, stop: threading.Event) -> Iterator[None]:
    """Run a thread that checks projects for data lost by a Redis Cluster, until `stop` is set.

    It checks each project whose partition 0 is assigned to this worker.
    """

    def check() -> None:
        failures = Failures()
        # A single server cannot lose a partition and keep the shared keys, which are watched.
        while service.connection.is_cluster and not stop.wait(_ROUND_SECONDS):
            for name in (project.name for project in service.projects.known()):
                if 0 in feed.assignment(name) and not stop.wait(_PROJECT_SECONDS):
                    with failures.logged("checking shards", name), suppress(NotFoundError):
                        service.open(name).check_intact()

    thread = threading.Thread(target=check, name="check shards")
    thread.start()
    yield
    thread.join()
