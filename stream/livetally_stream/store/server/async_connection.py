"""A connection to Redis for an event loop, which then needs no thread to wait for a reply."""

from typing import Any

from livetally_stream.store.server import topology
from livetally_stream.store.server.connection import Connection, translated


class AsyncConnection:
    """Reaches the same Redis as a `Connection`, and follows its failovers. Use it from one loop."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._failovers = connection, connection.failovers
        self._client = topology.async_client_for(connection.url)

    async def call(self, *command: Any, **options: Any) -> Any:
        """Run a command, and translate its errors. The options are for redis-py's parser."""
        with translated():
            if self._failovers != self._connection.failovers:
                self._failovers = self._connection.failovers
                await topology.reconnect_async(self._client)
            return await self._client.execute_command(*command, **options)

    async def aclose(self) -> None:
        await topology.close_async(self._client)
