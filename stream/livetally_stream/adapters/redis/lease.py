"""A lease: a key with a random token, renewed while its holder lives."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.errors import UnavailableError

LEASE_SECONDS = 5.0  # the longest that a killed holder keeps others waiting
_BRIEF_SECONDS = 1.0
_RETRY_SECONDS = 0.003


@contextmanager
def hold(
    connection: Connection, key: str, wait: float = 0.0, *, brief: bool = False
) -> Iterator[str | None]:
    """Yields the token, or None if someone else held the lease for all of `wait` seconds.

    A brief lease runs out in a second, even if its holder lives.
    """
    token = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(16)}"

    def keep_for(seconds: float, *, if_free: bool = False) -> bool:
        return bool(connection.run("lease", [key], [token, int(seconds * 1000), int(if_free)]))

    deadline = time.monotonic() + wait
    while not keep_for(_BRIEF_SECONDS if brief else LEASE_SECONDS, if_free=True):
        if time.monotonic() >= deadline:
            yield None
            return
        time.sleep(_RETRY_SECONDS)
    released = threading.Event()

    def renew() -> None:
        while not brief and not released.wait(LEASE_SECONDS / 5):
            with suppress(UnavailableError):  # whatever it guards checks the token
                keep_for(LEASE_SECONDS)

    renewer = threading.Thread(target=renew, name=f"renew {key}", daemon=True)
    renewer.start()
    try:
        yield token
    finally:
        released.set()
        renewer.join()
        with suppress(UnavailableError):
            keep_for(0)
