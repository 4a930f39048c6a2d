"""A project's checkpoint: the Redis hash of its log positions, counters and fencing tokens.

The hash is `livetally:{<project>}:meta`. A deleted project leaves only its format, uid and revision
there, for ten minutes, so that a process which has not heard of the deletion cannot revive the
project.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from livetally.decisions.calibration import Calibration
from livetally_stream.log.base import Positions
from livetally_stream.store.keys import FORMAT

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds


class Checkpoint(msgspec.Struct, kw_only=True):
    """A project's log positions, counters and fencing tokens, as read from Redis at one moment.

    A field missing from Redis reads as its default. A dictionary has a hash field for each of its
    entries, such as `positions:3`, so that several workers can each write their own.
    """

    # Which data this is.
    format: int = 0
    uid: str = ""  # of the project in the log that the data came from
    instance: str = ""  # random, and replaced by a wipe; the homes' checkpoints repeat it
    partitions: int = 0  # how many are homes to items; the log may have gained more since
    run: str = ""  # names the Redis server's run, so that a restart is noticed
    epoch: int = 0  # rises when Redis may have lost writes
    least_epoch: int = 0  # asks for a new epoch, if it is above the present one

    # Which settings apply.
    revision: int = 0  # the control topic's position of the project's last change, such as a ban
    settings_version: int = 0  # rises when the settings change
    generation: int = 0  # rises when the method or the classes change

    # Whether the data can be trusted.
    # Each commit raises this at its start and lowers it at its end. So it is above 0 only if Redis
    # has restored half a commit from its append-only file, and the project is then rebuilt.
    torn_commits: int = 0
    needs_replay: bool = False  # writes were lost, so the project must start again from the log
    is_ahead_of_log: bool = False  # the log has lost messages that Redis has counted
    replay_ends: Positions | None = None  # where the log ended when the epoch began, until counted
    failures: dict[str, str] = {}  # lasting errors, keyed "3" (a partition), "3:resync" or "resync"

    # How far each partition has got, and who may write it.
    positions: dict[int, int] = {}
    owners: dict[int, str] = {}  # fencing tokens, which change with each of the owner's commits
    home_commits: dict[int, int] = {}  # how many commits each home must have had
    prepared: dict[int, str] = {}  # the id of a commit across slots that is not yet finished
    commits: int = 0
    log_time: int = 0  # of the last counted message, if the log can move its times back

    # Decisions.
    decided: dict[int, int] = {}  # by partition: the next offset to store from the decisions topic
    decision_hold: str = ""  # random; while it is set, estimates may be behind their decisions

    # The inbox and the outbox.
    posted: dict[str, int] = {}  # how many entries each of the inbox's queues has been given
    taken: dict[str, int] = {}  # and how many its owner has applied
    awaited: str = ""  # changes when a request is waiting for the inbox to empty
    outbox_head: str = ""  # the id of the outbox's last entry
    relayed: str = ""  # the id of the last entry that is on the output topics

    # What has been counted.
    annotations: int = 0  # in force
    annotators: int = 0  # with an answer in force
    processed: int = 0  # records that were accepted
    rejected: int = 0
    surplus: int = 0  # of the rejected records, those that a full item had no room for
    crowded: dict[str, bool] = {}  # the items that are nearly full
    largest_item: int = 0  # no item's record has ever had more bytes
    latencies: dict[int, int] = {}  # how many messages waited up to each of LATENCY_BOUNDS, or more
    latency_ms: int = 0  # the sum of those waits

    # Resyncs.
    changes: int = 0  # rises with any change to an item or to the settings
    synced_changes: int = 0  # what `changes` was when the last finished resync began
    running_resync: str = ""  # the fencing token of the resync in progress
    resync_request: str = ""  # random for each request
    requested_ends: Positions | None = None  # the request waits until the log is counted this far
    served_request: str = ""
    resyncs: int = 0
    last_resync: dict[str, Any] | None = None  # its summary
    resync_cost: float = 0.0  # in seconds
    calibration: Calibration = msgspec.field(default_factory=Calibration)

    @property
    def counts(self) -> dict[str, int]:
        names = ("annotations", "annotators", "rejected", "processed")
        return {name: getattr(self, name) for name in names}

    @property
    def failure(self) -> str | None:
        """One of the project's recorded errors, or None.

        An error in a worker is preferred to one in the batch recomputation (resync).
        """
        return self.failures[min(self.failures)] if self.failures else None

    @property
    def unrelayed_bytes(self) -> int:
        return bytes_up_to(self.outbox_head) - bytes_up_to(self.relayed or self.outbox_head)

    @property
    def is_synced(self) -> bool:
        """Whether no answer or setting has changed since the last resync began."""
        return self.changes == self.synced_changes

    @property
    def has_resync_request(self) -> bool:
        return self.resync_request not in ("", self.served_request)


class HomeCheckpoint(msgspec.Struct):
    """The small Redis hash that each partition keeps beside its items, to reveal lost writes.

    It has the project's `instance` (a random id that changes when it is rebuilt), the number of
    commits that the partition has had, and the id of the last commit.
    """

    instance: str = ""
    commits: int = 0
    last_commit: str = ""  # its id
    torn_commits: int = 0


_AS_JSON = {"replay_ends", "requested_ends", "last_resync", "calibration"}
_NAMES = {*Checkpoint.__struct_fields__, *HomeCheckpoint.__struct_fields__}


def decode_checkpoint(fields: Mapping[bytes, bytes]) -> Checkpoint:
    """Decode the Redis hash of a project's log positions, counters and fencing tokens.

    If the hash is in another storage format, only `format` and `partitions` are read.
    """
    if (format := int(fields.get(b"format", 0))) != FORMAT:
        return Checkpoint(format=format, partitions=int(fields.get(b"partitions", 0)))
    values: dict[str, Any] = {}
    for field, value in fields.items():
        name, is_entry, key = field.decode().partition(":")
        if is_entry:
            values.setdefault(name, {})[key] = value.decode()
        else:
            values[name] = msgspec.json.decode(value) if name in _AS_JSON else value.decode()
    return msgspec.convert(values, Checkpoint, strict=False)


def decode_home_checkpoint(values: list[bytes | None]) -> HomeCheckpoint:
    """Decode a partition's record of its commits from the values of its Redis hash.

    The values must be in the order of `HomeCheckpoint`'s fields.
    """
    instance, commits, last_commit, torn = (bytes.decode(it or b"") for it in values)
    return HomeCheckpoint(instance, int(commits or 0), last_commit, int(torn or 0))


def hash_fields(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Encode these attributes of a `Checkpoint` as (field, value) pairs for its Redis hash.

    A `Checkpoint` holds a project's log positions, counters and fencing tokens.
    """
    for name, value in values.items():
        assert name in _NAMES, name
        if name in _AS_JSON:
            yield name, msgspec.json.encode(value)
        elif isinstance(value, dict):
            yield from ((f"{name}:{key}", _plain(it)) for key, it in value.items())
        else:
            yield name, _plain(value)


def bytes_up_to(entry_id: str) -> int:
    """Return how many bytes had been written to a project's stream of events up to this entry.

    An entry's id is `<bytes so far>-<random number>`.
    """
    return int(entry_id.partition("-")[0] or 0)


def _plain(value: object) -> object:
    return int(value) if isinstance(value, bool) else value
