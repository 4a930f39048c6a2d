"""`livetally serve`: runs the API, a worker and the resync under one command."""

import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from livetally_stream.api.server import check_exposure, run_api, url_of
from livetally_stream.config import Config
from livetally_stream.errors import StorageError
from livetally_stream.roles.startup import connect_patiently
from livetally_stream.roles.supervised import SupervisedRole
from livetally_stream.runtime.failures import Failures
from livetally_stream.runtime.watchdog import BEAT_SECONDS
from livetally_stream.service import Service, connect
from livetally_stream.store.server.embedded import EmbeddedRedis, url_if_running

logger = logging.getLogger(__name__)


def serve(config: Config, listener: socket.socket, stop: threading.Event) -> None:
    """Run the API here, and the worker and the resync each in a process of its own."""
    with (
        _with_redis(config) as (config, redis),
        connect_patiently(config, stop, listener, redis.intact_run if redis else "") as service,
        ThreadPoolExecutor() as threads,
    ):
        check_exposure(service, listener.getsockname()[0])
        roles = [SupervisedRole(role, config) for role in ("worker", "resync")]
        api = threads.submit(run_api, service, listener, stop)
        logger.info("serving at %s", url_of(listener))
        failures = Failures()
        try:
            while not stop.wait(BEAT_SECONDS):
                if redis:
                    with failures.logged("restarting Redis"):
                        redis.keep_alive(answers=service.health.servers().get("redis", True))
                for child in roles:
                    if child.keep_alive():
                        service.health.note_restart(child.role)
        finally:
            stop.set()
            list(threads.map(SupervisedRole.stop, roles))
        api.result()


@contextmanager
def attach(config: Config) -> Iterator[Service]:
    """Connect to a deployment's log and Redis, whether or not its `serve` is running.

    If the embedded Redis is not running, it is started for the length of the `with` block.
    """
    config.check_has_log()
    if not config.redis and not config.redis_folder.exists():
        raise StorageError(
            f"there is no Redis in {config.data}; pass the service's --redis or --data"
        )
    config = replace(config, redis=config.redis or url_if_running(config.redis_folder))
    with (
        _with_redis(config) as (config, redis),
        connect(config, intact_run=redis.intact_run if redis else "") as service,
    ):
        yield service


@contextmanager
def _with_redis(config: Config) -> Iterator[tuple[Config, EmbeddedRedis | None]]:
    """Run an embedded Redis during the `with` block, unless the configuration names a Redis."""
    if config.redis:
        yield config, None
        return
    with EmbeddedRedis(config.redis_folder) as redis:
        yield replace(config, redis=redis.url), redis
