"""Makes a retried request harmless, by dating its records at the request's first attempt.

The latest record wins. So a retry then cannot undo a revision or a retraction made in between,
whether or not the first attempt was stored.

The retry is simply logged again, so workers need no memory of requests. livetally's clients state a
retry's age in a header, which costs a first attempt nothing. An `Idempotency-Key` costs one write
to Redis.
"""

import asyncio
import hashlib
import time
from collections.abc import MutableMapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
from cachetools import TTLCache

from livetally.errors import InputError
from livetally.records.fields import is_missing
from livetally_stream.control.project import Project
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.health import Health
from livetally_stream.service import BRIEF_SECONDS
from livetally_stream.store.attempts import set_unless_known
from livetally_stream.store.server.async_connection import AsyncConnection

KEY_SECONDS = 3600  # for which an idempotency key is remembered

_KEYS_IN_MEMORY = 100_000


class _Attempt(NamedTuple):
    time: int  # in milliseconds
    body: bytes  # its hash


def now_in_milliseconds() -> int:
    return time.time_ns() // 1_000_000


def dated(records: list[object], first_attempt: int | None) -> list[object]:
    """Give each record that has no `time` the time of the request's first attempt.

    `first_attempt` is in milliseconds, or None if the request is not a retry.
    """
    if first_attempt is None:
        return records
    return [
        it | {"time": first_attempt} if isinstance(it, dict) and is_missing(it.get("time")) else it
        for it in records
    ]


class IdempotencyKeys:
    """Remembers when each `Idempotency-Key` was first seen: in Redis, and in memory as a fallback.

    Use it from one event loop only.
    """

    def __init__(self, connection: AsyncConnection, health: Health) -> None:
        self._connection, self._health = connection, health
        self._recent: MutableMapping[str, bytes] = TTLCache(_KEYS_IN_MEMORY, KEY_SECONDS)

    async def first_attempt(self, project: Project, key: str, body_hash: bytes) -> int | None:
        """Return when the request was first tried, in milliseconds, or None if it is new."""
        # The name includes the project's creation, so a later project of this name has no keys.
        name = hash_of(f"{project.creator}:{key}".encode()).hex()
        if not (stored := self._recent.get(name)):
            attempt = msgspec.msgpack.encode(_Attempt(now_in_milliseconds(), body_hash))
            stored = await self._earlier_in_redis(project.name, name, attempt)
            self._recent[name] = stored or attempt
        if stored is None:
            return None
        first = msgspec.msgpack.decode(stored, type=_Attempt)
        if first.body != body_hash:
            raise InputError("this Idempotency-Key was used with another body; choose a new key")
        return first.time

    async def _earlier_in_redis(self, project: str, name: str, attempt: bytes) -> bytes | None:
        with suppress(UnavailableError, TimeoutError):  # intake goes on without Redis
            self._health.check_answers("redis")
            async with asyncio.timeout(BRIEF_SECONDS):
                return await set_unless_known(self._connection, project, name, attempt, KEY_SECONDS)
        return None


def hash_of(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()
