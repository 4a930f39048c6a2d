"""Makes a commit atomic across the slots of a Redis Cluster, where a script can write only one.

1. Prepare: store the whole commit beside the project-wide keys. Only this step checks that the
   worker still owns its partitions, and once it succeeds the commit is certain.
2. Write each partition's items.
3. Write the project-wide keys, and delete the stored commit.

Steps 2 and 3 take effect only once, whoever runs them and however often. So after a crash, the next
worker simply runs them again from the stored commit.

Committing each partition separately, with its own outbox, would also work. But each partition would
then need its own update of the statistics, so a request of ten records would take about six passes
instead of one.
"""

import msgspec

from livetally_stream.errors import FencedError
from livetally_stream.store.commit import Commit, packed, try_commits
from livetally_stream.store.integrity import home_checkpoints
from livetally_stream.store.project import ProjectStore


class Prepared(msgspec.Struct, array_like=True):
    """A commit that spans Cluster slots: a part for each partition, and a project-wide part."""

    id: str
    partitions: list[int]  # all that its owner holds; whoever claims one must finish the commit
    homes: dict[int, Commit]
    shared: Commit


def commit_in_two_phases(store: ProjectStore, fence: Commit, prepared: Prepared) -> None:
    """Store `prepared` in Redis, then write its partitions, and then its project-wide keys.

    `fence` checks that the caller still owns the partitions. If not, FencedError is raised.
    """
    fence.set(prepared=dict.fromkeys(prepared.partitions, prepared.id))
    fence.add("HSET", store.keys.prepared, (prepared.id, packed(prepared)))
    fence.run(store.connection)
    _finish(store, prepared)


def finish_prepared(store: ProjectStore, id: str) -> None:
    """Finish a two-phase commit that a previous worker stored, unless it is already finished."""
    if stored := store.connection.redis.hget(store.keys.prepared, id):
        _finish(store, msgspec.msgpack.decode(stored, type=Prepared))


def _finish(store: ProjectStore, prepared: Prepared) -> None:
    is_unfinished = {"prepared": dict.fromkeys(prepared.partitions, prepared.id)}
    if not try_commits(store.connection, prepared.homes.values()):
        # A home refuses if it already has this commit, which is fine, or if it has lost writes.
        found = home_checkpoints(store, prepared.homes)
        if any(home.last_commit != prepared.id or home.torn_commits for home in found):
            store.request_replay(**is_unfinished)
            raise FencedError
    last = Commit.to(store.keys.checkpoint, **is_unfinished)
    last.include(prepared.shared)
    last.clear("prepared", prepared.partitions)
    last.add("HDEL", store.keys.prepared, [prepared.id])
    last.run(store.connection)
