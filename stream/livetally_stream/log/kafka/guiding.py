"""Gives aiokafka's clients our own view of the cluster.

They would ask any one broker. That creates the topics that it lacks, and keeps them at a broker
that has been cut off and still takes itself for a leader.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from aiokafka.errors import KafkaError

from livetally_stream.log.kafka.cluster import Cluster
from livetally_stream.log.kafka.view import View

_PAUSE_SECONDS = 0.1  # a client asks again at once while anything is missing


def guide(client: Any, cluster: Cluster, loop: asyncio.AbstractEventLoop) -> None:
    """Replace a client's refresh of its metadata. `loop` is the cluster's, and may be another."""

    async def refresh(metadata: Any, topics: Collection[str] | None) -> bool:
        wanted = None if topics is None else [*topics]
        try:
            describing = asyncio.run_coroutine_threadsafe(cluster.describe(wanted), loop)
            view = await asyncio.wrap_future(describing)
        except KafkaError:
            await asyncio.sleep(_PAUSE_SECONDS)
            return False
        metadata.update_metadata(_as_response(view))
        for (node, _), connection in list(client._conns.items()):
            if node not in view.brokers:
                connection.close()  # what was waiting for it is retried at the new leader
        leaders = (at.leader for it in view.layouts.values() for at in it.partitions.values())
        if {*(wanted or ())} - view.layouts.keys() or {*leaders} - view.brokers.keys():
            await asyncio.sleep(_PAUSE_SECONDS)
        return True

    def refresh_anew() -> None:
        if under_way := client._md_update_fut:  # it may have asked before the change
            under_way.add_done_callback(lambda _: client.force_metadata_update())
        else:
            client.force_metadata_update()

    def refresh_soon() -> None:
        with suppress(RuntimeError):  # the client's loop has closed
            client._loop.call_soon_threadsafe(refresh_anew)

    client._metadata_update = refresh
    cluster.on_new_brokers.append(refresh_soon)


def _as_response(view: View) -> object:
    topics = [
        (0, name, False, [(0, at, *it[1:]) for at, it in layout.partitions.items()])
        for name, layout in view.layouts.items()
    ]
    brokers = [(node, *address, None) for node, address in view.brokers.items()]
    return SimpleNamespace(
        API_VERSION=1, brokers=brokers, controller_id=view.controller, topics=topics
    )
