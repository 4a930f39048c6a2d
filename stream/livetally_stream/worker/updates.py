"""Commits the engine's updates: to their homes, and then their part of the shared keys."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import msgspec
import numpy as np

from livetally.arrays.dictionary import take
from livetally.engine.live.payouts import payouts_between
from livetally.engine.live.recovery import recover_share
from livetally.engine.live.shares import Share
from livetally.engine.live.state import Change, Update
from livetally.engine.store.items import BANDS, Headers, Item, decode_item, headers_of
from livetally_stream.ingest.answer_limit import ItemLimit
from livetally_stream.publish.transitions import Changed, note_items
from livetally_stream.store.commit import Commit
from livetally_stream.store.queues.inbox import SHARES
from livetally_stream.store.queues.outbox import Events, announce
from livetally_stream.store.writer import Journal, ProjectWriter
from livetally_stream.worker.state import OwnedState

_IS_DECIDED = np.array([*(band != "open" for band in BANDS), False])  # by band; the last is ABSENT


class Updates:
    def __init__(self, writer: ProjectWriter, state: OwnedState) -> None:
        self._writer, self._state = writer, state
        self.crowded_items = set(writer.meta.crowded_items)

    def commit(self, update: Update, shared: Commit) -> None:
        """Commit an update to its homes, and add what follows from it to the shared commit."""
        changes = update.changes.values()
        with self._writer.committing_homes(update.changes):
            self._state.keep(update)
            for change in changes:
                self._note_crowded(shared, change.ids, change.headers, change.records)
                self._note_largest(shared, change.records)
            estimates = [Events("estimate", change.announced, change.states) for change in changes]
            self._note_decided(shared, update.share, [*chain(*map(self._decided, changes))])
            self._pass_on(shared, estimates, update.share, update.approximate)

    def recover(self, journals: Mapping[int, Journal]) -> None:
        """Finish the commits that an earlier owner made to the homes but not to the shared keys."""
        ids, were, are, estimates = list[str](), list[Item](), list[Item](), []
        for home, journal in journals.items():
            items = dict(zip(journal.ids, self._state.items(home, journal.ids), strict=True))
            ids, were, are = [*ids, *items], [*were, *journal.previous], [*are, *items.values()]
            states = [items[name].view(name) for name in journal.announced]
            estimates.append(Events.of("estimate", journal.announced, states))
        shared, headers = self._writer.begin(), headers_of(are)
        self._note_crowded(shared, ids, headers, [item.texts for item in are])
        self._note_largest(shared, map(msgspec.msgpack.encode, are))
        has_changed = bool((headers["edition"] != headers_of(were)["edition"]).any())
        share = recover_share(self._state, ids, were, are)
        self._note_decided(shared, share, [*map(Changed, ids, were, are)])
        self._pass_on(shared, estimates, share, has_changed)
        self._writer.commit_shared(shared, {})

    def _decided(self, change: Change) -> Iterator[Changed]:
        """Yield the items that are or were settled or disputed. A pair's band does not show it."""
        bands = np.column_stack([headers_of(change.previous)["band"], change.headers["band"]])
        is_decided = _IS_DECIDED[bands].any(axis=1) | self._state.model.kind.compares
        for at in np.flatnonzero(is_decided).tolist():
            yield Changed(change.ids[at], change.previous[at], decode_item(change.records[at]))

    def _note_decided(self, shared: Commit, share: Share, items: Sequence[Changed]) -> None:
        """Add the items' payouts to the share, and queue their events for webhooks."""
        share.payouts = payouts_between(self._state, items)
        note_items(shared, self._state.project, self._state.last_told, items)

    def _pass_on(
        self, shared: Commit, events: list[Events], share: Share, approximate: bool
    ) -> None:
        """Announce the events, and add the share to the annotators or post it to their owner."""
        # Payouts must be added in order, so a share never overtakes those that are queued.
        if self._state.annotators and not self._writer.waiting(SHARES):
            events += self._state.annotators.add(shared, [share])
        else:
            self._writer.post(shared, SHARES, share)
        shared.increase({"changes": int(approximate)})
        announce(shared, self._writer.keys, events)

    def _note_largest(self, shared: Commit, records: Iterable[bytes]) -> None:
        """Tell readers how large an item can be.

        Each size has its own hash field, so one worker cannot overwrite another's larger value.
        """
        if (size := max(map(len, records), default=0)) > self._state.largest_item:
            self._state.largest_item = 1 << size.bit_length()
            shared.set({f"item_bytes:{self._state.largest_item}": 1})

    def _note_crowded(
        self, shared: Commit, ids: Sequence[str], headers: Headers, contents: Sequence[bytes]
    ) -> None:
        """Update the set of nearly full items, here and in Redis, from these items' sizes."""
        limit = ItemLimit.of(self._state.model.kind)
        are = {*take(ids, np.flatnonzero(limit.is_crowded(headers["rows"], [*map(len, contents)])))}
        were = self.crowded_items.intersection(ids) if self.crowded_items else set()
        if are != were:
            shared.set({f"crowded:{name}": 1 for name in are - were})
            shared.add("HDEL", self._writer.keys.meta, [f"crowded:{name}" for name in were - are])
            self.crowded_items ^= are ^ were
