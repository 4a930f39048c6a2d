"""Keeps each upload's progress in Redis, so that any API replica can report it.

`livetally:{<project>}:upload:<id>` is a string of JSON that expires after 15 minutes.
`livetally:{<project>}:upload:/unfinished` is a hash from each unfinished upload's id to its
`Unfinished`, as JSON. That hash expires a week after its last write.
"""

import time
from typing import Any

import msgspec

from livetally_stream.control.project import Project
from livetally_stream.store.keys import project_key
from livetally_stream.store.server.connection import Connection

_KEPT_SECONDS = 900  # longer than an upload waits for the workers
_LISTED_SECONDS = 7 * 86_400


class Unfinished(msgspec.Struct):
    """An upload that has given its project some of its file's records, but not all."""

    upload: str
    name: str
    accepted: int
    total: int | None
    stopped: bool
    time: float
    born: int  # the project's, since a deleted project's name may be used again


def set_progress(connection: Connection, project: str, upload: str, progress: object) -> None:
    connection.redis.set(_key(project, upload), msgspec.json.encode(progress), ex=_KEPT_SECONDS)


def progress_of(connection: Connection, project: str, upload: str) -> Any:
    return msgspec.json.decode(connection.redis.get(_key(project, upload)) or b"null")


def set_unfinished(connection: Connection, project: str, state: Unfinished) -> None:
    connection.redis.hset(_list_key(project), state.upload, msgspec.json.encode(state))
    connection.redis.pexpire(_list_key(project), 1000 * _LISTED_SECONDS)


def drop_unfinished(connection: Connection, project: str, upload: str, name: str = "") -> None:
    """Stop listing an upload as unfinished, along with earlier attempts at the file `name`."""
    attempts = [it.upload for it in _listed(connection, project) if name and it.name == name]
    connection.redis.hdel(_list_key(project), upload, *attempts)


def unfinished_uploads(connection: Connection, project: Project) -> list[dict[str, Any]]:
    """List the project's unfinished uploads, oldest first.

    An upload with no progress for 15 minutes is marked as stopped, since its process must have
    died.
    """
    now = time.time()
    return [
        msgspec.structs.asdict(it) | {"stopped": it.stopped or now - it.time > _KEPT_SECONDS}
        for it in sorted(_listed(connection, project.name), key=lambda it: it.time)
        if it.born == project.born and now - it.time < _LISTED_SECONDS
    ]


def forget_uploads(connection: Connection, project: str) -> None:
    """Remove the progress of every upload, which may quote its records."""
    connection.unlink_matching(_key(project, "*"))


def _listed(connection: Connection, project: str) -> list[Unfinished]:
    found = connection.redis.hgetall(_list_key(project)).values()
    return [msgspec.json.decode(it, type=Unfinished) for it in found]


def _list_key(project: str) -> str:
    return _key(project, "/unfinished")  # no id in a URL's path has a slash


def _key(project: str, upload: str) -> str:
    return project_key(project, f"upload:{upload}")
