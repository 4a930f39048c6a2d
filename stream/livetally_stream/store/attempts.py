"""What is remembered of requests that carry an idempotency key, for every replica to see."""

from livetally_stream.store.keys import project_key
from livetally_stream.store.server.connection import Connection


def set_unless_known(
    connection: Connection, project: str, key: str, attempt: bytes, seconds: int
) -> bytes | None:
    """Store the attempt under its key, or else return the earlier attempt that is stored."""
    name = project_key(project, f"attempt:{key}")
    earlier: bytes | None = connection.redis.set(name, attempt, nx=True, get=True, ex=seconds)
    return earlier
