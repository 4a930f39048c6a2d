"""The pipelines that ours is measured against, each as a command like `livetally worker`."""

import asyncio
import sys
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import faust

from livetally_stream import worker
from livetally_stream.adapters.log import Message
from livetally_stream.cli import main
from livetally_stream.worker.loop import Source, Worker


class _OneAtATime(Worker):
    """Ours, but with a commit for each message."""

    _waiting: ClassVar[deque[tuple[Source, Message]]] = deque()

    def _poll(self, timeout: float) -> Mapping[str, Mapping[int, Sequence[Message]]]:
        if not self._waiting:
            self._waiting.extend(self._feed.poll(timeout))
        if not self._waiting:
            return {}
        source, message = self._waiting.popleft()
        return {source.project: {source.partition: [message]}}

    def _patrol(self) -> None:
        """It would read the waiting messages in batches."""


async def _idle_agent(kafka: str, topic: str, total: int, folder: str) -> None:
    """Prints the rate of a Faust agent that does nothing, and acknowledges nothing."""
    app: Any = faust.App(
        "idle",
        broker=f"kafka://{kafka}",
        broker_max_poll_records=2000,
        datadir=folder,
        value_serializer="raw",
        stream_wait_empty=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    done: asyncio.Future[float] = asyncio.Future()

    async def count(stream: Any) -> None:
        seen, began = 0, 0.0
        async for _ in stream.noack().events():
            seen, began = seen + 1, began or time.perf_counter()
            if seen == total:
                done.set_result(total / (time.perf_counter() - began))

    app.agent(app.topic(topic, acks=False))(count)
    await app.start()
    print(await done, flush=True)
    await app.stop()


if __name__ == "__main__":
    if sys.argv[1] == "idle":
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(_idle_agent(sys.argv[2], sys.argv[3], int(sys.argv[4]), scratch))
    else:
        vars(worker)["Worker"] = _OneAtATime
        main(["worker", *sys.argv[2:]])
