"""Separates the edits for a worker's own items from those for other workers' items.

A producer may write a record to any partition, but each item is stored in one "home" partition. An
edit for another worker's home goes to that home's queue in Redis, with its original time and place
in the log. It is queued by the same commit that moves the sender's log position past the edit. A
full queue makes the sender wait.
"""

from collections.abc import Collection

import msgspec

from livetally.records import Edit, RetractionById
from livetally.records.edits import Edits
from livetally_stream.store.keys import home_of

_HERE = -1  # stands for all of an owner's own homes


class Passed(msgspec.Struct, array_like=True):
    """Edits that one worker has read, queued for the worker that stores their items."""

    edits: list[Edit]
    acknowledged: set[tuple[int, int]]  # the partitions and offsets of the API's messages


decode_passed = msgspec.msgpack.Decoder(Passed).decode


def route(edits: Edits, homes: Collection[int], partitions: int) -> tuple[Edits, dict[int, Edits]]:
    """Return the edits whose items are in the partitions `homes`, and the rest by partition.

    A retraction by annotation id names no item, so it is both kept and sent to every other
    partition.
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
    """Count the edits that other workers have passed to us, for the total of processed records.

    Retractions that name only an annotation's id are left out. Those are passed to every worker, so
    only the worker that read them from the log adds them to the total.
    """
    return len(passed.stamps) + len(passed.of_items)
