"""Records as columns, so that a cell is parsed once however many rows have it."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from types import NoneType
from typing import Any, NamedTuple, cast
from uuid import UUID

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import DictionaryColumn, NumberedTexts
from livetally.errors import InputError
from livetally.io.batches import Column, RowBatch, RowNames
from livetally.io.cells.comparisons import joined_fields
from livetally.io.cells.confidences import confidence_in
from livetally.io.cells.times import NO_TIME, parse_times
from livetally.io.cells.values import CellParser, is_empty
from livetally.records import OPTIONS
from livetally.records.bulk import parse_columns
from livetally.records.comparisons import SIDES
from livetally.records.edits import Edits
from livetally.records.fields import is_missing
from livetally.records.intake import Intake, Skipped
from livetally.records.stamps import stamp_fields
from livetally.records.yes_no import yes_or_no

_ID_FIELDS = ("item", "annotator", "id", "context", *SIDES)
_HOUR = re.compile(r"\s*\d\d?:\d\d")
_SPREADSHEET_INTEGERS = 2**53


class RecordBatch(NamedTuple):
    """Records whose cells are parsed, but not yet checked against a kind."""

    fields: RowBatch  # dictionary-encoded
    times: Ints | None

    @classmethod
    def parse(
        cls,
        raw: RowBatch,
        cells: CellParser,
        parse_time: Callable[[Any], int],
        in_percent: Callable[[], bool],
    ) -> "RecordBatch":
        """Parse a batch of raw rows into records, converting their ids, values and times.

        The columns of `raw` must already have the names of a record's fields, such as `item`.
        `in_percent` says whether the whole table's confidences are percentages.
        """
        names = (it for it in raw.columns if it not in ("time", "date") and "item:" not in it)
        fields = {name: raw.encoded(name, is_id=name in _ID_FIELDS) for name in names}
        for name in _ID_FIELDS:
            if name in fields and not {*map(type, fields[name].distinct)} <= {str, int, NoneType}:
                fields[name] = fields[name].map(as_id)
        fields = joined_fields(fields) if "left" in fields else fields
        for flag in ("gold", "audit"):
            if f"is_{flag}" in fields:
                fields[flag] = fields.pop(f"is_{flag}").combine(raw.encoded("annotator"), _is_known)
        if "confidence" in fields:
            parse = partial(confidence_in, is_percentage=in_percent())
            fields["confidence"] = fields["confidence"].map(parse)
        fields |= _parsed_cells(fields, cells)
        times, faults = None, dict[int, InputError]()
        if (column := _time_column(raw)) is not None:
            times, faults = parse_times(column, parse_time)
        for field in reversed(fields.values()):
            if any(issubclass(it, InputError) for it in {*map(type, field.distinct)}):
                bad = np.flatnonzero(field.test(lambda it: isinstance(it, InputError)))
                faults |= zip(bad.tolist(), field.take(bad), strict=True)
        return cls(RowBatch(fields, raw.places, faults | dict(raw.faults)), times)

    def with_names(self, names: RowNames | None, start: int) -> "RecordBatch":
        """Give each record a unique value in `names.field`: `names.prefix` plus its row number.

        That field is the record's id, or the context (such as the prompt) of a pairwise comparison.
        `start` counts the rows in earlier batches. If `names` is None, nothing changes.
        """
        if names is None:
            return self
        rows = np.arange(len(self.fields.places))
        column = DictionaryColumn(NumberedTexts(start + 1 + rows[:, None], names.prefix), rows)
        columns = {**self.fields.columns, names.field: column}
        return self._replace(fields=self.fields._replace(columns=columns))

    def as_known(self, role: str) -> "RecordBatch":
        """Mark every record as "gold" or "audit", as `role` says, and drop its annotator and id."""
        left_out = ("annotator", "id", "gold", "audit")
        columns = {name: it for name, it in self.fields.columns.items() if name not in left_out}
        columns[role] = DictionaryColumn.constant(True, len(self.fields.places))
        return self._replace(fields=self.fields._replace(columns=columns))

    def slices(self, size: int = 5000) -> Iterator["RecordBatch"]:
        for start in range(0, len(self.fields.places), size):
            rows = np.arange(start, min(start + size, len(self.fields.places)))
            fields = self.fields.take(rows)
            fields = fields._replace(
                columns={it: fields.encoded(it).compact() for it in fields.columns}
            )
            yield RecordBatch(fields, None if self.times is None else self.times[rows])

    def edits(self, intake: Intake, skipped: Skipped) -> Edits:
        """Validate the records, and return the changes that they make, such as new answers.

        They are checked against `intake.kind`, the project's type of answer, such as labels or
        boxes. Bad rows go to `skipped`.
        """
        fields, arrivals = self.fields, intake.arrivals(len(self.fields.places))
        if self.times is not None:
            np.copyto(stamp_fields(arrivals)["time"], self.times, where=self.times != NO_TIME)

        def records_at(rows: Ints) -> Iterator[object]:
            return (record for _, record in fields.take(rows).rows())

        parsed = parse_columns(
            fields.columns, records_at, arrivals, intake.kind, None, fields.faults
        )
        skipped.add_faults(parsed, fields.places)
        values = fields.encoded("value" if "value" in fields.columns else "item")
        has_lists = any(isinstance(it, list) for it in values.distinct[:100])
        is_filled = (
            ~values.test(is_empty) if parsed.errors or has_lists else np.ones(len(values), bool)
        )
        is_filled[[*fields.faults]] = True
        skipped.rows += len(values)
        skipped.answers += int(is_filled.sum())
        skipped.skipped_answers += int(is_filled[[*parsed.errors]].sum())
        return parsed.edits().as_stored()

    def records(self) -> Iterator[tuple[Any, Any]]:
        """Yield each record with its place in the file. An unreadable record is an InputError."""
        columns = {**self.fields.columns}
        if self.times is not None:
            spelled = np.datetime_as_string(self.times.astype("datetime64[us]"), timezone="UTC")
            columns["time"] = np.where(self.times == NO_TIME, "", spelled).tolist()
        return self.fields._replace(columns=columns).rows()


def as_id(cell: object) -> object:
    """Turn a cell into text or a whole number, if it can stand for an id.

    A float such as 7.0 becomes 7, since pandas turns a column of whole numbers into floats if one
    cell is missing.

    >>> as_id(7.0), as_id(["judge", "prompt 2"])
    (7, 'judge/prompt 2')
    """
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _SPREADSHEET_INTEGERS:
        return int(cell)
    if type(cell) in (list, tuple) and (parts := [*cast(list[object], cell)]):
        return joined_id(*parts) if all(type(it) in (str, int) for it in parts) else cell
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, UUID | date) else cell


def joined_id(*parts: object) -> object:
    """Join several cells into one id, such as `81/oak`. Returns None if all the cells are empty."""
    if fault := next((it for it in parts if isinstance(it, InputError)), None):
        return fault
    texts = ["" if is_missing(it) else str(as_id(it)).strip() for it in parts]
    return "/".join(texts) if any(texts) else None


def joined_ids(batch: RowBatch, names: Sequence[str]) -> DictionaryColumn:
    """Join several columns into one column of ids, such as `81/oak`."""
    first, *others = (batch.encoded(name).map(lambda it: (it,)) for name in names)
    for column in others:
        first = first.combine(column, tuple.__add__)
    return first.map(lambda parts: joined_id(*parts))


def _is_known(flag: object, annotator: object) -> bool | None:
    return yes_or_no(flag) if is_missing(annotator) else None


def _parsed_cells(
    fields: dict[str, DictionaryColumn], cells: CellParser
) -> dict[str, DictionaryColumn]:
    def value(cell: object, left: object = None) -> object:
        try:
            return cells.value(cell, is_comparison=not is_missing(left))
        except InputError as error:
            return error

    def suggestion(cell: object, left: object = None) -> object:
        """Parse a suggested value. A bad cell is left unparsed, and later causes a warning."""
        return cell if isinstance(found := value(cell, left), InputError) else found

    parsed = {}
    if OPTIONS in fields and "left" not in fields:
        parsed[OPTIONS] = fields[OPTIONS].map(cells.options)
    if "seconds" in fields:
        parsed["seconds"] = fields["seconds"].map(cells.seconds_parser(fields["seconds"].distinct))
    for name, parse in (("value", value), ("suggested", suggestion)):
        if name in fields and not cells.leaves_alone({*map(type, fields[name].distinct)}):
            column, left = fields[name], fields.get("left")
            parsed[name] = column.map(parse) if left is None else column.combine(left, parse)
    return parsed


def _time_column(raw: RowBatch) -> Column | None:
    if {"time", "date"} <= raw.columns.keys():
        return raw.encoded("date").combine(raw.encoded("time"), _with_day)
    return raw.columns.get("time", raw.columns.get("date"))


def _with_day(day: object, time: object) -> object:
    if not is_missing(day) and _HOUR.match(str(time)):
        return f"{str(day).removesuffix(' 00:00:00')} {time}"
    return time
