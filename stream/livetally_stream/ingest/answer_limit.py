"""The limit on the size of one item, which bounds what any one update can cost.

The API refuses an answer that would take its item past the limit. Workers never refuse an answer
that the API has accepted. They check only the answers that producers sent straight to the log, and
refuse those once the item reaches twice the limit.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.engine.store.items import Item
from livetally.errors import quoted
from livetally.kinds.base import Kind
from livetally.records import GOLD, Annotation, Deletion, Registration, Stamp
from livetally_stream import limits

CROWDED = 0.8  # of the limit; from there on, each answer to an item is checked
FOR_WORKERS = 2  # times the limit

_encode = msgspec.json.Encoder().encode


class ItemLimit(NamedTuple):
    annotators: int
    size: int  # bytes

    @classmethod
    def of(cls, kind: Kind[Any], times: int = 1) -> Self:
        return cls(times * limits.ANSWERS_AN_ITEM, times * kind.max_item_bytes)

    def is_crowded(self, rows: Ints, sizes: Sequence[int]) -> Bools:
        """Return which items are near the size limit, in annotators or in bytes.

        `rows` has each item's number of annotators, and `sizes` its bytes.
        """
        return (rows >= CROWDED * self.annotators) | (np.array(sizes) >= CROWDED * self.size)

    def loads(self, items: Sequence[str], values: Sequence[Any], least: float) -> dict[str, float]:
        """Return the fraction of the size limit that new answers could add to each item.

        `items` and `values` are the answers' two columns. Items with a fraction under `least` are
        left out.
        """
        loads: dict[str, float] = {}
        if len(items) >= (many := least * self.annotators):
            loads = {item: n / self.annotators for item, n in Counter(items).items() if n >= many}
        if len(_encode([*values])) >= (large := least * self.size):
            sizes = Counter[str]()
            for item, value in zip(items, values, strict=True):
                sizes[item] += len(_encode(value))
            for item in (item for item, size in sizes.items() if size >= large):
                loads[item] = max(loads.get(item, 0), sizes[item] / self.size)
        return loads


def among_crowded(items: Iterable[str], crowded: Collection[str]) -> set[str]:
    """Return the `items` that are also in `crowded`, the items near their size limit."""
    return {*items}.intersection(crowded) if crowded else set()


def places_by_item(edits: Sequence[object], items: Iterable[str]) -> dict[str, list[int]]:
    """Return, for each of these items, the indexes in `edits` of the edits to that item."""
    places: dict[str, list[int]] = {name: [] for name in items}
    for at, edit in enumerate(edits if places else ()):
        if isinstance(edit, Annotation | Registration | Deletion) and edit.item in places:
            places[edit.item].append(at)
    return places


def surplus(
    edits: Sequence[object],
    items: Mapping[str, Item],
    limit: ItemLimit,
    acknowledged: Collection[tuple[int, int]] = (),
) -> dict[int, str]:
    """Find the answers that would take their items past the size limit.

    Returns the reason for each, by its index in `edits`. Edits use up room in order, so the result
    does not depend on how they were batched. Edits from the `acknowledged` messages, given by
    partition and offset, are never refused.
    """
    rooms, refused = {name: _Room(item, limit) for name, item in items.items()}, {}
    for place, edit in enumerate(edits):
        if isinstance(edit, Deletion) and edit.item in rooms:
            rooms[edit.item].delete(edit.stamp)
        elif isinstance(edit, Annotation) and edit.item in rooms:
            is_exempt = edit.annotator == GOLD or edit.stamp[1:3] in acknowledged
            if full := rooms[edit.item].admit(edit, is_exempt):
                refused[place] = f"item {quoted(edit.item)} has {full}, which is the limit"
    return refused


class _Room:
    """Tracks one item's size as edits are applied, to tell when the item is full."""

    def __init__(self, item: Item, limit: ItemLimit) -> None:
        self._limit, self._rows = limit, item.row_sizes()
        self._deleted_at: Stamp = item.deleted_at or (-1, 0, 0, 0)
        self._size = sum(size for _, size in self._rows.values())

    def delete(self, stamp: Stamp) -> None:
        self._deleted_at = max(self._deleted_at, stamp)
        self._rows = {name: row for name, row in self._rows.items() if row[0] > stamp}
        self._size = sum(size for _, size in self._rows.values())

    def admit(self, answer: Annotation, is_exempt: bool) -> str | None:
        """Add an answer to the item's size and return None, or else describe the limit it hits."""
        stamp, replaced = self._rows.get(answer.annotator, (self._deleted_at, 0))
        if answer.stamp <= stamp:  # it will change nothing
            return None
        size = len(f"{answer.annotator}{answer.id or ''}".encode()) + len(_encode(answer.value))
        if not is_exempt:
            if not replaced and len(self._rows) >= self._limit.annotators:
                return f"{self._limit.annotators:,} annotators"
            grows = size > replaced and (answer.value is not None or not replaced)
            if grows and self._size >= self._limit.size:
                return f"{self._limit.size / 2**20:g} MiB of answers"
        self._rows[answer.annotator] = answer.stamp, size
        self._size += size - replaced
        return None
