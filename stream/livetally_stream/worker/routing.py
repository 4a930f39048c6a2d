"""Separates an owner's own edits from those that it has to pass to other partitions."""

from collections.abc import Collection

import msgspec

from livetally.records import Edit, RetractionById
from livetally.records.edits import Edits
from livetally_stream.store.keys import home_of

_HERE = -1  # stands for all of an owner's own homes


class Passed(msgspec.Struct, array_like=True):
    """Edits on their way to their home partition."""

    edits: list[Edit]
    acknowledged: set[tuple[int, int]]  # the partitions and offsets of the API's messages


decode_passed = msgspec.msgpack.Decoder(Passed).decode


def route(edits: Edits, homes: Collection[int], partitions: int) -> tuple[Edits, dict[int, Edits]]:
    """Return the edits for these homes, and the others by theirs.

    A retraction by id names no item, so it stays here and goes to every other home too.
    """
    if len(homes) == partitions:
        return edits, {}

    def target_of(item: str) -> int:
        return _HERE if (home := home_of(item, partitions)) in homes else home

    everywhere = [_HERE, *(home for home in range(partitions) if home not in homes)]
    parts = edits.split(
        target_of, lambda it: everywhere if isinstance(it, RetractionById) else [target_of(it.item)]
    )
    return parts.pop(_HERE, None) or Edits.of(()), parts


def count_passed(passed: Edits) -> int:
    """Count edits that came from other owners, less the copies of retractions that they counted."""
    return len(passed.stamps) + len(passed.of_items)
