"""Weighs the answers on many stored items, a chunk at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from livetally.engine.explain.weighing import MOST_COMPARISONS, weigh_answers, with_answers
from livetally.engine.store.items import Item
from livetally.records.pairs import pairs_with, with_competitors
from livetally_stream.service import OpenProject


def weighed_chunks(
    opened: OpenProject, names: Iterable[str]
) -> Iterator[tuple[dict[str, Item], list[dict[str, Any]]]]:
    """Yield chunks of the items that are stored, each with the weighed answers on them."""
    for chunk in opened.items.chunks(names):
        items = chunk.stored()
        competitors = only_answers(opened, {*with_competitors(items)}.difference(chunk))
        yield items, weigh_answers(opened, items | competitors)


def state_with_answers(opened: OpenProject, name: str, item: Item) -> dict[str, Any]:
    pairs = opened.listed_under(pairs_with(name), MOST_COMPARISONS)
    return with_answers(opened, name, item, pairs, partial(only_answers, opened))


def only_answers(opened: OpenProject, names: Iterable[str]) -> dict[str, Item]:
    """Read pairs or competitors, without the metadata that weighing ignores."""
    return {
        # The outcome is copied, since as it was read it keeps the whole record in memory.
        name: replace(it, packed_outcome=it.packed_outcome.copy(), registration=None)
        for name, it in opened.items.each(names)
    }
