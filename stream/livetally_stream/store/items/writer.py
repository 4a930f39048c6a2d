"""Writes a partition's changed items to Redis, and updates the sorted sets that list them."""

from itertools import compress

from livetally.engine.live.state import PartitionChange
from livetally.engine.store.items import ABSENT, BLANK
from livetally_stream.store.commit import Commit
from livetally_stream.store.items.rankings import scores_of
from livetally_stream.store.items.references import add_references
from livetally_stream.store.keys import PartitionKeys, ProjectKeys


def write_items(commit: Commit, keys: PartitionKeys, change: PartitionChange) -> None:
    """Add commands to `commit` that store a partition's changed items and update their indexes."""
    ids, scores, bands = change.ids, scores_of(change.headers), change.headers["band"].tolist()
    commit.set_fields(keys.items, ids, change.records)
    if ABSENT in bands:
        exists = [band != ABSENT for band in bands]
        ids, scores = [*compress(ids, exists)], [*compress(scores, exists)]
    commit.set_scores(keys.by_confidence, ids, scores)
    _list_ids(commit, keys, change, bands)
    if change.priorities:
        ranks = {name: -float(it) if it else None for name, it in change.priorities.items()}
        commit.score_or_remove(keys.by_priority, ranks)
    if any(change.references):
        add_references(commit, keys, change.references)


def note_item_size(commit: Commit, keys: ProjectKeys, size: int) -> None:
    """Add a command to `commit` that raises the recorded bound on an item's bytes to `size`.

    Readers use that bound to choose how many items to read at once.
    """
    commit.add("raise", keys.checkpoint, ("largest_item", size))


def _list_ids(
    commit: Commit, keys: PartitionKeys, change: PartitionChange, bands: list[int]
) -> None:
    """Add commands that list each changed item's id in `item_ids` or else in `absent_ids`.

    An item is absent if it has neither an estimate nor metadata.
    """
    lists: tuple[list[str], ...] = [], [], [], []
    present, absent, came_back, went = lists
    for name, was, band in zip(change.ids, change.previous, bands, strict=True):
        if was is BLANK:
            (absent if band == ABSENT else present).append(name)
        elif (band == ABSENT) != (was.header[-1] == ABSENT):
            (went if band == ABSENT else came_back).append(name)
    if any(lists):
        commit.add_members(keys.item_ids, present + came_back)
        commit.add_members(keys.absent_ids, absent + went)
        commit.add("ZREM", keys.absent_ids, came_back)
        commit.add("ZREM", keys.item_ids, went)
        commit.add("ZREM", keys.by_confidence, went)
