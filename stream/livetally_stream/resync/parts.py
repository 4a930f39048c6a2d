"""A resync's parts. Each reads its items from Redis itself, and posts its own results."""

import math
from collections import deque
from collections.abc import Collection, Iterator
from itertools import repeat

import numpy as np

from livetally.arrays import Ints
from livetally.engine.batch.resync import Results, SnapshotPart
from livetally.engine.store.snapshot import Snapshot
from livetally.mapreduce.parts import Executor, Parts
from livetally_stream.resync.handover import Delivery, Handover
from livetally_stream.service import OpenProject
from livetally_stream.store.items.reader import Chunk, IdRange, ItemStore
from livetally_stream.store.keys import home_of
from livetally_stream.store.queues.inbox import RESULTS

# Small parts fit the processor's cache and need little room to work in, but each sends its own
# annotators' statistics in every sweep.
_ITEMS_A_PART, _MOST_PARTS_A_WORKER = 200_000, 8
# So many answers, or so many bytes, cost a worker about as much to apply as one more item.
_ANSWERS_AS_AN_ITEM, _BYTES_AS_AN_ITEM = 10, 2000


class StoredPart(SnapshotPart):
    """The items in one range of ids, from every partition."""

    def __init__(self, store: ItemStore, ids: IdRange, banned: Collection[str]) -> None:
        large: dict[str, int] = {}

        def note_sizes(chunk: Chunk) -> Chunk:
            if max(chunk.sizes) > _BYTES_AS_AN_ITEM:
                large.update(zip(chunk, chunk.sizes, strict=True))
            return chunk

        snapshot = Snapshot(map(note_sizes, store.scan(ids)), banned)
        super().__init__(snapshot)
        self._sizes = np.fromiter(map(large.get, snapshot.answers.items, repeat(0)), np.int32)
        partitions = len(store.keys)
        homes = np.array([home_of(item, partitions) for item in snapshot.answers.items], np.intp)
        self._unsent = {f"{RESULTS}{at}": np.flatnonzero(homes == at) for at in range(partitions)}

    def deliver(self, deliveries: list[Delivery]) -> list[str]:
        """Post results. Returns the queues that it has no more for."""
        return [it.queue for it in deliveries if it.make(self._entries(it.queue, it.chunk_size))]

    def _entries(self, queue: str, size: int) -> Iterator[Results]:
        while len(places := self._unsent[queue]):
            counts: Ints = self.table.in_force.counts[places[:size]]
            weights = self._sizes[places[:size]] / _BYTES_AS_AN_ITEM
            costs = np.maximum(counts / _ANSWERS_AS_AN_ITEM, weights).clip(1).cumsum()
            end = int(costs.searchsorted(costs[0] + size))
            self._unsent[queue] = places[end:]
            yield self.results(places[:end])


def load_parts(opened: OpenProject, executor: Executor) -> Parts:
    store, workers = opened.items, executor.worker_count
    each = math.ceil(store.count() / workers / _ITEMS_A_PART)
    ranges = store.ranges(workers * min(max(each, 1), _MOST_PARTS_A_WORKER))
    return executor.load(StoredPart, [(store, ids, opened.project.bans) for ids in ranges])


def post_results(parts: Parts, partitions: int, handover: Handover) -> None:
    """Have every part post to every partition's queue. A queue hears from one part at a time."""
    turns = {f"{RESULTS}{at}": deque(parts.numbers) for at in range(partitions)}
    for start, numbers in enumerate(turns.values()):
        numbers.rotate(-start)  # so that different workers serve different queues

    def send(deliveries: list[Delivery]) -> list[str]:
        own: dict[int, list[Delivery]] = {}
        for delivery in deliveries:
            own.setdefault(turns[delivery.queue][0], []).append(delivery)
        done = parts.call(StoredPart.deliver, {number: [its] for number, its in own.items()})
        for queues in done.values():
            for queue in queues:
                turns[queue].popleft()
        return [queue for queue, numbers in turns.items() if not numbers]

    handover.post(turns.keys(), send)
