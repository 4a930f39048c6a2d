"""Opens, resets and deletes a project in Redis, and commits to its project-wide keys.

Each published state carries the project's epoch, a rising number, and its own version. Consumers
compare epochs first, and then versions. Opening starts a new epoch after a reset, and whenever
Redis's run id has changed. A restart or a failover may have lost writes, and states' versions would
then repeat. Each epoch records where the log ended when it began, and reads answer 503 until that
much has been counted.

Opening also starts the project afresh from the log if Redis has it in an older format, has lost
writes, or has fewer partitions than the project's settings now ask for.
"""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, NoReturn

import msgspec

from livetally_stream.control.project import Project
from livetally_stream.errors import FencedError, StorageError
from livetally_stream.log.base import Log, Positions, lag
from livetally_stream.store.checkpoint import Checkpoint, decode_checkpoint
from livetally_stream.store.commit import Commit, nonce
from livetally_stream.store.keys import (
    FORMAT,
    GENERATION_KEYS,
    PartitionKeys,
    ProjectKeys,
    history_keys,
    holding_key,
    keys_to_clear,
    older_partition_keys,
    project_key,
)
from livetally_stream.store.server import lease
from livetally_stream.store.server.connection import Connection
from livetally_stream.store.server.notifications import notice_of

REJECTIONS_KEPT = 1000
RESYNCS_KEPT = 100

_MARKER_MILLISECONDS = 600_000


class ProjectStore:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name, self.keys = connection, name, ProjectKeys.of(name)
        self._redis = connection.redis
        # Two strings, which each hold a token from server/lease.py and outlast a wipe. Workers
        # leave the project to the holder of the maintenance lease: `verify`, `rebuild` or a
        # compaction. The compaction lease lets only one compaction of the project run at a time.
        self._maintenance_lease = project_key(name, "maintenance_lease")
        self._compaction_lease = project_key(name, "compaction_lease")  # held while compacting

    def __reduce__(self) -> tuple[type["ProjectStore"], tuple[Connection, str]]:
        return ProjectStore, (self.connection, self.name)  # for Dask's workers

    def checkpoint(self) -> Checkpoint:
        return decode_checkpoint(self._redis.hgetall(self.keys.checkpoint))

    def revision(self) -> int:
        return int(self._redis.hget(self.keys.checkpoint, "revision") or 0)

    def open(self, project: Project, log: Log, intact_run: str = "") -> Checkpoint:
        """Create or update the project's main Redis hash to match `project`, and return its fields.

        If the project is new or changed, or Redis may have lost writes, a full recomputation
        (resync) is requested too. `intact_run` is the id of an earlier run of the Redis server that
        saved everything before it stopped, so that the restart does not count as a loss.
        """
        checkpoint = self.checkpoint()
        if not self._is_current(checkpoint, project):
            checkpoint = self._bring_up_to_date(project, log, intact_run)
        if (found := checkpoint.format) != FORMAT:
            raise StorageError(
                f"Redis holds project {self.name} in format {found}; upgrade livetally to open it"
            )
        if checkpoint.uid != project.uid:
            raise StorageError(
                f"Redis holds a project {self.name} that came from another log; use another Redis "
                "database, or replace it with `livetally rebuild`"
            )
        if checkpoint.is_ahead_of_log:
            raise self._ahead_of_log()
        return checkpoint

    def commit(self, commit: Commit) -> None:
        """Run a commit on the project-wide keys, and publish a notice of it to other processes."""
        self.notify(commit)
        commit.run(self.connection)

    def notify(self, commit: Commit, writer: str = "") -> None:
        """Make `commit` publish a notice, which wakes every listening process except `writer`."""
        notice = self.connection.channel, notice_of(self.name, writer)
        commit.add("notify", self.keys.checkpoint, notice)

    def mark_ahead_of_log(self) -> NoReturn:
        """Record that Redis has counted more than the log holds, and raise StorageError.

        The project then stays stopped until it is rebuilt. The mark is needed because new messages
        would soon hide that the log had lost some.
        """
        self._redis.hset(self.keys.checkpoint, "is_ahead_of_log", 1)
        raise self._ahead_of_log()

    def request_replay(self, **expected: Any) -> None:
        """Have the project rebuilt from the log when it is next opened.

        Nothing is done unless the fields of its main Redis hash have the `expected` values.
        """
        self._set_if(expected, needs_replay=True)

    def end_epoch(self, epoch: int, past: int) -> None:
        """Have all the project's states published again, under an epoch number above `past`.

        Subscribers prefer the state with the higher epoch. The new one starts at the next `open`.
        Nothing is done if the project's epoch is no longer `epoch`.
        """
        self._set_if({"epoch": epoch}, least_epoch=max(epoch, past) + 1)

    def request_resync(self, ends: Positions) -> None:
        self._set_if({}, resync_request=nonce(), requested_ends=ends)

    def hold_decisions(self, ends: Positions) -> None:
        """Stop items from settling or reopening until a resync has covered the log up to `ends`."""
        self._set_if({}, decision_hold=nonce(), resync_request=nonce(), requested_ends=ends)

    def fence_owners(self, partitions: Iterable[int]) -> None:
        """Invalidate these partitions' fencing tokens, so their workers claim them again.

        On claiming a partition, a worker also reads from the log any changes of its items' states,
        such as settling, that Redis lacks.
        """
        self._set_if({}, owners=dict.fromkeys(partitions, nonce()))

    def note_awaited(self) -> None:
        """Signal that a request is waiting, so that annotators' updates are applied at once."""
        self._set_if({}, awaited=nonce())

    def wipe(self) -> None:
        """Delete the project's main Redis hash, so that the project is counted again from the log.

        The next `open` clears the other keys, and has every state published again.
        """
        self._redis.unlink(self.keys.checkpoint)

    def delete(self, project: Project, partitions: int) -> None:
        """Erase a deleted project from Redis.

        A marker stays for ten minutes, so that a process which has not heard of the deletion cannot
        create the project again.
        """
        identity = [FORMAT, project.uid, project.revision, _MARKER_MILLISECONDS]
        partitions = max(partitions, self.checkpoint().partitions)  # its topic may be gone
        keys = [*keys_to_clear(self.name), *history_keys(self.name).values()]
        if self.connection.run("delete", keys, identity):
            self.clear_partitions(partitions, but_instance="")
            expiring = [project_key(self.name, it) for it in ("upload:*", "attempt:*")]
            self.connection.unlink_matching(*expiring, holding_key(self.name, "*"))

    def clear_partitions(self, count: int, but_instance: str) -> None:
        """Erase stale data from the project's first `count` partitions.

        Data is stale if it is in an older format, or if its `instance` is not `but_instance`, which
        means that it dates from before the project was last rebuilt.
        """
        calls = [(PartitionKeys.of(self.name, at), [but_instance]) for at in range(count)]
        self.connection.run_each("claim", calls)
        older = (key for at in range(count) for key in older_partition_keys(self.name, at))
        self.connection.each([("UNLINK", key) for key in older])

    def hold_resync(self, wait: float = 0.0) -> AbstractContextManager[str | None]:
        return lease.hold(self.connection, self.keys.resync_lease, wait)

    def hold_for_maintenance(self, wait: float) -> AbstractContextManager[str | None]:
        """Hold the maintenance lease, which stops workers from processing the project's records.

        The context gives the lease's token, or None if the lease stayed taken for `wait` seconds.
        """
        return lease.hold(self.connection, self._maintenance_lease, wait)

    def maintainer(self) -> str:
        """Return the token of the process that is verifying, rebuilding or compacting, or "".

        While that process holds the maintenance lease, workers do not process the project's
        records.
        """
        return bytes.decode(self._redis.get(self._maintenance_lease) or b"")

    def hold_compaction(self) -> AbstractContextManager[str | None]:
        return lease.hold(self.connection, self._compaction_lease)

    def compactor(self) -> str:
        """Return the lease token of the process that is rewriting the project's log, or ""."""
        return bytes.decode(self._redis.get(self._compaction_lease) or b"")

    def recent_rejections(self, limit: int) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.rejected, 0, limit - 1)))

    def recent_resyncs(self) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.resyncs, 0, -1)))

    def _set_if(self, expected: Mapping[str, Any], **attributes: Any) -> None:
        """Set fields of the project's main Redis hash, if it still has the `expected` values.

        Nothing is done if the hash has been deleted.
        """
        commit = Commit.to(self.keys.checkpoint, format=FORMAT, **expected)
        commit.set(**attributes)
        with suppress(FencedError):
            self.commit(commit)

    def _is_current(self, checkpoint: Checkpoint, project: Project) -> bool:
        return (
            checkpoint.format == FORMAT
            and checkpoint.revision >= project.revision
            and checkpoint.epoch >= checkpoint.least_epoch
            and not (checkpoint.torn_commits or checkpoint.needs_replay)
            and checkpoint.run == self.connection.run_id(self.keys.checkpoint, checkpoint.run)
        )

    def _bring_up_to_date(self, project: Project, log: Log, intact_run: str) -> Checkpoint:
        """Create or update the project's main Redis hash with lua/open.lua, and return it."""
        connection, ends = self.connection, log.ends(project.topic)
        chosen = 0 if project.has_one_home else project.partitions or 0
        connection.forget_run_ids()
        wanted = {
            "format": str(FORMAT),
            "uid": project.uid,
            "started_at": str(project.started_at),
            "revision": str(project.revision),
            "settings_version": str(len(project.history)),
            "generation": str(project.generation),
            "generation_keys": GENERATION_KEYS,
            "partitions": str(1 if project.has_one_home else max(len(ends), chosen)),
            "chosen_partitions": str(chosen),
            "starts": {at: str(start) for at, start in project.starts.items()},
            "log_ends": msgspec.json.encode(ends).decode() if lag(project.starts, ends) else "",
            "is_relayed": log.has_output_topics,
            "run": connection.run_id(self.keys.checkpoint, self.checkpoint().run),
            "intact_run": intact_run,
            "nonce": nonce(),
            "channel": connection.channel,
            "notice": notice_of(self.name),
        }
        keys = keys_to_clear(self.name)
        outcome, flat = connection.run("open", keys, [msgspec.json.encode(wanted)])
        checkpoint = decode_checkpoint(dict(zip(flat[::2], flat[1::2], strict=True)))
        if outcome == b"created":
            self.clear_partitions(checkpoint.partitions, but_instance=checkpoint.instance)
        return checkpoint

    def _ahead_of_log(self) -> StorageError:
        return StorageError(
            f"Redis has counted more of project {self.name} than the log holds; restore the log if "
            "you can, then run `livetally rebuild`"
        )
