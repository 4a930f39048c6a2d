"""Edits as columns, and their parsing from a batch of records with no object for each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError
from livetally.io.batches import dictionary_encode
from livetally.io.cells.times import NO_TIME
from livetally.io.record_batch import RecordBatch
from livetally.kinds.base import Kind
from livetally.records import GOLD, Annotation, Edit
from livetally.records.fields import (
    MAX_TEXT_LENGTH,
    confidence_warning,
    is_missing,
    parse_familiarity,
    parse_flag,
    parse_id,
    usable_confidence,
)
from livetally.records.intake import Intake, Skipped

_BAD: Any = object()  # stands for a cell that does not parse


class EditColumns(NamedTuple):
    """The fields of annotations. Of two at one time, the later in `sequence` wins."""

    item: DictionaryColumn
    annotator: DictionaryColumn
    value: DictionaryColumn  # None in a retraction
    id: DictionaryColumn
    familiarity: DictionaryColumn
    time: Ints
    sequence: Ints
    others: Sequence[Edit] = ()

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "EditColumns":
        listed = [*edits]
        rows = [edit for edit in listed if isinstance(edit, Annotation)]
        return cls(
            dictionary_encode([it.item for it in rows]),
            dictionary_encode([it.annotator for it in rows]),
            _as_stored(dictionary_encode([it.value for it in rows])),
            dictionary_encode([it.id for it in rows]),
            dictionary_encode([it.familiarity for it in rows]),
            np.array([it.stamp[0] for it in rows], np.intp),
            np.array([it.stamp[2] for it in rows], np.intp),
            [edit for edit in listed if not isinstance(edit, Annotation)],
        )

    @property
    def is_empty(self) -> bool:
        return not (len(self.time) or self.others)

    def take(self, rows: Ints) -> "EditColumns":
        """Return these annotations alone, with no entries for the others' cells."""
        item, annotator, value, id, familiarity = (it.take(rows).compact() for it in self[:5])
        return EditColumns(
            item, annotator, value, id, familiarity, self.time[rows], self.sequence[rows]
        )


def parse_batch(batch: RecordBatch, intake: Intake, skipped: Skipped) -> list[EditColumns]:
    """Do what `parse_record` would for each record. Only the unusual ones are passed to it."""
    kind, count = intake.kind, len(batch.fields.places)
    first = intake.reserve(count)
    plain, is_plain = _answers(batch, kind, intake.now, first)
    is_plain[[*batch.fields.faults]] = False
    if "confidence" in batch.fields.columns and kind.settings.use_confidence:
        warnings = batch.fields.encoded("confidence").map(confidence_warning)
        is_answer = plain.value.test(lambda it: it is not None) & plain.annotator.test(bool)
        for at in np.flatnonzero(is_plain & is_answer & warnings.test(bool)).tolist():
            skipped.add_warning(batch.fields.places[at], warnings[at])
    if is_plain.all():
        return [plain]
    rows, edits = np.flatnonzero(~is_plain), []
    for at, (place, record) in zip(rows.tolist(), batch.take(rows).records(), strict=True):
        if edit := intake.parse(record, place, (intake.now, 0, first + at, 0), skipped):
            edits.append(edit)
    return [plain.take(np.flatnonzero(is_plain)), EditColumns.of(edits)]


def _answers(
    batch: RecordBatch, kind: Kind[Any], now: int, first: int
) -> tuple[EditColumns, Bools]:
    """Parse every record as an answer, gold or a retraction of one. Also returns which are."""
    field, count = batch.fields.encoded, len(batch.fields.places)
    if kind.compares:  # an item is made from each record's two sides
        return EditColumns.of(()), np.zeros(count, bool)
    item = _ids(field("item"), if_missing=_BAD)
    annotator, id = _ids(field("annotator")), _ids(field("id"))
    retract = _parsed(field("retract"), parse_flag)
    familiarity = _parsed(field("familiarity"), parse_familiarity)
    value = _parsed(field("value"), lambda raw: _BAD if is_missing(raw) else kind.parse(raw))
    is_gold = field("gold").test(lambda it: it is True)
    if "confidence" in batch.fields.columns and kind.takes_confidence:
        confidence = _replaced(field("confidence").map(usable_confidence), is_gold, None)
        value = value.combine(
            confidence,
            lambda it, sure: kind.with_confidence(it, sure) if sure and it is not _BAD else it,
        )
    is_plain = annotator.test(lambda it: it is None) == is_gold
    is_plain &= ~field("delete").test(lambda it: it is True)
    is_retraction = retract.test(lambda it: it is True)
    value, familiarity = (_replaced(it, is_retraction, None) for it in (value, familiarity))
    for column in (item, annotator, id, retract, familiarity, value):
        if _BAD in column.distinct:
            is_plain &= column.test(lambda it: it is not _BAD)
    value = _as_stored(value.map(lambda it: None if it is _BAD else it))
    time = (
        np.broadcast_to(now, count)
        if batch.times is None
        else np.where(batch.times == NO_TIME, now, batch.times)
    )
    sequence = np.arange(first, first + count)
    annotator = _replaced(annotator, is_gold, GOLD)
    return EditColumns(item, annotator, value, id, familiarity, time, sequence), is_plain


def _ids(column: DictionaryColumn, if_missing: object = None) -> DictionaryColumn:
    if _are_clean(column.distinct):
        return column
    return _parsed(column, lambda raw: if_missing if is_missing(raw) else parse_id(raw, "id"))


def _are_clean(names: Sequence[Any]) -> bool:
    """Whether `parse_id` would leave them all as they are."""
    try:
        "".join(names).encode()
    except (TypeError, UnicodeError):
        return False
    is_short = max(map(len, names), default=0) <= MAX_TEXT_LENGTH
    return is_short and "" not in names and [*map(str.strip, names)] == names


def _parsed(column: DictionaryColumn, parse: Callable[[Any], Any]) -> DictionaryColumn:
    def attempt(cell: object) -> Any:
        try:
            return _BAD if isinstance(cell, InputError) else parse(cell)
        except InputError:
            return _BAD

    return column.map(attempt)


def _replaced(column: DictionaryColumn, rows: Bools, value: object) -> DictionaryColumn:
    if not rows.any():
        return column
    codes = np.where(rows, len(column.distinct), column.codes)
    return DictionaryColumn([*column.distinct, value], codes).compact()


def _as_stored(values: DictionaryColumn) -> DictionaryColumn:
    """Give the values the types that they have once the service has stored them."""
    return DictionaryColumn(msgspec.json.decode(msgspec.json.encode(values.distinct)), values.codes)
