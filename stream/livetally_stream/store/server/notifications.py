"""Uses Redis pub/sub to tell processes which projects have changed, so they rarely poll."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing

from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection, translated

_STOP_SECONDS = 0.1  # how soon a listener notices that it should stop


def notice_of(project: str, writer: str = "") -> str:
    return f"{project} {writer}"


def listen_for_commits(
    connection: Connection,
    stop: threading.Event,
    on_commit: Callable[[str], object],
    but_from: str | None = None,
) -> None:
    """Call `on_commit` with the project's name for each commit to Redis, until `stop` is set.

    Commits by the writer `but_from` are skipped. Notices can be lost, as in an outage.
    """
    with translated(), closing(connection.redis.pubsub()) as subscription:
        subscription.subscribe(connection.channel)
        while not stop.is_set():
            if message := subscription.get_message(True, _STOP_SECONDS):
                project, _, writer = message["data"].decode(errors="replace").partition(" ")
                if writer != but_from:
                    on_commit(project)


def fingerprints(connection: Connection, projects: Sequence[str]) -> list[object]:
    """Return, for each project, a value that changes with any commit, reset or Redis restart."""
    if not connection.is_cluster:
        connection.ping()  # or a role that only reads would stay with a deposed primary
    connection.forget_run_ids()  # a proxy may keep our connections open through a failover
    keys = [ProjectKeys.of(project).checkpoint for project in projects]
    found = connection.each([("HMGET", key, "epoch", "revision", "commits", "run") for key in keys])
    return [
        (fields, connection.run_id(key, bytes.decode(fields[-1] or b"")))
        for key, fields in zip(keys, found, strict=True)
    ]
