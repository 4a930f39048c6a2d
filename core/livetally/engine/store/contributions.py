"""Moves contributions between items' columns and a method's arrays."""

from collections.abc import Sequence

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of
from livetally.arrays.dictionary import put, take
from livetally.engine.answer_table import AnswerTable
from livetally.engine.store.columns import ItemColumns, split
from livetally.methods.block import Contributions


def read_contributions(
    columns: ItemColumns, places: Ints, table: AnswerTable, generation: int
) -> Contributions:
    """Unpack those of the table's items, which are at these places. Outdated ones read as zeros."""
    method, block, answered = table.model.method, table.block, places[table.places]
    is_current = columns.headers["generation"][answered] == generation
    current = answered[is_current]
    found = method.nothing(block)
    for column, array, rows in (
        (columns.contribution, found.items, is_current),
        (columns.contributions, found.annotations, is_current[block.item]),
    ):
        if array.size:
            packed = b"".join(take(column, current))
            array[rows] = np.frombuffer(packed, method.stored_as).reshape(-1, array.shape[1])
    return found


def write_contributions(
    columns: ItemColumns, places: Ints, table: AnswerTable, generation: int, new: Contributions
) -> None:
    """Pack those of the table's items, which are at these places."""
    of_items, of_answers = pack_contributions(
        new, table.in_force.counts, table.model.method.stored_as
    )
    columns.headers["generation"][places] = generation
    put(columns.contribution, places, of_items)
    put(columns.contributions, places, of_answers)


def pack_contributions(
    contributions: Contributions, answer_counts: Ints, stored_as: str
) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """Return each item's own contribution, and those of its answers, as its record holds them."""
    return (
        _packed(contributions.items, (answer_counts > 0).astype(np.intp), stored_as),
        _packed(contributions.annotations, answer_counts, stored_as),
    )


def _packed(array: Floats, rows_each: Ints, stored_as: str) -> Sequence[bytes]:
    if not array.size:
        return [b""] * len(rows_each)
    stored = array.astype(stored_as)
    return split(stored.tobytes(), offsets_of(rows_each) * (stored.itemsize * array.shape[1]))
