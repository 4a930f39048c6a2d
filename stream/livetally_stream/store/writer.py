"""An owner's fenced writes: to its partitions first, and then to the project's shared keys."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import compress
from typing import NamedTuple

import msgspec

from livetally.engine.live.state import Change
from livetally.engine.store.items import ABSENT, Item, headers_of
from livetally_stream.errors import FencedError
from livetally_stream.log.base import Positions
from livetally_stream.store.commit import Commit, interleaved, nonce, packed, run_commits
from livetally_stream.store.items.rankings import scores_of
from livetally_stream.store.items.references import add_references
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.meta import Meta
from livetally_stream.store.project import ProjectStore
from livetally_stream.store.queues import inbox

_MANY_ITEMS = 2000


class Journal(msgspec.Struct, array_like=True):
    """A partition's latest change, from which a new owner can work out the shared keys' part."""

    ids: list[str]
    previous: Sequence[Item]
    announced: list[str]


class Mail(NamedTuple):
    """Entries read from the front of one of the inbox's queues."""

    queue: str
    numbers: range
    bodies: list[bytes]


class ProjectWriter:
    """Owns some of a project's partitions from when it is made until another claims one of them.

    After any error it must be dropped, since it no longer knows what Redis holds.
    """

    def __init__(
        self, store: ProjectStore, meta: Meta, partitions: Collection[int], worker: str
    ) -> None:
        self._store, self._connection, self._worker = store, store.connection, worker
        self._token, self._partitions = nonce(), sorted(partitions)
        self.homes = {
            at: PartitionKeys.of(store.name, at) for at in self._partitions if at < meta.partitions
        }
        self.keys, self.meta = store.keys, meta
        self._fence = {name: meta.text(name) for name in ("epoch", "declarations")}
        self._taken: dict[str, int] = {}  # by queue, since `meta` was read
        self._commits: dict[int, int] = {}  # by home
        self.commit_shared(self.begin(), {})
        self.check(store.meta())
        self.positions = {at: self.meta.positions.get(at, 0) for at in self._partitions}
        self._fence |= {f"at:{at}": self.meta.text(f"at:{at}") for at in self._partitions}
        self.unfinished = self._claim_homes()

    def check(self, meta: Meta) -> None:
        """Take a newer reading of `meta`. Raises FencedError if it shows that we are fenced out."""
        if any(meta.text(name) != value for name, value in self._fence.items()):
            raise FencedError
        self.meta, self._taken = meta, {}

    def is_empty(self, home: int) -> bool:
        return not self._commits[home]

    @contextmanager
    def committing_homes(self, changes: Mapping[int, Change]) -> Iterator[None]:
        """Write the changes by the end of the block.

        Small ones share a round trip. Large ones go from threads, so that Redis works on one while
        the next is packed and the block runs.
        """

        def commit(partitions: Iterable[int]) -> None:
            run_commits(self._connection, [self._home_commit(at, changes[at]) for at in partitions])

        if sum(len(change.ids) for change in changes.values()) < _MANY_ITEMS:
            commit(changes)
            yield
        else:
            with ThreadPoolExecutor(2, "commit") as threads:
                committed = threads.map(commit, zip(changes))
                yield
                list(committed)
        for partition in changes:
            self._commits[partition] += 1

    def begin(self) -> Commit:
        """Start a commit to the shared keys."""
        return Commit(self.keys, self._fence)

    def commit_shared(self, commit: Commit, positions: Positions) -> None:
        """Run that commit. It moves these log positions, and covers every home's last commit."""
        # A new value each time makes a repeat, or a Redis that was rolled back, fail the fence.
        mark = nonce()
        fence = {f"owner:{partition}": mark for partition in self._partitions}
        fence |= {f"at:{partition}": str(end) for partition, end in positions.items()}
        commit.set(fence | {f"covered:{at}": count for at, count in self._commits.items()})
        self._store.commit(commit, self._worker)
        self._fence |= fence
        if positions:
            self.positions |= positions

    def waiting(self, queue: str) -> range:
        """Return the numbers of the queue's entries that we know of and have not taken."""
        return inbox.waiting(self.meta, queue)[self._taken.get(queue, 0) :]

    def own_queues(self, of_each_home: str, of_annotators: str) -> list[str]:
        """List our queues of two sorts. The annotators' belongs to the owner of partition 0."""
        return [f"{of_each_home}{home}" for home in self.homes] + [of_annotators] * (
            0 in self.homes
        )

    def read(self, most: Mapping[str, int]) -> list[Mail]:
        """Read up to so many entries from the front of each queue."""
        wanted = {queue: it for queue, count in most.items() if (it := self.waiting(queue)[:count])}
        key = self.keys.inbox
        found = self._connection.each([("HMGET", key, *_fields(*it)) for it in wanted.items()])
        if not all(map(all, found)):
            raise FencedError  # another owner has taken them
        return [Mail(*it, bodies) for it, bodies in zip(wanted.items(), found, strict=True)]

    def take(self, commit: Commit, mail: Collection[Mail]) -> None:
        """Remove entries from their queues, as part of the commit that has their effects."""
        for queue, numbers, _ in mail:
            commit.add("HDEL", self.keys.inbox, _fields(queue, numbers))
            commit.set({f"taken:{queue}": numbers[-1]})
            self._taken[queue] = self._taken.get(queue, 0) + len(numbers)

    def post(self, commit: Commit, queue: str, content: object) -> None:
        commit.add("post", self.keys.inbox, (queue, packed(content)))

    def _claim_homes(self) -> dict[int, Journal]:
        """Fence out the homes' last owners. Returns the commits that they left half done."""
        calls = [(keys, [self.meta.instance, self._token]) for keys in self.homes.values()]
        unfinished = {}
        for at, found in zip(self.homes, self._connection.run_each("claim", calls), strict=True):
            begun, self._commits[at] = (int(count or 0) for count in found[:2])
            ahead = self._commits[at] - self.meta.number(f"covered:{at}")
            if begun != self._commits[at] or ahead not in (0, 1):  # a shard has lost writes
                self._store.mark_torn(self._fence)
                raise FencedError
            if ahead:
                unfinished[at] = msgspec.msgpack.decode(found[2], type=Journal)
        return unfinished

    def _home_commit(self, partition: int, change: Change) -> Commit:
        keys, ids, headers = self.homes[partition], change.ids, change.headers
        commit = Commit(keys, {"owner": self._token, "commits": self._commits[partition] or ""})
        commit.add("HSET", keys.items, interleaved(ids, change.records))
        exists = headers["band"] != ABSENT
        were = headers_of(change.previous)
        existed, is_stored = were["band"] != ABSENT, were["version"] > 0
        commit.move(keys.absent_ids, keys.item_ids, ids, exists & ~existed, is_stored)
        commit.move(keys.item_ids, keys.absent_ids, ids, ~exists & (existed | ~is_stored), existed)
        scores = scores_of(headers)[exists].tolist()
        commit.add(
            "ZADD", keys.by_confidence, interleaved(scores, [*compress(ids, exists.tolist())])
        )
        commit.add("ZREM", keys.by_confidence, [*compress(ids, (~exists).tolist())])
        ranks = {name: -float(it) if it else None for name, it in change.priorities.items()}
        commit.score_or_remove(keys.by_priority, ranks)
        add_references(commit, keys, change.references)
        commit.set({"journal": packed(Journal(ids, change.previous, change.announced))})
        return commit


def _fields(queue: str, numbers: range) -> list[str]:
    return [f"{queue}:{number}" for number in numbers]
