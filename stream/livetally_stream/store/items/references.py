"""Indexes annotations by their `id`, so that a retraction by id can find its items.

Each partition records the items on which each id was used, and the ids that were retracted.
"""

from collections.abc import Collection, Sequence
from itertools import compress

from livetally.engine.live.state import References
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.server.connection import Connection


def add_references(commit: Commit, keys: PartitionKeys, references: References) -> None:
    commit.add_members(keys.references, [_prefix(id) + item for id, item in references.uses])
    commit.add("SADD", keys.withdrawn, [*references.withdrawn])


def withdrawn(connection: Connection, keys: PartitionKeys, ids: Collection[str]) -> list[str]:
    """Return the annotation ids, among `ids`, that have been retracted."""
    return [*compress(ids, connection.redis.smismember(keys.withdrawn, [*ids]))] if ids else []


def withdrawn_page(connection: Connection, keys: PartitionKeys, at: int) -> tuple[int, list[str]]:
    """Scan the retracted ids. Returns the next cursor, which is 0 at the end, and some ids."""
    cursor, ids = connection.redis.sscan(keys.withdrawn, at, count=1000)
    return cursor, [*map(bytes.decode, ids)]


def items_using(
    connection: Connection,
    partitions: Sequence[PartitionKeys],
    ids: Collection[str],
    most: int = -1,
) -> dict[str, list[str]]:
    """Return the items on which each of these annotation ids has been used.

    `most` limits the items for one id from one partition, and -1 means no limit.
    """
    lookups = [(id, _prefix(id).encode(), keys.references) for id in ids for keys in partitions]
    found = connection.each(
        [
            ("ZRANGEBYLEX", key, b"[" + start, b"(" + start + b"\xff", "LIMIT", 0, most)
            for _, start, key in lookups
        ]
    )
    items: dict[str, list[str]] = {id: [] for id in ids}
    for (id, start, _), members in zip(lookups, found, strict=True):
        items[id] += (member[len(start) :].decode() for member in members)
    return items


def _prefix(annotation_id: str) -> str:
    """Return the prefix of an annotation id's members in the `references` sorted set.

    A member is `<length of the id>:<id><item>`, so the length shows where the item begins.
    """
    return f"{len(annotation_id)}:{annotation_id}"
