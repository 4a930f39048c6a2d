"""Sorts edits by their items' home partitions."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from livetally.records import Edit, RetractionById
from livetally_stream.adapters.redis.keys import home_of

decode_edits = msgspec.msgpack.Decoder(list[Edit]).decode


def route(edits: Iterable[Edit], partitions: int) -> dict[int, list[Edit]]:
    """Group edits by home, in order. A retraction by id names no item, so every home gets it."""
    routed: dict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        if isinstance(edit, RetractionById):
            for home in range(partitions):
                routed[home].append(edit)
        else:
            routed[home_of(edit.item, partitions)].append(edit)
    return routed


def count_records(routed: dict[int, list[Edit]]) -> int:
    """Count the records behind these edits. One that went to every home counts at the first."""
    return sum(
        not isinstance(edit, RetractionById) if home else 1
        for home, edits in routed.items()
        for edit in edits
    )
