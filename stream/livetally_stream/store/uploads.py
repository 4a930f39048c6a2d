"""The progress of uploads, kept briefly so that any replica can report it."""

from typing import Any

import msgspec

from livetally_stream.store.keys import project_key
from livetally_stream.store.server.connection import Connection

_KEPT_SECONDS = 900  # longer than an upload waits for the workers


def set_progress(connection: Connection, project: str, upload: str, progress: object) -> None:
    connection.redis.set(_key(project, upload), msgspec.json.encode(progress), ex=_KEPT_SECONDS)


def progress_of(connection: Connection, project: str, upload: str) -> Any:
    return msgspec.json.decode(connection.redis.get(_key(project, upload)) or b"null")


def forget_uploads(connection: Connection, project: str) -> None:
    """Remove the progress of every upload, which may quote its records."""
    connection.unlink_matching(_key(project, "*"))


def _key(project: str, upload: str) -> str:
    return project_key(project, f"upload:{upload}")
