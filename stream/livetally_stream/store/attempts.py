"""Remembers in Redis the requests that carry an `Idempotency-Key`, for every API replica to see.

`livetally:{<project>}:attempt:<hash>` is a string that expires after an hour. It holds the time at
which the key was first seen, and a hash of that request's body.
"""

from livetally_stream.store.keys import project_key
from livetally_stream.store.server.async_connection import AsyncConnection


async def set_unless_known(
    connection: AsyncConnection, project: str, key: str, attempt: bytes, seconds: int
) -> bytes | None:
    """Store a request's first attempt under its idempotency key, and return None.

    If the key is already known, store nothing and return the earlier attempt.
    """
    name = project_key(project, f"attempt:{key}")
    earlier: bytes | None = await connection.call(
        "SET", name, attempt, "NX", "GET", "EX", seconds, get=True
    )
    return earlier
