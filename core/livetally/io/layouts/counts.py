"""Tables whose cells count answers: votes for each item and class, or a contingency table.

Counts may add up to a million in one row, and to 20 million in one file.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.io.formats.base import Row
from livetally.io.layouts.odd_columns import is_total
from livetally.io.layouts.shapes import Shape, Table, anonymous
from livetally.io.options import ReadOptions
from livetally.kinds.spelling import label_key
from livetally.records.fields import bare_number, is_missing

_MOST_IN_A_ROW, _MOST_IN_ALL = 1_000_000, 20_000_000
_ENOUGH_ROWS = 8


class CountedAnswers:
    """Expands counts of votes into single answers, each from a different made-up annotator.

    No annotator's quality can be learned from such answers, so the estimate is in effect a vote.
    Krippendorff's alpha and Fleiss's kappa are unaffected.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._total, self._row = options, 0, -1

    def answers(self, row: int, counts: Mapping[str, object]) -> Iterator[tuple[str, str]]:
        """Yield an annotator and a label for each of the answers that one row counts."""
        labels = self.labels(row, counts)
        return ((anonymous(self._options, row, at), it) for at, it in enumerate(labels, 1))

    def labels(self, row: int, counts: Mapping[str, object]) -> list[str]:
        found = {label.strip(): _count(cell) for label, cell in counts.items()}
        size = sum(found.values())
        self._total, self._row = self._total * (row > self._row) + size, row  # anew in each pass
        if size > _MOST_IN_A_ROW or self._total > _MOST_IN_ALL:
            raise InputError(
                f"counts can come to {_MOST_IN_A_ROW:,} in a row, and {_MOST_IN_ALL:,} in a file"
            )
        return [label for label, count in found.items() for _ in range(count)]


def _count(cell: object) -> int:
    number = 0.0 if is_missing(cell) else bare_number(cell)
    if number is None or number < 0 or not number.is_integer():
        raise InputError(f"{quoted(cell)} is not a count")
    return int(number)


def are_plainly_counts(rows: Sequence[Mapping[str, object]]) -> bool:
    """Return whether the cells are whole numbers with the same sum in nearly every row.

    Such a table counts the votes for each class, from a fixed number of annotators.
    """
    for cells in (_as_counts(rows, blank=0), _as_counts(rows)):
        if cells is None or len(cells) < 3 or not cells.var(axis=0).any():
            continue
        sums = cells.sum(axis=1)
        is_even = (sums == np.median(sums)).mean() >= 0.9 and np.median(sums) > 1
        if is_even and (len(cells) >= _ENOUGH_ROWS or not cells.all()):
            return True
    return False


def may_be_counts(rows: Sequence[Mapping[str, object]]) -> bool:
    """Return whether columns of whole numbers may count votes, even though the rows' sums differ.

    Counts are negatively correlated, since more votes for one class leave fewer for the others.
    Annotators' ratings would rise and fall together.
    """
    # A blank is not taken as 0, since annotators who share out the items vary in that way too.
    if (cells := _as_counts(rows)) is None or len(cells) < 3 or cells.all() or cells.max() < 2:
        return False
    by_chance = (2 / len(cells)) ** 0.5  # for unrelated columns, the two variances differ by this
    return bool(cells.sum(axis=1).var() < max(1 - 2 * by_chance, 0.2) * cells.var(axis=0).sum())


def _as_counts(rows: Sequence[Mapping[str, object]], blank: int | None = None) -> Floats | None:
    """Return the rows that hold only counts as a matrix, or None if under three quarters do.

    A row with an empty cell is left out, unless `blank` is given, when the cell counts as 0.
    """
    names = [*dict.fromkeys(name for row in rows for name in row if not is_missing(row[name]))]
    found = []
    for cells in ([row.get(name) for name in names] for row in rows):
        if blank is not None or not any(map(is_missing, cells)):
            with suppress(InputError):
                found.append([*map(_count, cells)])
    return np.array(found, float) if found and 4 * len(found) >= 3 * len(rows) else None


def contingency_table(table: Table) -> Shape | None:
    """Detect a contingency table of two annotators, and return how to expand it into answers.

    The rows are one annotator's classes, the columns are the other's, and each cell counts items.
    """
    top, options = table.top, table.options
    if table.is_gold or not top.has_header or options.counts or options.keep_column:
        return None
    first, *others = top.header
    classes = [it for it in others if not is_total(it)]
    rows = [row for row in top.sample if not is_total(str(row.get(first)))]
    ours = {label_key(str(row.get(first)).strip()) for row in rows}
    theirs = {label_key(it.strip()) for it in classes}
    is_square = len(ours) == len(rows) and 4 * len(ours & theirs) >= 2.5 * len(ours | theirs)
    cells = [{it: row.get(it) for it in classes} for row in rows]
    if len(ours & theirs) < 2 or not is_square or _as_counts(cells, blank=0) is None:
        return None
    counted = CountedAnswers(options)

    def answers(number: int, row: Row) -> Iterator[Row]:
        if not is_total(str(row.get(first))):
            for at, label in enumerate(counted.labels(number, {it: row.get(it) for it in classes})):
                yield {"item": f"{number}-{at}", "annotator": "rows", "value": row.get(first)}
                yield {"item": f"{number}-{at}", "annotator": "columns", "value": label}

    note = "read as a contingency table: its rows are one annotator, and its columns another"
    return Shape(answers, {"item_column": (), "wide": False}, note, numbers_items=True)
