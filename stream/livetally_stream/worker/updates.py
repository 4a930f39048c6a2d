"""Commits the engine's updates to Redis, with their events, decisions and statistics."""

import numpy as np

from livetally.arrays.dictionary import take
from livetally.engine.live.state import PartitionChange, Update
from livetally_stream.ingest.answer_limit import CROWDED, ItemLimit
from livetally_stream.log.base import Positions
from livetally_stream.store.commit import Commit
from livetally_stream.store.items.writer import note_item_size
from livetally_stream.store.queues.outbox import Events, announce
from livetally_stream.store.writer import ProjectWriter
from livetally_stream.worker.decisions import DecisionLog
from livetally_stream.worker.shares import ShareQueue
from livetally_stream.worker.state import OwnedState


class Updates:
    """Turns each of the engine's updates into one commit."""

    def __init__(
        self, writer: ProjectWriter, state: OwnedState, shares: ShareQueue, decisions: DecisionLog
    ) -> None:
        self._writer, self._state, self._shares, self._decisions = writer, state, shares, decisions
        self._limit = ItemLimit.of(state.model.kind)
        self.crowded_items = set(writer.checkpoint.crowded)

    def commit(
        self, update: Update, also: Commit, positions: Positions | None = None, *, wait: bool = True
    ) -> None:
        """Write the engine's update to Redis in one commit, together with the commands in `also`.

        That covers the changed items, their decisions (such as settling), events and statistics.
        """
        writer, state, changes = self._writer, self._state, update.changes.values()
        shared = writer.begin()
        for change in changes:
            self._note_sizes(shared, change)
        announce(shared, writer.keys, [Events.of("estimate", update.announced, update.states)])
        write_ahead = None
        if update.decisions:
            write_ahead = self._decisions.write(shared, state.project, update.decisions)
        self._shares.post(shared, update.share)
        shared.increase(changes=int(update.approximate))
        shared.include(also)
        # A lone owner's listeners need no notice yet: they get one when it adds the share.
        writer.commit(
            shared,
            update.changes,
            positions,
            notify=not writer.is_alone,
            wait=wait,
            write_ahead=write_ahead,
        )
        state.keep(update)
        self._shares.add_if_due()

    def _note_sizes(self, shared: Commit, change: PartitionChange) -> None:
        """Add commands to `shared` that record the largest item size and the nearly full items."""
        sizes = [*map(len, change.records)]
        if (largest := max(sizes, default=0)) > self._state.largest_item:
            self._state.largest_item = 1 << largest.bit_length()
            note_item_size(shared, self._writer.keys, self._state.largest_item)
        # A record has more bytes than annotators, so nearly all changes need no closer look.
        if not self.crowded_items and largest < CROWDED * min(self._limit):
            return
        is_crowded = self._limit.is_crowded(change.headers["rows"], sizes)
        are = {*take(change.ids, np.flatnonzero(is_crowded))}
        were = self.crowded_items.intersection(change.ids)
        shared.set(crowded=dict.fromkeys(are - were, True))
        shared.clear("crowded", were - are)
        self.crowded_items ^= are ^ were
