"""Records as columns, so that a cell is parsed once however many rows have it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import DictionaryColumn, NumberedTexts
from livetally.errors import InputError
from livetally.io.batches import Column, RowBatch, RowNames
from livetally.io.cells.comparisons import joined_fields
from livetally.io.cells.confidences import confidence_in
from livetally.io.cells.times import NO_TIME, parse_times
from livetally.io.cells.values import CellParser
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
        cells: CellParser | None,
        parse_time: Callable[[Any], int],
        in_percent: Callable[[], bool],
    ) -> "RecordBatch":
        """Parse columns that are named as fields. A data frame's need no `cells`.

        `in_percent` says whether the whole table's confidences are percentages.
        """
        names = (name for name in raw.columns if name not in ("time", "date"))
        fields = {name: raw.encoded(name, is_id=name in _ID_FIELDS) for name in names}
        for name in _ID_FIELDS:
            if name in fields and float in {*map(type, fields[name].distinct)}:
                fields[name] = fields[name].map(as_id)
        fields = joined_fields(fields) if "left" in fields else fields
        for flag in ("gold", "audit"):
            if f"is_{flag}" in fields:
                fields[flag] = fields.pop(f"is_{flag}").combine(raw.encoded("annotator"), _is_known)
        if "confidence" in fields:
            parse = partial(confidence_in, is_percentage=in_percent())
            fields["confidence"] = fields["confidence"].map(parse)
        if cells:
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
        """Give each row a name of its own. `start` is the number of rows before this batch."""
        if names is None:
            return self
        rows = np.arange(len(self.fields.places))
        column = DictionaryColumn(NumberedTexts(start + 1 + rows[:, None], names.prefix), rows)
        columns = {**self.fields.columns, names.field: column}
        return self._replace(fields=self.fields._replace(columns=columns))

    def as_known(self, role: str) -> "RecordBatch":
        """Make "gold" or "audit" records of the rows. Their `id` is not an annotation's."""
        left_out = ("annotator", "id", "gold", "audit")
        columns = {name: it for name, it in self.fields.columns.items() if name not in left_out}
        columns[role] = DictionaryColumn.constant(True, len(self.fields.places))
        return self._replace(fields=self.fields._replace(columns=columns))

    def edits(self, intake: Intake, skipped: Skipped) -> Edits:
        """Check the records against the intake's kind, and report what is wrong with them."""
        fields, arrivals = self.fields, intake.arrivals(len(self.fields.places))
        if self.times is not None:
            np.copyto(stamp_fields(arrivals)["time"], self.times, where=self.times != NO_TIME)

        def records_at(rows: Ints) -> Iterator[object]:
            return (record for _, record in fields.take(rows).rows())

        parsed = parse_columns(
            fields.columns, records_at, arrivals, intake.kind, None, fields.faults
        )
        skipped.add_faults(parsed, fields.places)
        return parsed.edits().as_stored()

    def records(self) -> Iterator[tuple[Any, Any]]:
        """Yield each record with its place. An unreadable one is an InputError."""
        columns = {**self.fields.columns}
        if self.times is not None:
            spelled = np.datetime_as_string(self.times.astype("datetime64[us]"), timezone="UTC")
            columns["time"] = np.where(self.times == NO_TIME, "", spelled).tolist()
        return self.fields._replace(columns=columns).rows()


def as_id(cell: object) -> object:
    """Undo what one missing cell does to a pandas column of integer ids."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _SPREADSHEET_INTEGERS:
        return int(cell)
    return cell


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

    parsers: dict[str, Callable[[Any], object]] = {"value": value, OPTIONS: cells.options}
    if {"value", "left"} <= fields.keys():
        return {"value": fields["value"].combine(fields["left"], value)}
    return {name: fields[name].map(parse) for name, parse in parsers.items() if name in fields}


def _time_column(raw: RowBatch) -> Column | None:
    if {"time", "date"} <= raw.columns.keys():
        return raw.encoded("date").combine(raw.encoded("time"), _with_day)
    return raw.columns.get("time", raw.columns.get("date"))


def _with_day(day: object, time: object) -> object:
    if not is_missing(day) and _HOUR.match(str(time)):
        return f"{str(day).removesuffix(' 00:00:00')} {time}"
    return time
