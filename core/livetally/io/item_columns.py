"""Finds the columns of a file that describe its items, such as their language."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from livetally.errors import InputError, quoted
from livetally.records.metadata import metadata_text

ITEMS_REMEMBERED = 500_000

Described = Iterable[tuple[str, Mapping[str, Any]]]
"""Items, each with the other cells of one of its rows. An item may come many times."""


def varying_columns(described: Described) -> set[str]:
    """Return the columns that differ between an item's rows, and so do not describe the item."""
    first, varying = dict[int, int](), set[str]()
    for item, cells in described:
        for column, cell in cells.items():
            if column not in varying:
                mark = hash(metadata_text(cell))
                if first.setdefault(hash((item, column)), mark) != mark:
                    varying.add(column)
        if len(first) > ITEMS_REMEMBERED:
            first.clear()
    return varying


def values_by_item(described: Described, column: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each item once, with `{column: value}`. Raise InputError if an item has two values."""
    first: dict[str, str] = {}
    for item, cells in described:
        if column not in cells:
            continue
        if item not in first:
            first[item] = metadata_text(cells[column])
            yield item, {column: cells[column]}
        elif first[item] != (other := metadata_text(cells[column])):
            raise InputError(
                f"item {quoted(item)} has both {quoted(first[item])} and {quoted(other)} in "
                f"{quoted(column)}; totals can be grouped only by what describes whole items"
            )
