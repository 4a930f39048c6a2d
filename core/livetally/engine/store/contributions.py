"""Packs items' contributions to a method's statistics into bytes, and unpacks them."""

from collections.abc import Sequence

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import put, split
from livetally.engine.answer_table import AnswerTable
from livetally.engine.store.columns import ItemColumns
from livetally.methods.block import Contributions


def read_contributions(
    columns: ItemColumns, places: Ints, table: AnswerTable, generation: int
) -> Contributions:
    """Unpack what the table's items, at `places` in the columns, last added to the statistics.

    Amounts that were stored under another method or other classes (another `generation`) read as
    zeros.
    """
    method, block, answered = table.model.method, table.block, places[table.places]
    widths, stored_as, listed = method.widths, np.dtype(method.stored_as), answered.tolist()
    of_items = [*map(columns.contribution.__getitem__, listed)]
    of_answers = [*map(columns.contributions.__getitem__, listed)]
    for row in (columns.headers["generation"][answered] != generation).nonzero()[0].tolist():
        of_items[row] = bytes(stored_as.itemsize * widths.item)
        of_answers[row] = bytes(stored_as.itemsize * widths.annotation * int(block.counts[row]))
    return Contributions(
        _unpacked(of_items, stored_as, (block.item_count, widths.item)),
        _unpacked(of_answers, stored_as, (len(block.item), widths.annotation)),
    )


def write_contributions(
    columns: ItemColumns, places: Ints, table: AnswerTable, generation: int, new: Contributions
) -> None:
    """Store what the table's items now add to the statistics, in `columns` at indices `places`."""
    counts, stored_as = table.in_force.counts, table.model.method.stored_as
    of_items, of_answers = pack_contributions(new, counts, stored_as)
    columns.headers["generation"][places] = generation
    put(columns.contribution, places, of_items)
    put(columns.contributions, places, of_answers)


def pack_contributions(
    contributions: Contributions, answer_counts: Ints, stored_as: str
) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """Pack what each item adds to the statistics as two byte strings: its own, and its answers'."""
    counts = answer_counts.tolist()
    return (
        _packed(contributions.items, [count > 0 for count in counts], stored_as),
        _packed(contributions.annotations, counts, stored_as),
    )


def _unpacked(
    pieces: list[bytes], stored_as: np.dtype[np.floating], shape: tuple[int, int]
) -> Floats:
    return np.frombuffer(b"".join(pieces), stored_as).astype(float).reshape(shape)


def _packed(array: Floats, rows_each: Sequence[int], stored_as: str) -> Sequence[bytes]:
    if not array.size:
        return [b""] * len(rows_each)
    packed = array.astype(stored_as).tobytes()
    row_bytes = len(packed) // len(array)
    return [*split(packed, [rows * row_bytes for rows in rows_each])]
