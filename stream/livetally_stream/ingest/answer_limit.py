"""The limit on the annotators of one item, which bounds what any one update can cost."""

from collections.abc import Mapping, Sequence

from livetally.engine.items import Item
from livetally.errors import quoted
from livetally.records import GOLD, Annotation, Edit
from livetally_stream import limits


def is_crowded(item: Item) -> bool:
    """From here on, the API looks at the item before it takes an answer for it."""
    return item.crowd_size >= limits.ANSWERS_AN_ITEM * 0.8


def is_full(item: Item) -> bool:
    return item.crowd_size >= limits.ANSWERS_AN_ITEM


def surplus(edits: Sequence[Edit], items: Mapping[str, Item]) -> dict[int, str]:
    """The places of the edits that would take these items past the limit, with the reason.

    Those who are already there can still revise and retract.
    """
    crowds = {
        name: {*item.annotators, *item.retracted}
        for name, item in items.items()
        if item.crowd_size + len(edits) > limits.ANSWERS_AN_ITEM
    }
    refused = {}
    for place, edit in enumerate(edits if crowds else ()):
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
