"""Commands that run the service."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

import click

from livetally_stream.cli import service_options as options
from livetally_stream.cli.options import together
from livetally_stream.config import Config
from livetally_stream.runtime.logging_setup import start_logging
from livetally_stream.runtime.tuning import tune_process

if TYPE_CHECKING:
    from livetally_stream.service import Service

logger = logging.getLogger(__name__)


_role = together(
    options.storage(redis_required=True),
    options.logs,
)


@click.command()
@options.storage(redis_required=False)
@options.listening
@options.access
@options.webhooks
@options.new_topics
@options.resync_timer
@options.dask
@options.logs
def serve(host: str, port: int, **settings: Any) -> None:
    """Run the whole service: the API, a worker and the resync.

    The resync process corrects the live estimates, by recomputing them from all the answers.
    Without --kafka, the log is a SQLite file in --data. Without --redis, the command starts a Redis
    server of its own. See docs/operations/deploying.md.
    """
    from livetally_stream.api.server import listen
    from livetally_stream.roles.serve import serve

    config = Config(**settings)
    with closing(listen(host, port)) as listener:
        serve(config, listener, run_until_signalled(config))


@click.command()
@_role
@options.listening
@options.access
@options.webhooks
@options.new_topics
def api(host: str, port: int, **settings: Any) -> None:
    """Run only the HTTP API.

    It needs separate `worker` and `resync` processes, with the same Redis and the same log.
    """
    from livetally_stream.api.server import check_exposure, listen, run_api, url_of
    from livetally_stream.roles.startup import connect_patiently

    config = Config(**settings)
    stop = run_until_signalled(config)
    with (
        listen(host, port) as listener,
        connect_patiently(config, stop, listener, needs_redis=False) as service,
    ):
        check_exposure(service, listener.getsockname()[0])
        logger.info("serving at %s", url_of(listener))
        run_api(service, listener, stop)


@click.command()
@_role
@options.probes
@options.webhooks
def worker(**settings: Any) -> None:
    """Run only a worker, which updates the live estimates."""
    from livetally_stream.worker import run_worker

    _run_role("worker", run_worker, **settings)


@click.command()
@_role
@options.resync_timer
@options.dask
@options.probes
def resync(**settings: Any) -> None:
    """Run only the resync, which corrects the live estimates.

    Live estimates are approximate. The resync process recomputes them from all of a project's
    answers.
    """
    from livetally_stream.resync.schedule import run_resyncs

    os.nice(10)  # where it shares cores with the live path, that comes first
    _run_role("resync", run_resyncs, **settings)


def _run_role(
    name: str,
    run: Callable[["Service", threading.Event], None],
    probe_host: str,
    probe_port: int | None,
    **settings: Any,
) -> None:
    from livetally_stream.roles.probe_server import listen_for_probes
    from livetally_stream.roles.startup import run_role

    config = Config(**settings)
    stop = run_until_signalled(config)
    with listen_for_probes(probe_host, probe_port) if probe_port else nullcontext() as listener:
        run_role(name, run, config, stop, listener)


def run_until_signalled(config: Config) -> threading.Event:
    """Set up logging, and return an event that SIGINT and SIGTERM set."""
    start_logging(config, role=click.get_current_context().info_name or "")
    tune_process()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread: the signal may have interrupted a wait on this event, inside its lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


COMMANDS = (serve, api, worker, resync)
