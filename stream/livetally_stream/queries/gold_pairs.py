"""Lists the comparisons of a pairwise project whose winner is known."""

from itertools import islice

from livetally.errors import InputError
from livetally.records import GOLD
from livetally.records.comparisons import with_sides
from livetally.records.pairs import GOLD_PAIRS, competitors_of
from livetally_stream.queries.paging import State
from livetally_stream.service import OpenProject

_MOST_LOOKED_AT = 100_000
_MOST_LISTED = 1000


def gold_pairs(opened: OpenProject, competitor: str = "") -> list[State]:
    """List the pairs that have gold: all of them, or those of one competitor."""
    if not opened.model.kind.compares:
        raise InputError("only a pairwise project has comparisons")
    # The index also holds the pairs whose gold has been withdrawn.
    names = opened.listed_under(GOLD_PAIRS, _MOST_LOOKED_AT)
    wanted = sorted(name for name in names if not competitor or competitor in competitors_of(name))
    known = (
        with_sides({"item": name, "value": answer.value})
        for name, item in opened.items.each(wanted)
        for answer in item.answers(name)
        if answer.annotator == GOLD
    )
    return [*islice(known, _MOST_LISTED)]
