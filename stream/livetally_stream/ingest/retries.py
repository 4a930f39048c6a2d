"""Makes a retried request harmless, by dating its records at the request's first attempt.

The latest record wins. So a retry then cannot undo a revision or a retraction made in between,
whether or not the first attempt was stored.
"""

import hashlib
import threading
import time
from collections.abc import MutableMapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
from cachetools import TTLCache

from livetally.errors import InputError
from livetally.records.fields import is_missing
from livetally_stream.errors import UnavailableError
from livetally_stream.service import Service
from livetally_stream.store.attempts import set_unless_known

KEY_SECONDS = 3600  # for which an idempotency key is remembered

_KEYS_IN_MEMORY = 100_000


class _Attempt(NamedTuple):
    time: int  # in milliseconds
    body: bytes  # its hash


def now_in_milliseconds() -> int:
    return time.time_ns() // 1_000_000


def dated(records: list[object], first_attempt: int | None) -> list[object]:
    """Give a retry's records that have no time the time of its first attempt, in milliseconds."""
    if first_attempt is None:
        return records
    return [
        it | {"time": first_attempt} if isinstance(it, dict) and is_missing(it.get("time")) else it
        for it in records
    ]


class IdempotencyKeys:
    """Remembers when each key was first seen: in Redis, and here in case Redis goes away."""

    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.Lock()
        self._recent: MutableMapping[str, bytes] = TTLCache(_KEYS_IN_MEMORY, KEY_SECONDS)

    def first_attempt(self, project: str, key: str, body: bytes) -> int | None:
        """Return when the request was first tried, in milliseconds, or None if it is new."""
        # The name includes the project's creation, so a later project of this name has no keys.
        name = _hash(f"{self._service.projects.get(project).creator}:{key}".encode()).hex()
        attempt = _Attempt(now_in_milliseconds(), _hash(body))
        if (stored := self._earlier(project, name, msgspec.msgpack.encode(attempt))) is None:
            return None
        first = msgspec.msgpack.decode(stored, type=_Attempt)
        if first.body != attempt.body:
            raise InputError("this Idempotency-Key was used with another body; choose a new key")
        return first.time

    def _earlier(self, project: str, name: str, attempt: bytes) -> bytes | None:
        service = self._service
        with self._lock:
            if earlier := self._recent.get(name):
                return earlier
        with suppress(UnavailableError):  # intake goes on without Redis
            earlier = service.read_briefly(
                project,
                lambda _: set_unless_known(service.connection, project, name, attempt, KEY_SECONDS),
            )
        with self._lock:
            self._recent[name] = earlier or attempt
        return earlier


def _hash(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()
