"""Commits a worker's changes to Redis, fenced so that each partition has only one writer.

A worker claims its partitions by writing a random token to the project's main hash (its
checkpoint). Each commit first checks that token, the epoch (which rises when Redis may have lost
writes) and the settings version, and these checks are the fence. A partition is written only if it
has had the expected number of commits. Each commit also changes the token. So a deposed worker, a
repeated command and a Redis that was rolled back all fail the fence.

One commit holds the items, their events, the change to the statistics, the counts and the log
positions. On a single Redis server that is one script, so a crash leaves nothing to recover. On a
Cluster, see two_phase.py.
"""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from livetally.engine.live.state import PartitionChange
from livetally_stream.errors import FencedError
from livetally_stream.log.base import Positions
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.integrity import home_checkpoints
from livetally_stream.store.items.writer import write_items
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.project import ProjectStore
from livetally_stream.store.queues import inbox
from livetally_stream.store.two_phase import Prepared, commit_in_two_phases, finish_prepared

_SENDERS = ThreadPoolExecutor(8, "commit")


class QueueEntries(NamedTuple):
    """Entries read from the front of one of the Redis queues that pass work to a worker."""

    queue: str
    numbers: range
    bodies: list[bytes]


class ProjectWriter:
    """Claims some of a project's partitions, and commits to them until another worker claims one.

    Discard the writer after any error, since it then no longer knows what Redis holds.
    """

    def __init__(
        self, store: ProjectStore, checkpoint: Checkpoint, partitions: Collection[int], worker: str
    ) -> None:
        """Claim the partitions, and finish any commit that their last worker left half done."""
        self._store, self._connection, self._worker = store, store.connection, worker
        self._partitions, self.keys = sorted(partitions), store.keys
        self.homes = {
            at: PartitionKeys.of(store.name, at)
            for at in self._partitions
            if at < checkpoint.partitions
        }
        self.is_alone = len(self.homes) == checkpoint.partitions
        self.checkpoint, self._owners = checkpoint, dict[int, str]()
        self._sending: Future[None] | None = None
        self.commit(self.begin())
        self.reload()
        if unfinished := {*filter(None, map(self.checkpoint.prepared.get, self._partitions))}:
            for id in unfinished:
                finish_prepared(store, id)
            self.reload()
        self._claim_homes()

    @property
    def positions(self) -> Positions:
        return {at: self.checkpoint.positions.get(at, 0) for at in self._partitions}

    def check(self, checkpoint: Checkpoint) -> None:
        """Adopt the project's newly read progress record, or raise FencedError if it fences us out.

        This writer may no longer write if another worker has claimed one of its partitions, the
        settings have changed, or Redis may have lost writes.
        """
        ours = self.checkpoint
        if (checkpoint.epoch, checkpoint.settings_version) != (ours.epoch, ours.settings_version):
            raise FencedError
        if not self._owners.items() <= checkpoint.owners.items():
            raise FencedError
        self.checkpoint = checkpoint

    def reload(self) -> None:
        self._wait()
        self.check(self._store.checkpoint())

    def is_empty(self, home: int) -> bool:
        return not self.checkpoint.home_commits.get(home)

    def begin(self) -> Commit:
        """Return an empty commit for the project-wide keys, to be filled and passed to `commit`."""
        return Commit(self.keys.checkpoint)

    def commit(
        self,
        shared: Commit,
        changes: Mapping[int, PartitionChange] | None = None,
        positions: Positions | None = None,
        *,
        notify: bool = True,
        wait: bool = True,
        write_ahead: Callable[[], object] | None = None,
    ) -> None:
        """Atomically write the project-wide commands, the changed items and the log positions.

        With `wait=False`, this returns at once, and the next commit raises any failure.
        `write_ahead` runs just before the commit is sent, and can stop the commit by raising.

        On a Cluster, a commit with items may be finished after the settings have changed. So the
        commands in `shared` must not write data that a change of settings clears, such as
        annotators' statistics, or outdated values could come back.
        """
        checkpoint, id = self.checkpoint, nonce()
        fence = Commit.to(
            self.keys.checkpoint,
            epoch=checkpoint.epoch,
            settings_version=checkpoint.settings_version,
            owners=self._owners,
        )
        # A new token each time makes a repeat, or a Redis that was rolled back, fail the fence.
        self._owners = dict.fromkeys(self._partitions, id)
        fence.set(owners=self._owners)
        homes = {at: self._home_commit(at, change, id) for at, change in (changes or {}).items()}
        counts = {at: checkpoint.home_commits.get(at, 0) + 1 for at in homes}
        shared.set(home_commits=counts, positions=dict(positions or {}))
        if notify:
            self._store.notify(shared, self._worker)
        if homes and not self._connection.can_span_slots:
            prepared = Prepared(id, self._partitions, homes, shared)
            send = partial(commit_in_two_phases, self._store, fence, prepared)
        else:
            for part in (*homes.values(), shared):
                fence.include(part)
            send = partial(fence.run, self._connection)

        def run() -> None:
            if write_ahead:
                write_ahead()
            send()

        self._wait()
        if wait:
            run()
        else:
            self._sending = _SENDERS.submit(run)
        checkpoint.home_commits |= counts
        checkpoint.positions |= positions or {}

    def waiting(self, queue: str) -> range:
        """Return the numbers of the entries that this writer knows are waiting in a queue."""
        return inbox.waiting(self.checkpoint, queue)

    def read(self, most: Mapping[str, int]) -> list[QueueEntries]:
        """Read entries from the front of the project's work queues in Redis.

        `most` gives a count for each queue.
        """
        wanted = {queue: it for queue, count in most.items() if (it := self.waiting(queue)[:count])}
        if not wanted:
            return []
        self._wait()
        key = self.keys.inbox
        found = self._connection.each([("HMGET", key, *_fields(*it)) for it in wanted.items()])
        if not all(map(all, found)):
            raise FencedError  # another owner has taken them
        return [QueueEntries(*it, own) for it, own in zip(wanted.items(), found, strict=True)]

    def take(self, commit: Commit, entries: Collection[QueueEntries]) -> None:
        """Add commands to `commit` that remove these entries from the project's work queues.

        Use the commit that applies the entries, so that each is applied exactly once.
        """
        for queue, numbers, _ in entries:
            commit.add("HDEL", self.keys.inbox, _fields(queue, numbers))
            commit.set(taken={queue: numbers[-1]})
            self.checkpoint.taken[queue] = numbers[-1]

    def post(self, commit: Commit, queue: str, content: Any) -> None:
        """Add a command to `commit` that appends `content` to one of the project's work queues.

        Other workers may post too, so `waiting` may count too few until the next `reload`.
        """
        inbox.post(commit, self.keys, queue, packed(content))
        self.checkpoint.posted[queue] = self.checkpoint.posted.get(queue, 0) + 1

    def _wait(self) -> None:
        """Wait for any commit that is still being sent."""
        if sending := self._sending:
            self._sending = None
            sending.result()

    def _claim_homes(self) -> None:
        """Mark our partitions in Redis as in use, and check that none has lost or gained a commit.

        If one has, request a replay of the log and raise FencedError.
        """
        checkpoint = self.checkpoint
        calls = [(keys, [checkpoint.instance, "mark"]) for keys in self.homes.values()]
        self._connection.run_each("claim", calls)
        for at, home in zip(self.homes, home_checkpoints(self._store, self.homes), strict=True):
            if home.torn_commits or home.commits != checkpoint.home_commits.get(at, 0):
                self._store.request_replay(owners=self._owners)
                raise FencedError

    def _home_commit(self, home: int, change: PartitionChange, id: str) -> Commit:
        keys, commits = self.homes[home], self.checkpoint.home_commits.get(home, 0)
        commit = Commit.to(keys.checkpoint, instance=self.checkpoint.instance, commits=commits)
        commit.set(last_commit=id)
        write_items(commit, keys, change)
        return commit


def _fields(queue: str, numbers: range) -> list[str]:
    return [f"{queue}:{number}" for number in numbers]
