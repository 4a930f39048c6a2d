"""Applies a project's log messages to its items in Redis, for the partitions that one worker owns.

After any error the worker discards its `Owner`, with its cache, claims the partitions again, and
fetches from the positions stored in Redis. Offsets committed to Kafka are never read.

A new ban interrupts neither this work nor a full recomputation (resync), since frequent bans would
then keep them from finishing. A worker checks for new bans after it has taken its messages, so a
ban holds for all that was sent after the ban.
"""

import math
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from livetally.records.edits import Edits
from livetally_stream.errors import FencedError
from livetally_stream.ingest.validation import acknowledged, decode_slices, needs_latest_settings
from livetally_stream.log.base import Positions, Slice
from livetally_stream.service import Service
from livetally_stream.store.annotators.answered import index_answers
from livetally_stream.store.commit import Commit
from livetally_stream.store.failures import clear_failures, recording_failure
from livetally_stream.store.games.hand_outs import end_hand_outs
from livetally_stream.store.queues.inbox import EDITS, FULL_QUEUE, Barrier
from livetally_stream.store.writer import ProjectWriter
from livetally_stream.worker import bookkeeping
from livetally_stream.worker.cache import CACHE_BYTES
from livetally_stream.worker.decisions import DecisionLog
from livetally_stream.worker.resync_results import ResyncResults
from livetally_stream.worker.routing import Passed, count_passed, decode_passed, route
from livetally_stream.worker.shares import ShareQueue
from livetally_stream.worker.splitting import TurnStep, steps_of
from livetally_stream.worker.state import OwnedState
from livetally_stream.worker.updates import Updates


class Owner:
    """Counts some of a project's partitions, as the only writer of their items.

    Replace the owner after any error. Each turn, or call of `step`, goes in this order:

    1. Take: turn the messages into edits, and read the edits that other owners have passed to us.
    2. Apply: run the engine on the edits whose items are ours.
    3. Write any new decisions to the log.
    4. Commit, all or none: the items, their events, their change to the statistics (a "share"), the
       log positions, the counts, and the edits for other owners' items.
    5. If it is due, add the waiting shares to the annotators. Apply some of a resync's results.

    A large micro-batch is applied and committed in steps, each on some of the items, and only the
    last step moves the positions. After a crash before that, the next owner reads the messages
    again. Applying an edit twice changes nothing, so each counts once.
    """

    def __init__(
        self,
        service: Service,
        name: str,
        partitions: Collection[int],
        worker: str = "",
        *,
        rests: bool = False,
    ) -> None:
        """Claim the partitions, or raise FencedError if another process has the maintenance lease.

        With `rests`, queued work may wait a moment so as to be done in bulk. The caller must then
        call `step` again when `due_in` says.
        """
        self._service, self.partitions = service, frozenset(partitions)
        opened = service.open(name)
        self._store = store = opened.store
        if store.maintainer() not in ("", worker):
            raise FencedError
        service.check_not_ahead(name, opened.checkpoint, service.log.ends(opened.project.topic))
        self._writer = writer = ProjectWriter(store, opened.checkpoint, partitions, worker)
        self.state = OwnedState(opened, writer)
        self._shares = ShareQueue(writer, self.state.annotators, rests=rests)
        self._decisions = DecisionLog(service, opened.project, writer)
        self._updates = Updates(writer, self.state, self._shares, self._decisions)
        self._results = ResyncResults(writer, self.state, self._updates, rests=rests)
        self._own_edits = [f"{EDITS}{home}" for home in writer.homes]
        others = {*range(writer.checkpoint.partitions)} - writer.homes.keys()
        self._others_edits = [f"{EDITS}{home}" for home in others]
        self._log_time = writer.checkpoint.log_time
        self.cache_bytes = CACHE_BYTES  # what its cache may keep between steps
        replay_ends = writer.checkpoint.replay_ends
        self._replay = Barrier(replay_ends) if replay_ends and 0 in partitions else None
        # The statistics must hold the last owner's shares before we take any contribution out.
        with recording_failure(store, "counting", min(partitions)):
            self._shares.add_if_due()

    @property
    def positions(self) -> Positions:
        return self._writer.positions

    @property
    def wants_messages(self) -> bool:
        """Whether to read more of the log: False while a queue to another worker is full."""
        lengths = map(len, map(self._writer.waiting, self._others_edits))
        return self._shares.has_room and max(lengths, default=0) < FULL_QUEUE

    def due_in(self) -> float:
        """Return the seconds until queued work needs a call of `step`, or infinity if none does."""
        if not self._shares.has_room:
            return math.inf
        has_edits = self._decisions.is_behind or any(map(self._writer.waiting, self._own_edits))
        return 0.0 if has_edits else min(self._results.due_in(), self._shares.due_in())

    def refresh(self, *, notified: bool = True) -> None:
        """Read the project's progress record from Redis again, to see other processes' changes.

        The read is skipped if this worker owns every partition and was not `notified` of a change.
        """
        if notified or not self._writer.is_alone:
            opened = self._service.open(self.state.project.name)
            self._writer.check(opened.checkpoint)
            self.state.calibration = opened.calibration
            self.state.follow(opened.project)

    def step(self, slices: Sequence[Slice]) -> None:
        """Apply these log messages to the project, and commit the result to Redis.

        The messages must be the next in each partition. Any work that other processes have queued
        for these partitions, such as a resync's results, is applied too.
        """
        # A ban holds for all that was sent after it. The commit could check the revision and save
        # this round trip, but then every ban that came during a turn would cost a new claim.
        if slices and self._store.revision() != self.state.project.revision:
            self.refresh()
        if not self._shares.has_room:
            return
        first = min(self.partitions)
        with recording_failure(self._store, "counting", first):
            edit_count = self._count(slices)
            self._shares.add_if_due()
        with recording_failure(self._store, "applying a resync", f"{first}:resync"):
            self._results.step(edit_count)
        self._end_replay()

    def _count(self, slices: Sequence[Slice]) -> int:
        """Apply one micro-batch of log messages to the items. Returns how many edits it applied."""
        writer, commit = self._writer, self._writer.begin()
        entries = writer.read(dict.fromkeys(self._own_edits, FULL_QUEUE))
        if not (slices or entries or self._decisions.is_behind):
            return 0
        if self._service.log.may_date_again:
            self._follow_times(commit, slices)
        edits, rejections = self._decode(slices)
        if self._decisions.is_behind:
            edits = Edits.joined([self._decisions.read(commit, self.state.project), edits])
        own, away = route(edits, writer.homes, writer.checkpoint.partitions)
        from_api = acknowledged(slices)
        arrived = [decode_passed(body) for it in entries for body in it.bodies]
        passed = Edits.of(edit for it in arrived for edit in it.edits)
        kept, refused = bookkeeping.without_surplus(
            Edits.joined([passed, own]),
            from_api.union(*(it.acknowledged for it in arrived)),
            self.state,
            self._updates.crowded_items,
        )
        log_bytes = sum(len(it.value or b"") for read in slices for it in read.messages)
        last = self._apply(kept, log_bytes + sum(len(body) for it in entries for body in it.bodies))

        for home, others in away.items():
            writer.post(commit, f"{EDITS}{home}", Passed([*others], from_api))
        writer.take(commit, entries)
        processed = len(own) - len(own.past_decisions) + count_passed(passed) - len(refused)
        commit.increase(processed=processed, surplus=len(refused))
        bookkeeping.note_rejections(commit, writer.keys, rejections + refused)
        bookkeeping.note_latencies(commit, slices)
        clear_failures(commit, writer.checkpoint, self.partitions)
        positions = {read.partition: read.end for read in slices}
        if last:
            self._commit(last, commit, positions, wait=True)
        else:
            writer.commit(commit, positions=positions)
        return len(kept)

    def _apply(self, edits: Edits, log_bytes: int) -> TurnStep | None:
        """Run the engine on the edits in steps of bounded memory, and commit all but the last.

        The last step is returned, for the caller to commit with the log positions.
        """
        if not self._writer.homes:  # its partitions were added later, and it only passes edits on
            return None
        # The next step may start while Redis writes this one, if it cannot read the same items.
        are_apart = not (edits.withdrawn or self.state.model.kind.compares)
        for step in steps_of(self.state, edits, log_bytes):
            if step.is_last:
                return step
            self._commit(step, self._writer.begin(), {}, wait=not are_apart)
            self.state.trim(self.cache_bytes)
            del step  # so that its memory serves the next
        return None

    def _commit(self, step: TurnStep, commit: Commit, positions: Positions, *, wait: bool) -> None:
        ids = [*chain.from_iterable(change.ids for change in step.update.changes.values())]
        end_hand_outs(commit, self._writer.keys, ids)
        index_answers(commit, self._writer.keys, step.edits, step.update)
        self._updates.commit(step.update, commit, positions, wait=wait)

    def _follow_times(self, commit: Commit, slices: Sequence[Slice]) -> None:
        """Request a replay if the log has redated messages that were already counted.

        The SQLite log does that when the machine's clock turns out to have been fast.
        """
        for messages in (read.messages for read in slices if read.messages):
            if messages[0].timestamp < self._log_time:
                self._store.request_replay(instance=self._writer.checkpoint.instance)
                raise FencedError
            self._log_time = messages[-1].timestamp
            commit.set(log_time=self._log_time)

    def _decode(self, slices: Sequence[Slice]) -> tuple[Edits, list[dict[str, Any]]]:
        project = self.state.project
        edits, rejections = decode_slices(project, slices)
        may_differ = rejections or needs_latest_settings(project, slices)
        # Settings that we have not yet read might accept a rejected record, or respell a label.
        if may_differ:
            latest = self._service.projects.get(project.name, fresh=True)
            if latest.history is not project.history:
                raise FencedError
        return edits, rejections

    def _end_replay(self) -> None:
        """Mark the replay of the log as finished, once it is, so that reads are served again.

        Readers cannot tell by themselves, since a busy project's queues may never be empty.
        """
        if self._replay and self._replay.is_passed(self._store.checkpoint()):
            commit = self._writer.begin()
            commit.clear("replay_ends")
            self._writer.commit(commit)
            self._replay = None
