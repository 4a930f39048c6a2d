"""The interface through which a worker gets its partitions and their messages from the log."""

import threading
from collections.abc import Callable
from typing import Protocol, TypeAlias

from livetally_stream.log.base import Positions, Slice

MICRO_BATCH_BYTES = 16 * 2**20
"""About the most of the log that goes into one micro-batch: some 300,000 labels.

The more of a backlog is taken at once, the fewer times each item is written.
"""

Callback: TypeAlias = Callable[[str], object]
"""Takes a project's name, and returns at once."""


class Feed(Protocol):
    def run(self, stop: threading.Event, on_messages: Callback, on_assignment: Callback) -> None:
        """Follow the log until `stop` is set.

        The callbacks get a project's name when it has new messages, or its partitions are
        reassigned.
        """

    def assignment(self, project: str) -> frozenset[int]:
        """Return the project's partitions that this worker should own."""

    def take(self, project: str, positions: Positions) -> list[Slice]:
        """Return the project's fetched messages that start at `positions`, up to one micro-batch.

        This never waits for a micro-batch to fill. If more messages are ready, `on_messages` is
        called again.
        """
