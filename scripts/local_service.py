"""A Redis server and livetally's own commands, as child processes on loopback."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx

from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.children import Child
from livetally_stream.store.server.embedded import find_server
from scripts.local_network import LOOPBACK, Host
from scripts.ports import free_port

T = TypeVar("T")

LIVETALLY = (sys.executable, "-m", "livetally_stream")


def eventually(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """The first true result of the condition."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(UnavailableError, httpx.TransportError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError(f"gave up after {seconds} s of waiting for {what}")


def wait_for_log(child: Child, log: Path, text: str, name: str) -> None:
    """Wait until a starting process has logged this text."""

    def is_ready() -> bool:
        if not child.running:
            raise RuntimeError(f"{name} exited:\n{log.read_text()}")
        return text in log.read_text()

    eventually(is_ready, f"{name} to start", 300)


@contextmanager
def redis_server(folder: Path, port: int | None = None) -> Iterator[str]:
    """Yields its URL. It saves a snapshot only when told to."""
    port = port or free_port()
    with redis_process(folder, port):
        yield f"redis://127.0.0.1:{port}"


@contextmanager
def redis_process(
    folder: Path, port: int, *settings: str, sentinel: bool = False, host: Host = LOOPBACK
) -> Iterator[Child]:
    """The settings are lines of its configuration file."""
    folder.mkdir(parents=True, exist_ok=True)
    file, log = folder / "redis.conf", folder / "redis.log"
    file.write_text("\n".join([f"bind {host.address}", f"port {port}", 'save ""', *settings, ""]))
    log.unlink(missing_ok=True)
    command = [*host.prefix, find_server(), str(file), *["--sentinel"] * sentinel]
    with running(command, log, cwd=folder) as child:
        wait_for_log(child, log, "Sentinel ID is" if sentinel else "Ready to accept", "Redis")
        yield child


@contextmanager
def role(log: Path, *arguments: object, host: Host = LOOPBACK) -> Iterator[Child]:
    """Run a livetally command, with its output in the log."""
    with running([*host.prefix, *LIVETALLY, *map(str, arguments)], log) as child:
        yield child


@contextmanager
def http_role(
    log: Path, *arguments: object, port: int | None = None
) -> Iterator[tuple[Child, str]]:
    """Run `serve` or `api` until it is ready. Yields its process and its URL."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"

    def is_ready() -> bool:
        if not child.running:
            raise RuntimeError(f"livetally {arguments[0]} exited:\n{log.read_text()}")
        return http.get(f"{url}/readyz").is_success

    with role(log, *arguments, "--port", port) as child:
        with httpx.Client() as http:  # one for all the tries, since each takes long to make
            eventually(is_ready, f"{url} to be ready")
        yield child, url


@contextmanager
def running(command: list[str], log: Path, cwd: Path | None = None) -> Iterator[Child]:
    with log.open("a") as output:
        child = Child(command, stdout=output, stderr=output, cwd=cwd)
    try:
        yield child
    finally:
        child.stop()
