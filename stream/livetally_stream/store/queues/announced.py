"""How far the control topic's actions on a project's annotators have been announced."""

from livetally_stream.store.commit import Commit
from livetally_stream.store.project import ProjectStore

_FIELD = "actions"


def announced_position(store: ProjectStore) -> int:
    return int(store.connection.redis.hget(store.keys.announced, _FIELD) or 0)


def announcing(store: ProjectStore, epoch: int, start: int, end: int) -> Commit:
    """Begin a commit that moves the position, and fails if another process has moved it."""
    commit = Commit.to(store.keys.checkpoint, epoch=epoch)
    commit.checks.append((store.keys.announced, {_FIELD: start}))
    commit.add("HSET", store.keys.announced, (_FIELD, end))
    return commit
