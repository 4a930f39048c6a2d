"""Detects that a Redis shard has lost some of a project's writes.

The project's main hash (its checkpoint) counts each partition's commits. A partition that has
fewer, or that dates from before the project was last rebuilt, has lost writes. Readers check this
after every read, so a read either saw everything or fails. Workers notice when they commit.

Any loss has the whole project replayed from the log. Replaying one partition would not do: the
statistics hold the lost items' contributions, and those items' answers may lie in any partition of
the log.
"""

from collections.abc import Iterable

from livetally_stream.errors import FencedError
from livetally_stream.store.checkpoint import Checkpoint, HomeCheckpoint, decode_home_checkpoint
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.project import ProjectStore


def home_checkpoints(store: ProjectStore, homes: Iterable[int]) -> list[HomeCheckpoint]:
    keys = (PartitionKeys.of(store.name, at).checkpoint for at in homes)
    reads = [("HMGET", key, *HomeCheckpoint.__struct_fields__) for key in keys]
    return [*map(decode_home_checkpoint, store.connection.each(reads))]


def check_intact(store: ProjectStore, earlier: Checkpoint) -> None:
    """Raise FencedError if Redis has lost any of the project's writes since `earlier` was read.

    If this returns, everything read since `earlier`, a snapshot of the project's counters, was
    complete. If a partition has lost writes, this also requests a replay of the log.
    """
    changed = FencedError(f"project {store.name} is about to be replayed from the log; try again")
    # The shared checkpoint is read first, so the homes must already have every commit it counts.
    now = store.checkpoint()
    if now.instance != earlier.instance or now.commits < earlier.commits:
        raise changed
    has_leftovers = False
    for at, home in enumerate(home_checkpoints(store, range(now.partitions))):
        is_ours = home.instance == now.instance
        commits = home.commits if is_ours else 0
        if commits < now.home_commits.get(at, 0) or (is_ours and home.torn_commits):
            store.request_replay(instance=now.instance)
            raise changed
        has_leftovers |= home.commits > 0 and not is_ours
    if has_leftovers:  # from before a wipe, in a home that has had no commit since
        store.clear_partitions(now.partitions, but_instance=now.instance)
        raise changed
