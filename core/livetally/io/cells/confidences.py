"""Reads a table's column of confidences, which may hold fractions or percentages."""

from collections.abc import Iterable

import numpy as np

from livetally.io.batches import RowBatch
from livetally.records.fields import bare_number, is_missing, usable_confidence

_LONGEST_SCALE = 20  # people rate on scales of 5, 7, 10 or 20 points, which are no probabilities


def are_percentages(batches: Iterable[RowBatch]) -> bool:
    """Return whether the `confidence` column holds percentages, judging by all its rows.

    A few odd cells, such as 99 for no answer, do not change the result.
    """
    total = high = fractions = excessive = 0
    for batch in batches:
        column = batch.encoded("confidence")
        numbers = np.array([*map(bare_number, column.distinct)], float)[column.codes]
        numbers = numbers[numbers > 0]
        total += len(numbers)
        high += int(((numbers > _LONGEST_SCALE) & (numbers <= 100)).sum())
        fractions += int((numbers < 1).sum())
        excessive += int((numbers > 100).sum())
    return 4 * high > total and 10 * fractions <= total and 4 * excessive <= total


def confidence_in(cell: object, *, is_percentage: bool) -> float | str | None:
    """Parse a cell as a confidence up to 1. An unusable cell is returned as text, to be reported.

    >>> [confidence_in(cell, is_percentage=True) for cell in (80, "1", "25%", 120, " ")]
    [0.8, 0.01, 0.25, '120', None]
    """
    if is_missing(cell):
        return None
    number = bare_number(cell) if is_percentage else None
    return usable_confidence(cell if number is None else number / 100) or str(cell)
