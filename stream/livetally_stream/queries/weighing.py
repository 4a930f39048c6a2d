"""Weighs the answers on many stored items, a chunk at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from livetally.engine.explain.weighing import weigh_answers
from livetally.engine.live.comparisons import with_competitors
from livetally.engine.store.items import Item
from livetally_stream.service import OpenProject


def weighed_chunks(
    opened: OpenProject, names: Iterable[str]
) -> Iterator[tuple[dict[str, Item], list[dict[str, Any]]]]:
    """Yield chunks of the items that are stored, each with the weighed answers on them."""
    for chunk in opened.items.chunks(names):
        items = chunk.stored()
        competitors = only_answers(opened, {*with_competitors(items)}.difference(chunk))
        yield items, weigh_answers(opened, items | competitors)


def only_answers(opened: OpenProject, names: Iterable[str]) -> dict[str, Item]:
    """Read pairs or competitors, without the metadata and opponents that weighing ignores."""
    return {
        # The outcome is copied, since as it was read it keeps the whole record in memory.
        name: replace(
            it, packed_outcome=it.packed_outcome.copy(), registration=None, opponents=None
        )
        for name, it in opened.items.each(names)
    }
