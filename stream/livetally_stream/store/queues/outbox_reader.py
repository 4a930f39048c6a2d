"""Reads projects' streams of events from Redis for subscribers, on the API's event loop."""

from itertools import pairwise

from livetally_stream.store.checkpoint import bytes_up_to
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.queues.outbox import Entry, decode_entries
from livetally_stream.store.server.async_connection import AsyncConnection

_BLOCK_MS = 500
_ENTRIES_A_READ = 4  # each may be large
_MORE_BYTES = 256 * 1024  # read in addition when a reader is behind, as entries may be small
_READ = ("XREAD", "COUNT", _ENTRIES_A_READ, "BLOCK", _BLOCK_MS, "STREAMS")


class OutboxReader:
    def __init__(self, connection: AsyncConnection) -> None:
        self._call = connection.call

    async def entry(self, project: str, entry_id: str) -> Entry | None:
        found = await self._call("XRANGE", ProjectKeys.of(project).outbox, entry_id, entry_id)
        return decode_entries(found)[0] if found else None

    async def following(self, project: str, entry_id: str) -> list[Entry] | None:
        """Read the outbox entries after `entry_id`, waiting up to half a second for the first.

        Returns None if some of the entries that followed `entry_id` have been trimmed or lost.
        """
        key = ProjectKeys.of(project).outbox
        if not (reply := await self._call(*_READ, key, entry_id)):
            return [] if await self._call("XRANGE", key, entry_id, entry_id) else None
        entries = decode_entries(reply[0][1])
        if len(entries) == _ENTRIES_A_READ:
            last = entries[-1].id
            more = await self._call("XRANGE", key, f"({last}", bytes_up_to(last) + _MORE_BYTES)
            entries += decode_entries(more)
        is_whole = all(later.after == earlier.id for earlier, later in pairwise(entries))
        return entries if is_whole and entries[0].after == entry_id else None
