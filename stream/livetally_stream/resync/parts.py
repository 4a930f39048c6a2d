"""Divides a resync's items into parts, each of which reads from Redis and posts its own results.

A part holds one range of item ids from every partition, so the number of parts is independent of
the partitions. A part keeps a hash of each item's stored estimate and contributions to annotators'
statistics. It posts only the items whose results differ from that hash, and those stored before the
latest of these events: a possible loss of data in Redis, a change of method or classes, or a change
of bans. If a part is lost, the resync fails before the project is marked exact.
"""

import math
from collections import deque
from collections.abc import Collection, Iterator
from itertools import repeat

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import take
from livetally.engine.batch.resync import ResultChunk, ResyncPart
from livetally.mapreduce.parts import Executor, Parts
from livetally_stream.resync.writer import CHUNK_SIZE, PostingPermit, ResyncWriter
from livetally_stream.service import OpenProject
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.items.reader import Chunk, IdRange, ItemStore
from livetally_stream.store.keys import home_of
from livetally_stream.store.queues.inbox import RESULTS

# Small parts fit the processor's cache and need little room to work in, but each sends its own
# annotators' statistics in every sweep.
_ITEMS_A_PART, _MOST_PARTS_A_WORKER = 200_000, 8
# So many answers, or so many bytes, cost a worker about as much to apply as one more item.
_ANSWERS_AS_AN_ITEM, _BYTES_AS_AN_ITEM = 10, 2000


class RedisPart(ResyncPart):
    """One slice of a resync's (full recomputation's) work: the items in one range of ids.

    It reads them from every partition in Redis, and queues their new results for the workers.
    """

    def __init__(
        self, store: ItemStore, ids: IdRange, banned: Collection[str], permit: PostingPermit
    ) -> None:
        permit.check()  # a Dask worker may still be connected to a primary that has been replaced
        self._partitions, self._large_sizes = len(store.keys), dict[str, int]()
        super().__init__(map(self._note_sizes, store.scan(ids)), banned)

    def choose_items(self, epoch: int, generation: int) -> None:
        """Find the items whose recomputed results differ from Redis's, and group them by partition.

        Items stored under another `epoch` or `generation` are included. Those numbers rise when
        Redis may have lost writes, and when the method or classes change.
        """
        places = self.moved(epoch, generation)
        names = take(self.table.items, places)
        homes = np.fromiter(map(home_of, names, repeat(self._partitions)), np.intp, len(names))
        sizes = np.fromiter(map(self._large_sizes.get, names, repeat(0)), np.intp, len(names))
        answers = self.table.in_force.counts[places]
        costs = np.maximum(answers / _ANSWERS_AS_AN_ITEM, sizes / _BYTES_AS_AN_ITEM).clip(1)
        self._unposted = {
            f"{RESULTS}{home}": self._chunks(places[homes == home], costs[homes == home])
            for home in range(self._partitions)
        }

    def post(self, permit: PostingPermit) -> list[str]:
        """Queue the next recomputed items for the workers, as far as `permit` has room.

        Returns the queues for which this range of items has no results left.
        """
        return permit.post(self._unposted.__getitem__)

    def _chunks(self, places: Ints, costs: Floats) -> Iterator[ResultChunk]:
        """Yield the results of the items at `places` in chunks, with fewer items if they are large.

        Each chunk costs a worker about as much to apply as CHUNK_SIZE small items.
        """
        start, totals = 0, costs.cumsum()
        while start < len(places):
            end = int(totals.searchsorted(totals[start] + CHUNK_SIZE))
            yield self.results(places[start:end])
            start = end

    def _note_sizes(self, chunk: Chunk) -> Chunk:
        if max(chunk.sizes) > _BYTES_AS_AN_ITEM:
            self._large_sizes.update(zip(chunk, chunk.sizes, strict=True))
        return chunk


def load_parts(opened: OpenProject, executor: Executor, permit: PostingPermit) -> Parts:
    store, workers = opened.items, executor.worker_count
    each = math.ceil(store.count() / workers / _ITEMS_A_PART)
    ranges = store.ranges(workers * min(max(each, 1), _MOST_PARTS_A_WORKER))
    return executor.load(RedisPart, [(store, ids, opened.project.bans, permit) for ids in ranges])


def post_results(parts: Parts, checkpoint: Checkpoint, writer: ResyncWriter) -> None:
    """Queue a resync's changed results for the workers, from each range of items (`parts`).

    Only one range writes to a queue at a time.
    """
    parts.map(RedisPart.choose_items, checkpoint.epoch, checkpoint.generation)
    turns = {f"{RESULTS}{home}": deque(parts.numbers) for home in range(checkpoint.partitions)}
    for start, numbers in enumerate(turns.values()):
        numbers.rotate(-start)  # so that different workers serve different queues

    def send(permit: PostingPermit) -> list[str]:
        queues_of: dict[int, list[str]] = {}
        for queue in permit.room:
            queues_of.setdefault(turns[queue][0], []).append(queue)
        permits = {number: [permit.only(queues)] for number, queues in queues_of.items()}
        for finished in parts.call(RedisPart.post, permits).values():
            for queue in finished:
                turns[queue].popleft()
        return [queue for queue, numbers in turns.items() if not numbers]

    writer.post(turns.keys(), send)
