"""What a record's other fields show of its kind, besides its value."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from livetally.io.readers.batches import Batch
from livetally.records import OPTIONS
from livetally.records.fields import is_missing
from livetally.records.pairs import SIDES, TIE


class Clue(NamedTuple):
    """A record's value, and a kind that its other fields suggest."""

    value: object
    suggests: str


def counted_clues(batch: Batch) -> Iterable[tuple[object, int]]:
    """Return what a batch's records show of their kind, each with how many show it."""
    if batch.columns.keys() & {*SIDES, OPTIONS, "metadata"}:
        return ((clue_of(record), 1) for _, record in batch.rows())
    values = batch.encoded("value").compact()
    return zip(values.distinct, np.bincount(values.codes).tolist(), strict=True)


def clue_of(record: object) -> object:
    """Return what a record shows of its kind: its value, or a `Clue`."""
    if not isinstance(record, Mapping):
        return None
    value, metadata = record.get("value"), record.get("metadata")
    if not any(is_missing(record.get(side)) for side in SIDES):
        if is_missing(record.get("item")):
            return Clue(None, "compared")
        if str(value) in (str(record["left"]), str(record["right"]), TIE):
            return Clue(value, "sided")
    has_options = isinstance(metadata, Mapping) and OPTIONS in metadata
    return Clue(value, "options") if has_options or not is_missing(record.get(OPTIONS)) else value
