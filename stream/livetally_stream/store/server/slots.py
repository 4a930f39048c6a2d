"""Chooses hash tags that spread a project's partitions over a Redis Cluster's slots.

The project-wide keys are in the slot of the project's name. They take about a third of the
project's Redis work under a backlog, and more when commits are small. So the partitions avoid the
third of the slots that holds those keys, and are evenly spaced over the other two thirds. With
three shards, one holds the project-wide keys, and the other two each hold half of the items.

When a slot moves, reads of one key follow `ASK` and `MOVED`. Redis refuses a script on several keys
until their slot has wholly moved, so a worker retries as after any error. If the project-wide keys
move, their server's run id changes, and every state is published again, as after a restart.
"""

from binascii import crc_hqx
from functools import cache

from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

_THIRD = SLOTS // 3
_USED = _THIRD - 1  # tools disagree about which shard gets a third's first slot
_LAST_TAG = 109_757  # the numbers up to this one hash to every slot


def partition_tag(project: str, partition: int) -> str:
    """Return the Redis Cluster hash tag for the keys of one of a project's partitions.

    The tag stays the same if the project gains more partitions.
    """
    shared = key_slot(project.encode())
    half, within = divmod(shared + int(2 * _USED * _van_der_corput(partition)), _USED)
    third = (min(shared // _THIRD, 2) + 1 + half % 2) % 3
    return str(_tags()[third * _THIRD + 1 + within])


def _van_der_corput(number: int) -> float:
    """Return term `number` of 0, 1/2, 1/4, 3/4, 1/8, …, a sequence that stays evenly spread."""
    digits = f"{number:b}"
    return int(digits[::-1], 2) / (1 << len(digits))


@cache
def _tags() -> dict[int, int]:
    """Return, for each slot, the smallest number that hashes to it."""
    return {crc_hqx(b"%d" % tag, 0) % SLOTS: tag for tag in range(_LAST_TAG, -1, -1)}
