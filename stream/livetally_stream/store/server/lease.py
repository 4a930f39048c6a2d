"""A lease: redis-py's lock, renewed for as long as its holder lives.

A lease is a Redis string, `<host>:<process id>:<random token>`. It expires within 5 s of its
holder's death.
"""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import RedisClusterException, RedisError

from livetally_stream.store.server.connection import Connection, translated

LEASE_SECONDS = 5.0  # the longest that a killed holder keeps others waiting


@contextmanager
def hold(connection: Connection, key: str, wait: float = 0.0) -> Iterator[str | None]:
    """Hold the lease at `key` during the `with` block, and yield its token.

    Yields None instead if another process held the lease for all of `wait` seconds.
    """
    token = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(16)}"
    lock = connection.redis.lock(key, LEASE_SECONDS, sleep=0.02, thread_local=False)
    with translated():
        is_held = lock.acquire(blocking_timeout=wait, token=token)
    if not is_held:
        yield None
        return
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with suppress(RedisError, RedisClusterException):  # what it guards is fenced too
                lock.reacquire()

    renewer = threading.Thread(target=renew, name=f"renew {key}", daemon=True)
    renewer.start()
    try:
        yield token
    finally:
        released.set()
        renewer.join()
        with suppress(RedisError, RedisClusterException):
            lock.release()
