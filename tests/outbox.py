"""Reads an outbox as the API does, from a test that has no event loop."""

import asyncio
from contextlib import aclosing

from livetally_stream.store.queues.outbox_reader import OutboxReader
from livetally_stream.store.server.async_connection import AsyncConnection


def following(driver, entry_id):
    async def read():
        async with aclosing(AsyncConnection(driver.service.connection)) as connection:
            return await OutboxReader(connection).following(driver.name, entry_id)

    return asyncio.run(read())
