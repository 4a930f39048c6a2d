"""What is remembered of requests that carry an idempotency key, for every replica to see."""

from livetally_stream.store.keys import project_key
from livetally_stream.store.server.async_connection import AsyncConnection


async def set_unless_known(
    connection: AsyncConnection, project: str, key: str, attempt: bytes, seconds: int
) -> bytes | None:
    """Store the attempt under its key, or else return the earlier attempt that is stored."""
    name = project_key(project, f"attempt:{key}")
    earlier: bytes | None = await connection.call(
        "SET", name, attempt, "NX", "GET", "EX", seconds, get=True
    )
    return earlier
