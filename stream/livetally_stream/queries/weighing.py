"""Reads stored items with each answer's weight and its agreement with the other answers."""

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
    """Yield these items in chunks, each with a list of its answers, their weights and agreement."""
    for chunk in opened.items.chunks(names):
        items = chunk.stored()
        competitors = only_answers(opened, {*with_competitors(items)}.difference(chunk))
        yield items, weigh_answers(opened, items | competitors)


def state_with_answers(opened: OpenProject, name: str, item: Item) -> dict[str, Any]:
    pairs = opened.listed_under(pairs_with(name), MOST_COMPARISONS)
    return with_answers(opened, name, item, pairs, partial(only_answers, opened))


def only_answers(opened: OpenProject, names: Iterable[str]) -> dict[str, Item]:
    """Read a pairwise project's pairs or competitors without their metadata, to save memory."""
    return {
        # The outcome is copied, since as it was read it keeps the whole record in memory.
        name: replace(it, packed_outcome=it.packed_outcome.copy(), registration=None)
        for name, it in opened.items.each(names)
    }
