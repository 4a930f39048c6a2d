"""Run a whole deployment on loopback, until Ctrl-C or SIGTERM. Nothing is kept.

It has Kafka, a Redis Cluster of three shards, two workers, two API replicas, and a resync that
runs on a Dask scheduler with two workers. A part that dies is reported, and stays dead.
"""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click

from livetally_stream.config import DEFAULT_PORT
from livetally_stream.runtime.children import Child
from livetally_stream.store.server.embedded import max_memory
from scripts.local_dask import dask_cluster, share_key
from scripts.local_kafka import KAFKA_PORT, broker, why_unavailable
from scripts.local_redis import redis_cluster
from scripts.local_service import http_role, role, wait_for_log
from scripts.ports import free_port

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WATCH_SECONDS = 0.25
_SHARDS = 3


@dataclass(frozen=True)
class Part:
    name: str
    child: Child
    address: str = ""


@contextmanager
def deployment(folder: Path, any_ports: bool) -> Iterator[list[Part]]:
    """Start every part, with its data and log in the folder, and stop them in reverse order."""

    def port(usual: int) -> int:
        return free_port(0 if any_ports else usual)

    with ExitStack() as stack:
        kafka_port = port(KAFKA_PORT)
        kafka = f"127.0.0.1:{kafka_port}"
        parts = [Part("kafka", stack.enter_context(broker(folder / "kafka", kafka_port)), kafka)]

        limit = [f"maxmemory {max_memory() // _SHARDS}"]
        redis = stack.enter_context(redis_cluster(folder / "redis", _SHARDS, limit, locked=True))
        os.environ["LIVETALLY_REDIS"] = redis.url  # any user could read it in a command line
        (folder / "env").write_text(
            f"export LIVETALLY_KAFKA={kafka} LIVETALLY_REDIS={redis.url}\n"
            f"export REDISCLI_AUTH={redis.password} DASK_CONFIG={share_key()}\n"
        )
        for number, shard in enumerate(redis.shards, 1):
            parts.append(Part(f"redis-{number}", shard.child, f"127.0.0.1:{shard.port}"))

        dask = stack.enter_context(dask_cluster(folder / "dask"))
        parts.append(Part("dask-scheduler", dask.scheduler, dask.address))
        parts += [Part(f"dask-worker-{at}", child) for at, child in enumerate(dask.workers, 1)]

        servers = ("--kafka", kafka)
        for name, usual in (("api-1", DEFAULT_PORT), ("api-2", DEFAULT_PORT + 1)):
            api = http_role(folder / f"{name}.log", "api", *servers, port=port(usual))
            parts.append(Part(name, *stack.enter_context(api)))

        commands = {
            "worker-1": ["worker"],
            "worker-2": ["worker"],
            "resync": ["resync", "--dask", dask.address],
        }
        for name, command in commands.items():
            log = folder / f"{name}.log"
            child = stack.enter_context(role(log, *command, *servers))
            wait_for_log(child, log, "is running", name)
            parts.append(Part(name, child))
        yield parts


def describe(parts: list[Part], folder: Path) -> str:
    """Return a table of the parts, and commands to try."""
    addresses = {part.name: part.address for part in parts}
    table = "\n".join(
        f"  {part.name:16}{part.child.process.pid:<9}{part.address}".rstrip() for part in parts
    )
    return f"""
  {"part":16}{"pid":9}address
{table}

The logs are in {folder}, and the dashboard is at {addresses["api-1"]}/. In another shell, try:

  . .venv/bin/activate
  livetally simulate | livetally send - --kind categorical --project demo --url {addresses["api-1"]}
  livetally export --exact --project demo --url {addresses["api-2"]} | head

Redis needs a password, and Dask a key. To use them, or `livetally verify`, first run:

  . {folder / "env"}

The cluster is ready. Ctrl-C stops it."""


def report_deaths(parts: list[Part]) -> None:
    """Say when a part exits, for as long as any is running."""
    running = list(parts)
    while running:
        time.sleep(_WATCH_SECONDS)
        for part in [it for it in running if not it.child.running]:
            click.echo(f"{part.name} exited with status {part.child.process.returncode}", err=True)
            running.remove(part)


def _interrupt(*_: object) -> None:
    for number in _STOP_SIGNALS:  # a second signal would cut the stopping short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@click.command(help=__doc__)
@click.option("--any-ports", is_flag=True, help="Leave 8000, 8001 and 9092 alone, even if free.")
def main(any_ports: bool) -> None:
    if reason := why_unavailable():
        raise click.ClickException(reason)
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    folder = Path(tempfile.mkdtemp(prefix="livetally-cluster-"))
    click.echo("Starting Kafka, Redis, Dask and livetally.")
    try:
        with suppress(KeyboardInterrupt), deployment(folder, any_ports) as parts:
            click.echo(describe(parts, folder))
            report_deaths(parts)
    except (RuntimeError, TimeoutError) as error:
        raise click.ClickException(f"{error}\nThe logs are kept in {folder}") from None
    shutil.rmtree(folder)
    click.echo("Everything has stopped.")


if __name__ == "__main__":
    main()
