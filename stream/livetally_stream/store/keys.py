"""The names of a project's keys, and the partition that is home to each item."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from livetally_stream.store.server.slots import partition_tag

FORMAT = 12

HISTORY_FORMAT = 1  # its own, since no replay could bring a history back

_KEYS_OF_FORMAT_4 = ("items", "item_ids", "references", "by_confidence", "write_lease")
_KEYS_OF_FORMAT_10 = ("last_told",)
_PARTITION_KEYS_OF_FORMAT_5 = ("meta", "items", "item_ids", "by_confidence", "references")


def home_of(item: str, partitions: int) -> int:
    """Return the item's partition. CRC-32 is how librdkafka places keys, so we agree with it."""
    return zlib.crc32(item.encode()) % partitions


def by_home(items: Iterable[str], partitions: int) -> dict[int, list[str]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[home_of(item, partitions)].append(item)
    return grouped


_CHECKPOINT = "meta"  # every format has its checkpoint here, so each can tell which one it has met


class ProjectKeys(NamedTuple):
    """What a project's partitions have in common. One hash tag keeps these on one shard."""

    checkpoint: str
    outbox: str
    # A new generation clears the keys from here on, up to the inbox.
    statistics: str
    content: str
    day_scores: str
    earnings: str
    by_points: str
    by_last_day: str
    cards: str
    shown: str
    shown_by_points: str
    shown_by_last_day: str
    statements: str
    statements_due: str
    inbox: str
    prepared: str
    annotators: str
    annotator_ids: str
    inactive_ids: str
    by_quality: str
    by_count: str
    flagged: str
    reviews: str
    confusions: str
    rejected: str
    resyncs: str
    asked: str
    working_set: str
    gold_set: str
    transitions: str
    deliveries: str
    last_answered: str
    answered: str
    resync_lease: str
    output_ends: str
    announced: str

    @classmethod
    @lru_cache(1024)
    def of(cls, project: str) -> "ProjectKeys":
        return cls(*(project_key(project, name) for name in (_CHECKPOINT, *cls._fields[1:])))


GENERATION_KEYS = ProjectKeys._fields.index("inbox") - ProjectKeys._fields.index("statistics")


class PartitionKeys(NamedTuple):
    """One partition's items. Each partition has a hash tag, and so a slot, of its own."""

    checkpoint: str
    items: str
    item_ids: str
    absent_ids: str
    by_confidence: str
    by_priority: str
    references: str
    withdrawn: str

    @classmethod
    @lru_cache(4096)
    def of(cls, project: str, partition: int) -> "PartitionKeys":
        prefix = f"livetally:{{{partition_tag(project, partition)}}}:{project}:{partition}"
        return cls(*(f"{prefix}:{name}" for name in (_CHECKPOINT, *cls._fields[1:])))


def project_key(project: str, name: str) -> str:
    return f"livetally:{{{project}}}:{name}"


def holding_key(project: str, tag: str) -> str:
    """Name the items that one player holds. The tag is a hash of the player's id."""
    return f"livetally:{{{tag}}}:{project}:held"


def history_keys(project: str) -> dict[str, str]:
    """Name the history's keys, by span. They outlast a wipe."""
    spans = ("hour", "day", "month")
    return {span: project_key(project, f"history:{HISTORY_FORMAT}:{span}") for span in spans}


def keys_to_clear(project: str) -> list[str]:
    """List the project's shared keys, in ProjectKeys' order, with those of older formats."""
    older = (project_key(project, it) for it in (*_KEYS_OF_FORMAT_4, *_KEYS_OF_FORMAT_10))
    return [*ProjectKeys.of(project), *older]


def older_partition_keys(project: str, partition: int) -> list[str]:
    """List the keys that a partition had in older formats."""
    return [project_key(f"{project}:{partition}", it) for it in _PARTITION_KEYS_OF_FORMAT_5]
