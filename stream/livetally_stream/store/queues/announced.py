"""Tracks which bans, pauses and other actions on annotators have been sent out as events."""

from livetally_stream.store.commit import Commit
from livetally_stream.store.project import ProjectStore

_FIELD = "actions"


def announced_position(store: ProjectStore) -> int:
    return int(store.connection.redis.hget(store.keys.announced, _FIELD) or 0)


def announcing(store: ProjectStore, epoch: int, start: int, end: int) -> Commit:
    """Begin a commit that marks the actions up to the control topic's position `end` as sent.

    The commit fails if the mark is no longer at `start`, or the project is no longer in `epoch`, a
    number that rises when Redis may have lost writes.
    """
    commit = Commit.to(store.keys.checkpoint, epoch=epoch)
    commit.checks.append((store.keys.announced, {_FIELD: start}))
    commit.add("HSET", store.keys.announced, (_FIELD, end))
    return commit
