"""Parses many records at once, with one call for each distinct cell and no object for each record.

The rules stay in `parsing`. Each distinct combination of flags, such as `gold` and `retract`, goes
through `parse_record` once, in a dummy record. Each distinct id, time and value goes through its
field's parser once. Any record that does not come out as a valid annotation goes through
`parse_record` by itself, which also gives the error message.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn, NumberedTexts, distinct_in, encoded, take
from livetally.errors import InputError
from livetally.records import GOLD, Annotation, Edit
from livetally.records.circumstances import CIRCUMSTANCES, parse_seconds, parse_suggested
from livetally.records.decoding import is_too_deep
from livetally.records.edits import Edits
from livetally.records.features import may_be_features
from livetally.records.fields import (
    are_parsed_ids,
    confidence_warning,
    is_missing,
    parse_optional_id,
    parse_time,
    usable_confidence,
)
from livetally.records.parsing import (
    FIELDS,
    FLAGS,
    RecordKind,
    check_unknown_fields,
    heeds_confidence,
    parse_given_value,
    parse_record,
    unchanged,
    warning_about,
)
from livetally.records.stamps import Stamps, stamp_fields, unpack_stamps
from livetally.records.subjects import Subjects, ValueParser

_WORTH_COLUMNS = 80  # records; fewer are parsed sooner one by one
_NO_EDITS = Edits.of(())


class ParsedRecords(NamedTuple):
    """The edits that some records give, and what was wrong with the records."""

    together: Edits  # annotations, none of which is dated after its arrival
    singly: list[Edit]  # the other edits, in order
    errors: dict[int, str]  # by row, in order, like the warnings
    warnings: dict[int, str]

    def edits(self) -> Edits:
        rest = Edits.of(self.singly)
        return Edits.joined([self.together, rest]) if len(self.together.stamps) else rest


def parse_records(
    records: Sequence[object],
    arrivals: Stamps,
    kind: RecordKind,
    parse_value: ValueParser | None = None,
) -> ParsedRecords:
    """Parse many records into edits, with errors and warnings by row.

    The result is the same as calling `parse_record` and `warning_about` on each, but faster.
    """
    if len(records) >= _WORTH_COLUMNS and (cells := _transposed(records, kind.subjects)):
        return parse_columns(cells, partial(take, records), arrivals, kind, parse_value)
    return parse_singly(enumerate(records), arrivals, kind, parse_value)


def parse_columns(
    cells: Mapping[str, Sequence[Any]],
    records_at: Callable[[Ints], Iterable[object]],
    arrivals: Stamps,
    kind: RecordKind,
    parse_value: ValueParser | None = None,
    unreadable: Collection[int] = (),
) -> ParsedRecords:
    """Parse records that come as a column for each field, with the results of `parse_records`.

    `records_at` returns the whole records in some rows, for those that must be parsed one by one.
    That includes the `unreadable` rows, whose cells are ignored.
    """
    columns = _Columns(cells, len(arrivals), unreadable)
    together, warnings = columns.annotations(arrivals, kind, parse_value or kind.parse)
    odd = np.flatnonzero(columns.is_odd)
    numbered = zip(odd.tolist(), records_at(odd) if len(odd) else (), strict=True)
    rest = parse_singly(numbered, arrivals[odd], kind, parse_value)
    warnings = dict(sorted((warnings | rest.warnings).items()))
    return ParsedRecords(together, rest.singly, rest.errors, warnings)


def parse_singly(
    numbered: Iterable[tuple[int, object]],
    arrivals: Stamps,
    kind: RecordKind,
    parse_value: ValueParser | None = None,
) -> ParsedRecords:
    """Parse (row, record) pairs one by one, collecting errors and warnings by row."""
    parsed = ParsedRecords(_NO_EDITS, [], {}, {})
    for (row, record), arrival in zip(numbered, unpack_stamps(arrivals), strict=True):
        try:
            edit = parse_record(record, kind, arrival, parse_value)
        except InputError as error:
            parsed.errors[row] = str(error)
            continue
        parsed.singly.append(edit)
        if warning := warning_about(record, edit, kind):
            parsed.warnings[row] = warning
    return parsed


def _transposed(records: Sequence[Any], subjects: Subjects) -> dict[str, list[Any]] | None:
    """Return a column for each known field, or None if an unknown field nests too deeply."""
    if {*map(type, records)} != {dict}:  # a row with no item is left for `parse_record`
        records = [it if type(it) is dict else {} for it in records]
    names, fields = {*records[0]}, FIELDS.union(subjects.fields, subjects.value_fields)
    if names <= fields and sum(map(len, records)) == len(names) * len(records):
        with suppress(KeyError):  # nearly always, every record has the fields of the first
            return {name: [*map(itemgetter(name), records)] for name in names}
    if not (names := names.union(*records)) <= fields:
        try:
            check_unknown_fields(records)
        except InputError:
            return None
    return {name: [*map(dict.get, records, repeat(name))] for name in names & fields}


class _Columns:
    """Parses records' columns as annotations, and marks the rows that need `parse_record`."""

    def __init__(
        self, cells: Mapping[str, Sequence[Any]], count: int, unreadable: Collection[int]
    ) -> None:
        self._cells, self._blank = cells, DictionaryColumn.constant(None, count)
        self.is_odd = np.zeros(count, bool)
        self.is_odd[[*unreadable]] = True

    def annotations(
        self, arrivals: Stamps, kind: RecordKind, parse_value: ValueParser
    ) -> tuple[Edits, dict[int, str]]:
        """Return the annotations that can be parsed by column, and their warnings by row.

        Every other row is marked in `is_odd`, to be parsed by itself.
        """
        own: Mapping[str, DictionaryColumn] = {}
        if found := kind.subjects.of_columns(self._field, arrivals):
            own, is_plain = found
            self.is_odd |= ~is_plain
        item, has_item = self._ids("item", own)
        (id, _), (annotator, has_annotator) = self._ids("id", own), self._ids("annotator", own)
        self.is_odd |= ~has_item
        if "features" in self._cells:  # on an answer they get a warning
            self.is_odd |= encoded(self._cells["features"]).test(may_be_features)
        stamps, samples = self._stamps(arrivals), self._samples(has_annotator, kind)
        is_retraction = samples.test(lambda it: it and it.value is None)
        parse = partial(parse_given_value, parse_value)
        value = own.get("value") or self._parsed(
            self._cells.get("value", self._blank), parse, is_retraction
        )
        seconds, suggested = self._circumstances(samples, None if own else parse_value)
        warnings: dict[int, str] = {}
        if "confidence" in self._cells and kind.uses_confidence:
            is_heeded = samples.test(lambda it: it and heeds_confidence(it, kind)) & ~self.is_odd
            given = encoded(_replaced(self._cells["confidence"], ~is_heeded, None))
            value = value.combine(
                given.map(usable_confidence),
                lambda it, sure: kind.with_confidence(it, sure) if sure else it,
            )
            said = given.map(confidence_warning)
            rows = np.flatnonzero(said.test(bool))
            warnings = dict(zip(rows.tolist(), said.take(rows), strict=True))
        edits = Edits(
            item,
            _replaced(annotator, samples.test(lambda it: it and it.annotator == GOLD), GOLD),
            _replaced(value, is_retraction, None),
            _replaced(id, is_retraction, None),
            samples.map(lambda it: it and it.familiarity),
            seconds,
            suggested,
            stamps,
        )
        return edits.take(np.flatnonzero(~self.is_odd)) if self.is_odd.any() else edits, warnings

    def _circumstances(
        self, samples: DictionaryColumn, parse_value: ValueParser | None
    ) -> Iterator[Sequence[Any]]:
        """Yield the parsed `seconds` column, and then the parsed `suggested` column.

        A row that needs a warning is marked in `is_odd`, to be parsed by itself. If `parse_value`
        is None, every row with a suggested value is marked too, since the value's meaning then
        depends on the rest of its record.
        """
        of_suggestions = partial(parse_suggested, parse_value or _leave_for_its_record)
        parsers: list[ValueParser] = [parse_seconds, of_suggestions]
        for field, parse in zip(CIRCUMSTANCES, parsers, strict=True):
            if field not in self._cells:
                yield self._blank
                continue
            cells = encoded(self._cells[field])
            if is_too_deep([*cells.distinct]):
                self.is_odd[:] = True
                cells = self._blank
            has_none = samples.test(lambda it: it and (it.value is None or it.annotator == GOLD))
            yield _replaced(self._parsed(cells, parse), has_none, None)

    def _field(self, field: str, parse: ValueParser | None) -> DictionaryColumn:
        """Parse one field's column with `parse`, or as ids if `parse` is None."""
        cells = self._cells.get(field)
        if isinstance(cells, DictionaryColumn) and isinstance(cells.distinct, NumberedTexts):
            return cells  # a reader made these names
        return (
            self._parsed(self._cells.get(field, self._blank), parse)
            if parse
            else encoded(self._ids(field, {})[0])
        )

    def _ids(
        self, field: str, parsed: Mapping[str, DictionaryColumn]
    ) -> tuple[Sequence[Any], Bools]:
        """Return a column of ids, with None for those that are missing, and which rows have one."""
        column = parsed.get(field) or self._cells.get(field, self._blank)
        if field in parsed or are_parsed_ids(distinct_in(column)):
            return column, np.ones(len(column), bool)
        ids = self._parsed(column, lambda raw: parse_optional_id(raw, field))
        return ids, ids.test(bool)

    def _stamps(self, arrivals: Stamps) -> Stamps:
        """Return each row's ordering stamp, using the record's own `time` if it has one.

        A row that is dated after its arrival is marked in `is_odd`, to be parsed by itself.
        """
        if "time" not in self._cells:
            return arrivals
        times = self._parsed(
            self._cells["time"], lambda it: -1 if is_missing(it) else parse_time(it)
        )
        own = np.array([it or 0 for it in times.distinct], np.intp)[times.codes]
        fields = stamp_fields(stamps := arrivals.copy())
        self.is_odd |= own > fields["time"]
        np.copyto(fields["time"], own, where=own >= 0)
        return stamps

    def _samples(self, has_annotator: Bools, kind: RecordKind) -> DictionaryColumn:
        """Return, for each row, a stand-in annotation that shows what its flags mean.

        Each distinct combination of flags, such as `gold` and `retract`, is parsed once in a dummy
        record.
        """
        sample = {name: name for name in kind.subjects.fields} | {"value": "left"}
        records = DictionaryColumn.constant(sample | {"annotator": "any"}, len(has_annotator))
        records = encoded(_replaced(records, ~has_annotator, sample))
        for name in (name for name in FLAGS if name in self._cells):
            records = records.combine(encoded(self._cells[name]), partial(_with_field, name))

        def parse(record: object) -> Annotation:
            edit = parse_record(record, kind, (0, 0, 0, 0), unchanged)
            assert isinstance(edit, Annotation)  # since the record has an item and a value
            if warning := warning_about(record, edit, kind):
                raise InputError(warning)  # so that its rows are parsed singly, and get it
            return edit

        return self._parsed(records, parse)

    def _parsed(
        self, cells: Sequence[Any], parse: Callable[[Any], Any], is_ignored: Bools | None = None
    ) -> DictionaryColumn:
        """Parse each distinct cell. A failure gives None, and marks its rows in `is_odd`."""
        column, results = encoded(cells), []
        has_failed = np.zeros(len(column.distinct), bool)
        for cell in column.distinct:
            try:
                results.append(parse(cell))
            except InputError:
                has_failed[len(results)] = True
                results.append(None)
        if has_failed.any():
            failing = has_failed[column.codes]
            self.is_odd |= failing if is_ignored is None else failing & ~is_ignored
        return DictionaryColumn(results, column.codes)


def _leave_for_its_record(cell: object) -> Any:
    raise InputError("this cell cannot be parsed alone")


def _with_field(name: str, record: dict[str, object], cell: object) -> dict[str, object]:
    return record | {name: cell}


def _replaced(cells: Sequence[Any], rows: Bools, value: object) -> Sequence[Any]:
    if not rows.any():
        return cells
    column = encoded(cells)
    codes = np.where(rows, len(column.distinct), column.codes)
    return DictionaryColumn([*column.distinct, value], codes).compact()
