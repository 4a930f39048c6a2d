"""A project's shared keys in Redis: opening, wiping and committing to them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, NoReturn

import msgspec

from livetally_stream.control.project import Project
from livetally_stream.errors import FencedError, StorageError
from livetally_stream.log.base import Log, Positions, lag
from livetally_stream.store.commit import Commit, nonce, run_commits
from livetally_stream.store.keys import (
    FORMAT,
    PartitionKeys,
    ProjectKeys,
    history_keys,
    keys_to_clear,
    older_partition_keys,
    project_key,
)
from livetally_stream.store.meta import Meta
from livetally_stream.store.server import lease
from livetally_stream.store.server.connection import Connection
from livetally_stream.store.server.notifications import notice_of

REJECTIONS_KEPT = 1000
RESYNCS_KEPT = 100


class ProjectStore:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name, self.keys = connection, name, ProjectKeys.of(name)
        self._redis = connection.redis
        self._maintenance_lease = project_key(name, "maintenance_lease")  # it outlasts a wipe

    def __reduce__(self) -> tuple[type["ProjectStore"], tuple[Connection, str]]:
        return ProjectStore, (self.connection, self.name)  # for Dask's workers

    def meta(self) -> Meta:
        fields = self._redis.hgetall(self.keys.meta)
        return Meta({name.decode(): value for name, value in fields.items()})

    def revision(self) -> int:
        return int(self._redis.hget(self.keys.meta, "revision") or 0)

    def open(self, project: Project, log: Log, intact_run: str = "") -> Meta:
        """Return the project's meta. A new epoch or revision begins with a request for a resync.

        `intact_run` names an earlier run of the server that is known to have lost nothing.
        """
        meta = self.meta()
        if not self._is_current(meta, project):
            meta = self._bring_up_to_date(project, log, intact_run)
        if (found := meta.number("format")) != FORMAT:
            raise StorageError(
                f"Redis holds project {self.name} in format {found}; upgrade livetally to open it"
            )
        if meta.text("uid") != project.uid:
            raise StorageError(
                f"Redis holds a project {self.name} that came from another log; use another Redis "
                "database, or replace it with `livetally rebuild`"
            )
        if meta.number("ahead_of_log"):
            raise self._ahead_of_log()
        return meta

    def commit(self, commit: Commit, writer: str = "") -> None:
        """Run a commit on the shared keys, and notify every listener but its writer."""
        commit.add(
            "notify", self.keys.meta, (self.connection.channel, notice_of(self.name, writer))
        )
        run_commits(self.connection, [commit])

    def mark_ahead_of_log(self) -> NoReturn:
        """Stop the project until a wipe. Once the log has regrown, nothing else would show it."""
        self._redis.hset(self.keys.meta, "ahead_of_log", 1)
        raise self._ahead_of_log()

    def mark_torn(self, expected: Mapping[str, object]) -> None:
        """Have the next `open` start afresh from the log, if `meta` still has these values."""
        commit = Commit(self.keys, expected)
        commit.increase({"begun": 1})
        with suppress(FencedError):
            self.commit(commit)

    def end_epoch(self, epoch: int, past: int) -> None:
        """Have the next `open` replace this epoch with one that is also later than `past`."""
        commit = Commit(self.keys, {"format": FORMAT, "epoch": epoch})
        commit.set({"run": "ended", "past_epoch": past})
        with suppress(FencedError):  # another has just begun
            self.commit(commit)

    def wipe(self) -> None:
        """Forget the project. The next `open` clears the other keys, and starts a new epoch."""
        self._redis.unlink(self.keys.meta)

    def delete(self, project: Project, partitions: int) -> None:
        """Erase the project. A marker stays, or a process that has yet to hear would restart it."""
        identity = [FORMAT, project.uid, project.revision]
        partitions = max(partitions, self.meta().number("partitions"))  # its topic may be gone
        keys = [*keys_to_clear(self.name), *history_keys(self.name).values()]
        if self.connection.run("delete", keys, identity):
            self.clear_partitions(partitions, but_instance="")

    def clear_partitions(self, count: int, but_instance: str) -> None:
        """Erase what other instances of the project, and older formats, left in its partitions."""
        calls = [(PartitionKeys.of(self.name, at), [but_instance]) for at in range(count)]
        self.connection.run_each("claim", calls)
        older = (key for at in range(count) for key in older_partition_keys(self.name, at))
        self.connection.each([("UNLINK", key) for key in older])

    def request_resync(self, ends: Positions) -> None:
        commit = Commit(self.keys, {"format": FORMAT})
        commit.set({"resync_request": msgspec.json.encode([ends, nonce()])})
        with suppress(FencedError):  # it has just been wiped, which brings a resync anyway
            self.commit(commit)

    def hold_resync(self, wait: float = 0.0) -> AbstractContextManager[str | None]:
        return lease.hold(self.connection, self.keys.resync_lease, wait)

    def hold_for_maintenance(self, wait: float) -> AbstractContextManager[str | None]:
        """Take the lease under which workers leave the project's partitions to its holder."""
        return lease.hold(self.connection, self._maintenance_lease, wait)

    def maintainer(self) -> str:
        """Return the token of the maintenance lease, or "" if no one holds it."""
        return bytes.decode(self._redis.get(self._maintenance_lease) or b"")

    def recent_rejections(self, limit: int) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.rejected, 0, limit - 1)))

    def recent_resyncs(self) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.resyncs, 0, -1)))

    def _is_current(self, meta: Meta, project: Project) -> bool:
        return (
            meta.number("format") == FORMAT
            and meta.revision >= project.revision
            and meta.number("begun") == meta.number("commits")
            and meta.text("run") == self.connection.run_id(self.keys.meta, meta.text("run"))
        )

    def _bring_up_to_date(self, project: Project, log: Log, intact_run: str) -> Meta:
        """Create or update `meta`, and return it."""
        connection, ends = self.connection, log.ends(project.topic)
        chosen = 0 if project.has_one_home else project.partitions or 0
        homes = 1 if project.has_one_home else max(len(ends), chosen)
        connection.forget_run_ids()
        run = connection.run_id(self.keys.meta, self.meta().text("run"))
        arguments = [
            *(FORMAT, project.uid, project.born, project.revision, project.generation),
            *(homes, chosen, int(log.has_output_topics)),
            *(run, intact_run, nonce()),
            *(connection.channel, notice_of(self.name)),
            msgspec.json.encode(ends) if lag(project.starts, ends) else "",
            len(project.history),
            *(part for at, start in project.starts.items() for part in (f"at:{at}", start)),
        ]
        outcome, flat = connection.run("open", keys_to_clear(self.name), arguments)
        meta = Meta(dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)))
        if outcome == b"created":
            self.clear_partitions(meta.partitions, but_instance=meta.instance)
        return meta

    def _ahead_of_log(self) -> StorageError:
        return StorageError(
            f"Redis has counted more of project {self.name} than the log holds; restore the log if "
            "you can, then run `livetally rebuild`"
        )
