"""The limit on the annotators of one item, which bounds what any one update can cost."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from livetally.arrays import Bools
from livetally.engine.items import Headers, Item
from livetally.errors import quoted
from livetally.records import GOLD, Annotation
from livetally_stream import limits


def is_crowded(headers: Headers) -> Bools:
    """Mark the items that are nearly full. Their answers are checked against the limit."""
    return headers["rows"] >= limits.ANSWERS_AN_ITEM * 0.8


def is_full(item: Item) -> bool:
    return len(item.annotators) >= limits.ANSWERS_AN_ITEM


def at_risk(edits: Sequence[object], crowded: Collection[str]) -> list[str]:
    """List the items that these edits could take past the limit: the crowded, and the flooded."""
    many = limits.ANSWERS_AN_ITEM / 5
    if not crowded and len(edits) <= many:
        return []
    counts = Counter([edit.item for edit in edits if isinstance(edit, Annotation)])
    return [item for item, count in counts.items() if count > many or item in crowded]


def surplus(edits: Sequence[object], items: Mapping[str, Item]) -> dict[int, str]:
    """Return the places of the edits that would take these items past the limit, with the reason.

    Those who are already there can still revise and retract.
    """
    crowds, refused = {name: {*item.annotators} for name, item in items.items()}, {}
    for place, edit in enumerate(edits):
        if isinstance(edit, Annotation) and edit.item in crowds and edit.annotator != GOLD:
            crowd = crowds[edit.item]
            if len(crowd) < limits.ANSWERS_AN_ITEM:
                crowd.add(edit.annotator)
            elif edit.annotator not in crowd:
                refused[place] = (
                    f"item {quoted(edit.item)} has {limits.ANSWERS_AN_ITEM:,} annotators, "
                    "which is the limit"
                )
    return refused
