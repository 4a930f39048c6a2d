"""Names a project's Redis keys, says what each holds, and assigns each item to a partition.

`ProjectKeys` and `PartitionKeys` describe most of the keys. The others are described where they are
named: in `holding_key` and `history_keys` below, and in project.py, uploads.py, attempts.py,
queues/deliveries.py and server/heartbeats.py.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from livetally_stream.store.server.slots import partition_tag

# Stored as `format` in each project's checkpoint. A project in an older format is rebuilt from the
# log, and a project in a newer format is refused.
FORMAT = 12

HISTORY_FORMAT = 1  # separate, since the log cannot rebuild a project's history

_KEYS_OF_FORMAT_4 = ("items", "item_ids", "references", "by_confidence", "write_lease")
_KEYS_OF_FORMAT_10 = ("last_told",)
_PARTITION_KEYS_OF_FORMAT_5 = ("meta", "items", "item_ids", "by_confidence", "references")


def home_of(item: str, partitions: int) -> int:
    """Return the item's home: the one partition that stores the item.

    It is the CRC-32 of the item's id, modulo the partitions, which is also how librdkafka chooses
    the partition for a message's key.
    """
    return zlib.crc32(item.encode()) % partitions


def by_home(items: Iterable[str], partitions: int) -> dict[int, list[str]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[home_of(item, partitions)].append(item)
    return grouped


_CHECKPOINT = "meta"  # the same in every format, so that any release can read `format`


class ProjectKeys(NamedTuple):
    """The names of a project's shared keys, which belong to no one partition.

    Each is `livetally:{<project>}:<field>`, except that the checkpoint's name ends in `meta`. The
    braces are a hash tag, which keeps all these keys in one slot of a Redis Cluster.
    """

    # Hash of log positions, counters and fencing tokens. See `Checkpoint` in checkpoint.py.
    checkpoint: str
    # Stream of events for subscribers and the output topics. See queues/outbox.py.
    outbox: str
    # String: the project's own row of statistics, as packed doubles. A change of method or classes
    # clears the keys from this one to `statements_due`.
    statistics: str
    # Hash with two msgpack fields. `model` is the model of the items' features, with the ids of the
    # most contested items. `repeat_weights` has the weights of the annotators who copy suggestions,
    # by id.
    content: str
    # Hash from `<day>:<annotator>` to the sums from which that day's points are worked out.
    day_scores: str
    # Hash from each annotator to their points by day, as msgpack.
    earnings: str
    # Sorted set of annotators, scored by minus their total points.
    by_points: str
    # Sorted set of annotators, scored by the last day for which they were paid.
    by_last_day: str
    # Sorted set of the paid answers that are not labels, each with its item's estimate.
    cards: str
    # A hash and two sorted sets, like `earnings` and its two orders, of the points that players are
    # shown. See games/statements.py.
    shown: str
    shown_by_points: str
    shown_by_last_day: str
    # Hash from each player to their last `Statement`, as msgpack.
    statements: str
    # Sorted set of players, scored by the time at which their next statement is due.
    statements_due: str
    # Hash from `<queue>:<number>` to queued edits, shares, or a resync's results or reviews.
    inbox: str
    # Hash of the commits that are between their phases on a Cluster, by id. See two_phase.py.
    prepared: str
    # Hash from each annotator to packed doubles: a header, and then their statistics.
    annotators: str
    # Sorted set, in order of id, of the annotators who have an answer in force or a ban.
    annotator_ids: str
    # Sorted set, in order of id, of the annotators who have neither.
    inactive_ids: str
    # Sorted set of the annotators who have an answer in force, scored by quality.
    by_quality: str
    # Sorted set of the same annotators, scored by their number of answers.
    by_count: str
    # Sorted set, in order of id, of the annotators whom the last resync flagged.
    flagged: str
    # Hash from each annotator to the last resync's `Review` of them, as JSON.
    reviews: str
    # Hash from each annotator to their confusion matrix from the last resync, as JSON.
    confusions: str
    # List of the latest rejected records, newest first, as JSON.
    rejected: str
    # List of the latest resyncs' summaries, newest first, as JSON.
    resyncs: str
    # Sorted set of the items that were handed out, scored by the time until which each is busy.
    asked: str
    # Sorted set of the items that are being worked on, scored by when they joined it.
    working_set: str
    # Sorted set of the gold items that are mixed with the working set, scored in the same way.
    gold_set: str
    # Stream of events for webhooks. See queues/deliveries.py.
    transitions: str
    # Hash with each webhook's cursor, its progress and any pause, and any request for a retry.
    deliveries: str
    # Sorted set of the recently active annotators, scored by when they last had an answer counted.
    last_answered: str
    # Hash of pages of the ids of the items that each annotator has answered. An id may repeat or be
    # stale, so a reader checks the item. See annotators/answered.py.
    answered: str
    # String: the token of the process that is running a resync. See server/lease.py.
    resync_lease: str
    # String, as msgpack: the epoch of the relay's last publication to Kafka, and where the output
    # topics ended after that publication.
    output_ends: str
    # Hash whose one field, `actions`, is the control topic's position up to which bans, pauses and
    # the other actions have been announced.
    announced: str

    @classmethod
    @lru_cache(1024)
    def of(cls, project: str) -> "ProjectKeys":
        return cls(*(project_key(project, name) for name in (_CHECKPOINT, *cls._fields[1:])))


GENERATION_KEYS = ProjectKeys._fields.index("inbox") - ProjectKeys._fields.index("statistics")


class PartitionKeys(NamedTuple):
    """The names of the keys that store one partition's items.

    Each is `livetally:{<tag>}:<project>:<partition>:<field>`, except that the checkpoint's name
    ends in `meta`. The hash tag is a number from server/slots.py, which gives each partition its
    own slot in a Redis Cluster.
    """

    # Hash: the project's `instance`, a count of `commits`, and the id of the last commit.
    checkpoint: str
    # Hash from each item's id to its record (see `livetally.engine.store.items`): its counters, its
    # answers with their seconds and suggestions, and its gold, tombstones, metadata, features,
    # contributions, outcome and last decision. Masks stay compressed.
    items: str
    # Sorted set, in order of id, of the items that have an estimate or metadata.
    item_ids: str
    # Sorted set, in order of id, of the items that have neither, which lists skip.
    absent_ids: str
    # Sorted set of items, in order of state and then of confidence. See items/rankings.py.
    by_confidence: str
    # Sorted set of the open items that have a priority, scored by minus that priority.
    by_priority: str
    # Sorted set with a member for each pair of an annotation's `id` and an item that it was used
    # on. In a pairwise project it also lists each competitor's pairs, the gold pairs and the
    # contexts.
    references: str
    # Set of the annotation ids that have been retracted.
    withdrawn: str

    @classmethod
    @lru_cache(4096)
    def of(cls, project: str, partition: int) -> "PartitionKeys":
        prefix = f"livetally:{{{partition_tag(project, partition)}}}:{project}:{partition}"
        return cls(*(f"{prefix}:{name}" for name in (_CHECKPOINT, *cls._fields[1:])))


def project_key(project: str, name: str) -> str:
    return f"livetally:{{{project}}}:{name}"


def holding_key(project: str, tag: str) -> str:
    """Return the key of the sorted set of items that one player has been handed.

    `tag` is a hash of the player's id. The key expires an hour after the player's last request.
    """
    return f"livetally:{{{tag}}}:{project}:held"


def history_keys(project: str) -> dict[str, str]:
    """Return the keys of the project's history, for the spans "hour", "day" and "month".

    Each is a sorted set of samples as JSON, scored by the number of the sample's time step.
    Rebuilding the project from the log leaves these keys as they are.
    """
    spans = ("hour", "day", "month")
    return {span: project_key(project, f"history:{HISTORY_FORMAT}:{span}") for span in spans}


def keys_to_clear(project: str) -> list[str]:
    """List the project's shared keys in `ProjectKeys`' order, and then those of older formats."""
    older = (project_key(project, it) for it in (*_KEYS_OF_FORMAT_4, *_KEYS_OF_FORMAT_10))
    return [*ProjectKeys.of(project), *older]


def older_partition_keys(project: str, partition: int) -> list[str]:
    """List the keys that a partition had in older formats."""
    return [project_key(f"{project}:{partition}", it) for it in _PARTITION_KEYS_OF_FORMAT_5]
