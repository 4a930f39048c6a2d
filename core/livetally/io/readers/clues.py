"""Hints of a file's type of answer, from fields besides the value, such as `left` or `options`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from livetally.io.batches import RowBatch
from livetally.io.cells.values import options_in
from livetally.kinds.spelling import label_key
from livetally.records import OPTIONS
from livetally.records.comparisons import SIDES, TIE
from livetally.records.fields import is_missing


class Clue(NamedTuple):
    """A record's value, with the type of answer (such as pairwise) that other fields suggest."""

    value: object
    suggests: str


def counted_clues(batch: RowBatch) -> Iterable[tuple[object, int]]:
    """Return the values in these rows, each with its count, for inferring the kind of answer.

    A row that reveals the kind by its fields, such as a comparison, gives a `Clue` instead.
    """
    if {*SIDES} <= batch.columns.keys() and "item" not in batch.columns:
        return [(Clue(None, "compared"), len(batch.places))]
    if batch.columns.keys() & {*SIDES, OPTIONS, "metadata"}:
        return clues_in(record for _, record in batch.rows())
    values = batch.encoded("value").compact()
    return zip(values.distinct, np.bincount(values.codes).tolist(), strict=True)


def clues_in(records: Iterable[object]) -> Iterable[tuple[object, int]]:
    """Return (value, count) pairs from these records, for guessing a file's type of answer.

    A value is wrapped in a `Clue` if its record's other fields suggest a type, as `left` and
    `right` suggest pairwise comparisons.
    """
    labels, others = Counter[object](), []
    for record in records:
        clue = _clue_of(record)
        if type(clue) in (str, int):
            labels[clue] += 1
        elif clue is not None:
            others.append((clue, 1))
    return [*labels.items(), *others]


def _clue_of(record: object) -> object:
    """Return a record's value, wrapped in a `Clue` if its other fields suggest a kind."""
    if not isinstance(record, Mapping):
        return None
    value, metadata = record.get("value"), record.get("metadata")
    if not any(is_missing(record.get(side)) for side in SIDES):
        if is_missing(record.get("item")):
            return Clue(None, "compared")
        if str(value) in (str(record["left"]), str(record["right"]), TIE):
            return Clue(value, "sided")
    options = metadata.get(OPTIONS) if isinstance(metadata, Mapping) else None
    options = options_in(record.get(OPTIONS) if options is None else options)
    if not isinstance(options, list | tuple | np.ndarray):
        return value
    # An answer may be an option's number or letter, which the choice kind would set aside.
    keys = (label_key(str(it).strip()) for it in options)
    is_listed = is_missing(value) or label_key(str(value).strip()) in keys
    return Clue(value, "options" if is_listed else "unlisted")
