"""Makes a commit atomic across the slots of a Redis Cluster, where a script can write only one.

1. Prepare: store the whole commit beside the shared keys. This step is fenced, and decides.
2. Write each home.
3. Write the shared keys, and delete the stored commit.

Steps 2 and 3 take effect only once, whoever runs them and however often. So after a crash, the next
owner simply runs them again from the stored commit.
"""

import msgspec

from livetally_stream.errors import FencedError
from livetally_stream.store.commit import Commit, packed, try_commits
from livetally_stream.store.integrity import home_checkpoints
from livetally_stream.store.project import ProjectStore


class Prepared(msgspec.Struct, array_like=True):
    """A commit in its parts, one for each slot."""

    id: str
    partitions: list[int]  # all that its owner holds; whoever claims one must finish the commit
    homes: dict[int, Commit]
    shared: Commit


def commit_in_two_phases(store: ProjectStore, fence: Commit, prepared: Prepared) -> None:
    """Run all three steps. `fence` checks that the caller is still the owner."""
    fence.set(prepared=dict.fromkeys(prepared.partitions, prepared.id))
    fence.add("HSET", store.keys.prepared, (prepared.id, packed(prepared)))
    fence.run(store.connection)
    _finish(store, prepared)


def finish_prepared(store: ProjectStore, id: str) -> None:
    """Finish the commit that an earlier owner prepared, unless someone has just done so."""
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
