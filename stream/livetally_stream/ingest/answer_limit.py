"""The limit on the annotators of one item, which bounds what any one update can cost."""

from collections.abc import Mapping, Sequence

from livetally.engine.items import Item
from livetally.errors import quoted
from livetally.records import GOLD, Annotation, Edit
from livetally_stream import limits


def crowded_among(items: Mapping[str, Item]) -> set[str]:
    """Return the items that are nearly full. The API reads those before it takes their answers."""
    return _larger_than(limits.ANSWERS_AN_ITEM * 0.8, items)


def is_full(item: Item) -> bool:
    return item.crowd_size >= limits.ANSWERS_AN_ITEM


def surplus(edits: Sequence[Edit], items: Mapping[str, Item]) -> dict[int, str]:
    """Return the places of the edits that would take these items past the limit, with the reason.

    Those who are already there can still revise and retract.
    """
    near = _larger_than(limits.ANSWERS_AN_ITEM - len(edits), items)
    crowds = {name: {*items[name].annotators, *items[name].retracted} for name in near}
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


def _larger_than(size: float, items: Mapping[str, Item]) -> set[str]:
    return {name for name, it in items.items() if len(it.annotators) + len(it.retracted) > size}
