"""Writes a home's changed items, and keeps the sorted sets that list them in step."""

from itertools import compress

from livetally.engine.live.state import PartitionChange
from livetally.engine.store.items import ABSENT, BLANK
from livetally_stream.store.commit import Commit, interleaved
from livetally_stream.store.items.rankings import scores_of
from livetally_stream.store.items.references import add_references
from livetally_stream.store.keys import PartitionKeys, ProjectKeys


def write_items(commit: Commit, keys: PartitionKeys, change: PartitionChange) -> None:
    ids, exists = change.ids, [band != ABSENT for band in change.headers["band"].tolist()]
    commit.add("HSET", keys.items, interleaved(ids, change.records))
    scores = compress(scores_of(change.headers), exists)
    commit.add("ZADD", keys.by_confidence, interleaved([*scores], [*compress(ids, exists)]))
    _list_ids(commit, keys, change, exists)
    if change.priorities:
        ranks = {name: -float(it) if it else None for name, it in change.priorities.items()}
        commit.score_or_remove(keys.by_priority, ranks)
    if any(change.references):
        add_references(commit, keys, change.references)


def note_item_size(commit: Commit, keys: ProjectKeys, size: int) -> None:
    """Tell readers that an item can have this many bytes, unless a larger size is known."""
    commit.add("raise", keys.checkpoint, ("largest_item", size))


def _list_ids(
    commit: Commit, keys: PartitionKeys, change: PartitionChange, exists: list[bool]
) -> None:
    """Keep each id in `item_ids` if the item exists, and otherwise in `absent_ids`."""
    present, absent, came_back, went = list[str](), list[str](), list[str](), list[str]()
    for name, was, is_there in zip(change.ids, change.previous, exists, strict=True):
        if was is BLANK:
            (present if is_there else absent).append(name)
        elif is_there == (was.header[-1] == ABSENT):
            (came_back if is_there else went).append(name)
    commit.add_members(keys.item_ids, present + came_back)
    commit.add_members(keys.absent_ids, absent + went)
    commit.add("ZREM", keys.absent_ids, came_back)
    commit.add("ZREM", keys.item_ids, went)
    commit.add("ZREM", keys.by_confidence, went)
