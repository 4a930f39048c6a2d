"""Separates an owner's own edits from those that it has to pass to other partitions."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec

from livetally.records import Edit, RetractionById
from livetally_stream.store.keys import home_of


class Passed(msgspec.Struct, array_like=True):
    """Edits on their way to their home partition."""

    edits: list[Edit]
    acknowledged: set[tuple[int, int]]  # the partitions and offsets of the API's messages


decode_passed = msgspec.msgpack.Decoder(Passed).decode


def route(
    edits: list[Edit], homes: Collection[int], partitions: int
) -> tuple[list[Edit], dict[int, list[Edit]]]:
    """Return the edits for these homes, and the others by theirs.

    A retraction by id names no item, so it stays here and goes to every other home too.
    """
    if len(homes) == partitions:
        return edits, {}
    own, away = list[Edit](), defaultdict[int, list[Edit]](list)
    for edit in edits:
        if isinstance(edit, RetractionById):
            own.append(edit)
            for home in {*range(partitions)}.difference(homes):
                away[home].append(edit)
        elif (home := home_of(edit.item, partitions)) in homes:
            own.append(edit)
        else:
            away[home].append(edit)
    return own, away


def count_records(passed: Sequence[Edit]) -> int:
    """Count edits that came from other owners, less the copies of retractions that they counted."""
    return sum([not isinstance(edit, RetractionById) for edit in passed])
