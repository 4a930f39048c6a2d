"""Finds the column, such as the prompt, that tells apart repeated comparisons of the same pair.

That column becomes the comparisons' context. Without one, only an annotator's latest answer on each
pair of competitors would be kept.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.sorting import numbered
from livetally.errors import quoted
from livetally.io.batches import RowBatch, RowNames
from livetally.io.column_names import column_key, is_name_for, is_truth, styles_in
from livetally.io.options import Notes, ReadOptions
from livetally.records.comparisons import SIDES
from livetally.records.fields import is_missing

# Repeats grow as the square of the rows, so a small sample would not show them.
_ROWS, _MOST_COLUMNS = 1_000_000, 30
_ROWS_IN_A_NAME = 100  # so that a log which has grown keeps the names of its earlier rows

Batches = Callable[[Collection[str]], Iterable[RowBatch]]


def has_comparisons(located: Mapping[str, str], kind: str) -> bool:
    return {*SIDES} <= located.keys() and (kind == "pairwise" or "item" not in located)


def find_contexts(
    header: Sequence[str],
    located: Mapping[str, str],
    options: ReadOptions,
    batches: Batches,
    notes: Notes,
) -> tuple[ReadOptions, RowNames | None]:
    """Choose the columns, such as the prompt, that tell repeated comparisons apart.

    Nothing changes unless at least 5% of the rows repeat an earlier row's annotator, pair and
    context. A column is then added to the context if it resolves four fifths of those repeats. If
    no column does, and the table has no context, each row may get a context of its own, so that
    every comparison counts. That happens if a tenth of the rows are repeats (more in a table of
    under 100 rows), or if the option `answered_by` names one judge for the whole file. In a table
    with no annotators and no ids, each row gets an id.

    Returns the options with the chosen columns, and any `RowNames` that give each row its own
    context or id. The first million rows are examined.
    """
    styles = styles_in(header)
    if styles and not options.style:
        notes.say(f"--style would correct the scores for any of {quoted([*styles])}")
    keys = [located[it] for it in (*SIDES, "annotator", "context") if it in located]
    taken = {*(it for field, it in located.items() if field != "item"), *sum(styles.values(), ())}
    ignored = {"", *map(column_key, options.ignore_column)}
    spare = [
        it
        for it in header
        if not (it in taken or column_key(it) in ignored or _may_tell_the_winner(it))
    ]
    prefix = _prefix(batches, [*keys, located.get("value") or located.get("left_won", keys[0])])
    if "annotator" not in located:
        notes.say("no column names the annotators, so every vote counts")
        return options, None if "id" in located else RowNames("id", prefix)
    if options.context_column:
        return options, None
    sample = _Sample(batches, keys)
    repeats = sample.repeats(keys[2:])
    if 20 * repeats < max(sample.count, 20):
        return options, None
    if spare:
        sample = _Sample(batches, [*keys, *spare[:_MOST_COLUMNS]])
    telling = [
        it
        for it in spare[:_MOST_COLUMNS]
        if sample.is_shared(it) and 5 * sample.repeats([*keys[2:], it]) <= repeats
    ]
    if telling:
        names = (*keys[3:], min(telling, key=sample.distinct))
        notes.warn(
            f"annotators meet a pair several times, so the context is taken from "
            f"{quoted([*names])}; --context-column chooses"
        )
        return replace(options, context_column=names), None
    # A few repeats are changes of mind. So many can only be separate comparisons.
    are_many = (
        10 * repeats >= max(sample.count, 100)
        or 5 * repeats > 3 * sample.count
        or options.answered_by
    )
    if are_many and not located.keys() & {"context", "retract"}:
        notes.warn(
            "annotators meet a pair many times, and no column says on what, so every row counts; "
            '--context-column "" keeps only the latest'
        )
        return options, RowNames("context", f"row {prefix}")
    return options, None


def _prefix(batches: Batches, names: Sequence[str]) -> str:
    """Return a hash of the table's first 100 rows, as a prefix for the ids made up for its rows.

    Different tables thus get different ids, while a log that has grown keeps its earlier rows' ids.
    """
    parts = (it.take(np.arange(min(len(it.places), _ROWS_IN_A_NAME))) for it in batches({*names}))
    rows = islice(
        (row for it in parts for _, row in it.rows() if isinstance(row, dict)), _ROWS_IN_A_NAME
    )
    cells = [str(row.get(name)) for row in rows for name in names]
    return f"{zlib.crc32(ascii(cells).encode()):08x}-"


def _may_tell_the_winner(name: str) -> bool:
    return is_truth(name) or is_name_for("value", name)


class _Sample:
    """A table's first comparisons, with each cell replaced by a number, for counting repeats.

    The first two of `names` are the columns of the left and the right competitor.
    """

    def __init__(self, batches: Batches, names: Sequence[str]) -> None:
        numbers: dict[int, int] = {}  # by the hash of a cell, which may be a whole conversation
        parts, count = {name: [np.zeros(0, np.intp)] for name in names}, 0
        for batch in batches(parts.keys()):
            for name, own in parts.items():
                column = batch.encoded(name)
                found = [
                    0
                    if is_missing(it)
                    else numbers.setdefault(hash(str(it).strip()), len(numbers) + 1)
                    for it in column.distinct
                ]
                own.append(np.array(found, np.intp)[column.codes])
            if (count := count + len(batch.places)) >= _ROWS:
                break
        cells = {name: np.concatenate(own) for name, own in parts.items()}
        left, right = (cells[name] for name in names[:2])
        is_comparison = (left > 0) & (right > 0)
        self.count = int(is_comparison.sum())
        self._pairs = [it(left, right)[is_comparison] for it in (np.minimum, np.maximum)]
        self._cells: dict[str, Ints] = {name: it[is_comparison] for name, it in cells.items()}

    def repeats(self, names: Sequence[str]) -> int:
        """Count the rows that have the same pair as an earlier row, and the same cells in `names`.

        `names[0]` is the annotators' column. A row with no annotator is never a repeat.
        """
        is_named = self._cells[names[0]] > 0
        columns = (it[is_named] for it in (*self._pairs, *map(self._cells.__getitem__, names)))
        return int(is_named.sum()) - len(numbered(*columns)[1])

    def distinct(self, name: str) -> int:
        return len(np.unique(self._cells[name]))

    def is_shared(self, name: str) -> bool:
        return 10 * self.distinct(name) < 9 * self.count
