"""Starts an API, worker or resync process, waiting for as long as the log or Redis is down."""

import gc
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    retry_if_not_exception_type,
    wait_exponential,
)

from livetally_stream.config import Config
from livetally_stream.errors import RefusedError, UnavailableError
from livetally_stream.roles.probe_server import serving_probes
from livetally_stream.runtime.failures import RETRY_SECONDS, Failures
from livetally_stream.runtime.health import Health
from livetally_stream.runtime.watchdog import send_heartbeats
from livetally_stream.service import Service, connect

logger = logging.getLogger(__name__)

_USUAL_START_SECONDS = 2.0  # for so long, requests queue at the socket rather than get 503
_LONGEST_PAUSE_SECONDS = 2.0
_STOP_SECONDS = 0.1


@contextmanager
def connect_patiently(
    config: Config,
    stop: threading.Event,
    listener: socket.socket | None,
    intact_run: str = "",
    needs_redis: bool = True,
) -> Iterator[Service]:
    """Connect to the log and Redis, retrying through any outage, and yield the `Service`.

    Meanwhile, probes on `listener` are told that the process is not ready. Setting `stop` exits the
    process. An error that waiting cannot mend, such as a refused login, is raised at once.
    """
    failures = Failures()

    def report(attempt: RetryCallState) -> None:
        failures.log(attempt.outcome.exception() if attempt.outcome else None, "starting")

    def pause(seconds: float) -> None:
        if stop.wait(seconds):
            raise SystemExit

    retrying = Retrying(
        retry=retry_if_exception_type(UnavailableError) & retry_if_not_exception_type(RefusedError),
        wait=wait_exponential(RETRY_SECONDS, max=_LONGEST_PAUSE_SECONDS),
        before_sleep=report,
        sleep=pause,
    )
    connecting = partial(connect, config, intact_run=intact_run, needs_redis=needs_redis)
    with ExitStack() as stack:
        with serving_probes(listener, None, _USUAL_START_SECONDS, config.cors_origin):
            service = retrying(lambda: stack.enter_context(connecting()))
        yield service


def run_role(
    name: str,
    run: Callable[[Service, threading.Event], None],
    config: Config,
    stop: threading.Event,
    listener: socket.socket | None,
) -> None:
    """Run the worker's or the resync's main loop until stopped, restarting it after an outage."""
    failures, health = Failures(), Health()

    def check_alive() -> None:
        health.check_alive()

    send_heartbeats(check_alive)
    while not stop.is_set():
        with (
            connect_patiently(config, stop, listener) as service,
            serving_probes(listener, service.health),
            _following(stop) as ended,
        ):
            health, service.log.stopping = service.health, ended
            if listener:
                service.watch(ended)
            gc.freeze()  # what has been imported need never be scanned again
            logger.info("the %s is running", name)
            try:
                run(service, ended)
                return
            except UnavailableError as error:
                failures.log(error, f"the {name}")
        health = Health()
        gc.unfreeze()
        stop.wait(RETRY_SECONDS)


@contextmanager
def _following(stop: threading.Event) -> Iterator[threading.Event]:
    """Yield a new event, which is set when `stop` is set or the `with` block ends.

    Setting the new event does not set `stop`.
    """
    ended = threading.Event()

    def follow() -> None:
        while not ended.wait(_STOP_SECONDS):
            if stop.is_set():
                ended.set()

    threading.Thread(target=follow, name="stop", daemon=True).start()
    try:
        yield ended
    finally:
        ended.set()
