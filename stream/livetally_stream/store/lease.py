"""A lease: a key with a random token, renewed while its holder lives."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import LockError

from livetally_stream.errors import UnavailableError
from livetally_stream.store.connection import Connection

LEASE_SECONDS = 5.0  # the longest that a killed holder keeps others waiting
_RETRY_SECONDS = 0.01


@contextmanager
def hold(connection: Connection, key: str, wait: float = 0.0) -> Iterator[str | None]:
    """Yields the token, or None if someone else held the lease for all of `wait` seconds."""
    token = secrets.token_hex(16)
    lock = connection.redis.lock(key, LEASE_SECONDS, _RETRY_SECONDS, thread_local=False)
    if not lock.acquire(blocking=wait > 0, blocking_timeout=wait, token=token):
        yield None
        return
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with suppress(UnavailableError, LockError):  # whatever it guards checks the token
                lock.reacquire()

    renewer = threading.Thread(target=renew, name=f"renew {key}", daemon=True)
    renewer.start()
    try:
        yield token
    finally:
        released.set()
        renewer.join()
        with suppress(UnavailableError, LockError):
            lock.release()
