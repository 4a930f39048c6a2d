"""A table of features: an item's id, and either a column for each number or one column of lists."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from livetally.arrays import Floats
from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError, quoted
from livetally.io.batches import Column, RowBatch, as_numpy, dictionary_encode
from livetally.io.cells.values import structure_in
from livetally.io.column_names import column_key, find_item, is_name_for, is_truth
from livetally.io.formats.base import Contents, Top
from livetally.io.layouts.shapes import Table, is_id
from livetally.io.options import Notes, ReadOptions
from livetally.io.record_batch import RecordBatch, as_id, joined_ids
from livetally.records import Registration
from livetally.records.edits import Edits
from livetally.records.features import LARGEST, STORED_AS, check_length
from livetally.records.fields import bare_number, parse_id
from livetally.records.intake import Intake, Skipped
from livetally.records.stamps import unpack_stamps

FEATURES = "features"  # the role of such a file, and the field of its records

_ROWS_SEEN, _ROWS_IN_CACHE = 20, 256
# Such a column may be the truth, which a model must never be given.
_ANSWERS = ("label", "class", "target", "y", "ytrue", "category", "value", "gold")


def read_features(
    contents: Contents, top: Top, options: ReadOptions, notes: Notes
) -> Iterator[RecordBatch]:
    """Yield a record for each row, with its item and its features."""
    if not top.sample:
        return
    table = Table(top._replace(sample=top.sample[:_ROWS_SEEN]), options, "")
    item = _item_columns(table)
    names = _feature_columns(table, item, notes)
    are_lists = not _holds_numbers(table.top.filled(names[0]))
    for batch in contents.columns({*item, *names}):
        ids = joined_ids(batch, item) if item[1:] else batch.encoded(item[0], is_id=True).map(as_id)
        if are_lists:
            rows, faults = [*map(_listed, batch.encoded(names[0]))], dict[int, InputError]()
        else:
            rows, faults = _as_rows(batch, names)
        features = DictionaryColumn(rows, np.arange(len(rows)))
        fields = RowBatch(
            {"item": ids, FEATURES: features}, batch.places, faults | {**batch.faults}
        )
        yield (RecordBatch if are_lists or fields.faults else _CheckedRows)(fields, None)


class _CheckedRows(RecordBatch):
    """Records of items' feature vectors, whose numbers were checked in bulk and need no parsing."""

    def edits(self, intake: Intake, skipped: Skipped) -> Edits:
        try:
            items = self.fields.encoded("item").map(lambda it: parse_id(it, "item"))
        except InputError:
            return super().edits(intake, skipped)
        if not intake.kind.takes_features:
            return super().edits(intake, skipped)
        stamps = unpack_stamps(intake.arrivals(len(items)))
        packed = map(np.ndarray.tobytes, self.fields.columns[FEATURES])
        skipped.rows, skipped.answers = skipped.rows + len(items), skipped.answers + len(items)
        return replace(
            Edits.of(()), others=[*map(Registration, items, repeat(None), stamps, packed)]
        )


def _item_columns(table: Table) -> list[str]:
    header = table.top.header
    # The answers' option may name a column that this table lacks.
    if found := find_item(header, table.options) or find_item(header, ReadOptions()):
        return found
    if header[0].strip() and not is_id(header[0]):
        raise InputError(f"no column holds the item among {quoted(header)}; name one `item`")
    return header[:1]


def _feature_columns(table: Table, item: Sequence[str], notes: Notes) -> list[str]:
    """Choose the columns that hold items' feature vectors.

    These are the table's one column of lists, or else all its columns of numbers.
    """
    others = [it for it in table.top.header if it not in item and it.strip()]
    free = [it for it in table.free_columns() if it not in item and not _is_no_feature(table, it)]
    numbers = {it: None for it in free if _holds_numbers(table.top.filled(it))}
    lists = [it for it in free if it not in numbers and _holds_lists(table.top.filled(it))]
    if lists[1:]:
        raise InputError(
            f"{quoted(lists)} all hold lists; leave out all but one with --ignore-column"
        )
    names = lists or [*numbers]
    if not names:
        raise InputError(f"none of the columns {quoted(others)} holds numbers, or lists of them")
    check_length(len(names))
    if unused := sorted({*others}.difference(names)):
        notes.say(f"the columns {quoted(unused)} are not read as features")
    return names


def _is_no_feature(table: Table, name: str) -> bool:
    """Return whether a column may hold ids or labels, and so must not be used as a feature.

    A column with a name such as `score` is still a feature if its numbers have fractions.
    """
    if column_key(name) in _ANSWERS or is_truth(name) or is_name_for("item", name):
        return True
    numbers = map(bare_number, table.top.filled(name))
    return is_name_for("value", name) and all(it is not None and it.is_integer() for it in numbers)


def _holds_numbers(cells: Sequence[object]) -> bool:
    return 2 * sum(_number(it) is not None for it in cells) > len(cells)


def _holds_lists(cells: Sequence[object]) -> bool:
    lists = (it for it in map(_listed, cells) if isinstance(it, list) and it)
    return _holds_numbers(next(lists, [])[:_ROWS_SEEN])


def _listed(cell: object) -> object:
    """Parse a list in JSON, or as NumPy prints it. Other cells are left for `parse_features`."""
    found = structure_in(cell)
    if isinstance(found, list) or not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return cell if found is None else found
    return cell.strip("[] \r\n").replace(",", " ").split()


def _as_rows(batch: RowBatch, names: Sequence[str]) -> tuple[list[Any], dict[int, InputError]]:
    """Return each row's feature vector, and an error for each row with a missing or bad number."""
    matrix = np.empty((len(names), len(batch.places)), STORED_AS)
    is_usable = np.ones(len(batch.places), bool)
    with np.errstate(over="ignore"):
        for name, column in zip(names, matrix, strict=True):
            column[:] = _numbers(batch.columns[name]) if name in batch.columns else np.nan
            is_usable &= np.abs(column) <= LARGEST
    rows, faults = np.empty(matrix.shape[::-1], STORED_AS), {}
    for start in range(0, len(rows), _ROWS_IN_CACHE):  # three times as quick as all at once
        rows[start : start + _ROWS_IN_CACHE] = matrix[:, start : start + _ROWS_IN_CACHE].T
    for row in np.flatnonzero(~is_usable).tolist():
        name = names[int((np.abs(rows[row]) <= LARGEST).argmin())]
        cell = batch.take(np.array([row])).encoded(name)[0]
        faults[row] = InputError(f"{quoted(name)} must be a number, not {quoted(cell)}")
    return [*rows], faults


def _numbers(column: Column) -> Floats:
    """Convert a column, with NaN for each cell that is no number."""
    if not isinstance(column, Sequence):
        import pyarrow as pa

        with suppress(pa.ArrowException):
            if not column.null_count:
                return np.asarray(as_numpy(column.cast(pa.float64())), float)
    elif isinstance(column, list):
        with suppress(TypeError, ValueError, OverflowError):
            return np.array([*map(float, column)])
    found = dictionary_encode(column)
    return np.array([*map(_number, found.distinct)], float)[found.codes]


def _number(cell: object) -> float | None:
    is_flag = str(cell).strip().casefold() in ("true", "false")
    return float(str(cell).strip().casefold() == "true") if is_flag else bare_number(cell)
