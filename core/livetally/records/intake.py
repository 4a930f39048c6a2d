"""Parsing of a file's or a caller's records into edits, with a count of those skipped."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Self

import numpy as np

from livetally.errors import InputError, RecordWarning, SkippedRecordsWarning
from livetally.records import Edit
from livetally.records.bulk import ParsedRecords, parse_records, parse_singly
from livetally.records.parsing import RecordKind
from livetally.records.stamps import PACKED_STAMP, Stamps, stamp_fields

_SHOWN = 10
_RECORDS_AT_ONCE = 1000


class Skipped:
    """Counts the records left out, and those used with a warning. Keeps the first few of each."""

    def __init__(self, unit: str, *, strict: bool = False) -> None:
        self.count = self._warned = 0
        # A reader counts its rows here, and among them the answers that are not empty.
        self.rows = self.answers = self.skipped_answers = 0
        self._unit, self._strict = unit, strict
        self.first: list[str] = []
        self._first_warnings: list[str] = []

    @property
    def are_most_answers(self) -> bool:
        return 2 * self.skipped_answers > self.answers

    def add(self, place: int | str, cause: str) -> None:
        description = f"{self._unit} {place}: {cause}"
        if self._strict:
            raise InputError(description) from None
        self.count += 1
        if self.count <= _SHOWN:
            self.first.append(description)

    def add_warning(self, place: int | str, warning: str) -> None:
        self._warned += 1
        if self._warned <= _SHOWN:
            self._first_warnings.append(f"{self._unit} {place}: {warning}".lstrip())

    def add_faults(self, parsed: ParsedRecords, places: Sequence[int | str]) -> None:
        """Count parsed records' errors and warnings. `places` has each row's line or index."""
        for row, cause in parsed.errors.items():
            self.add(places[row], cause)
        for row, warning in parsed.warnings.items():
            self.add_warning(places[row], warning)

    def include(self, others: Self) -> None:
        self.count += others.count
        self.rows += others.rows
        self.answers += others.answers
        self.skipped_answers += others.skipped_answers
        self._warned += others._warned
        self.first = [*self.first, *others.first][:_SHOWN]
        self._first_warnings = [*self._first_warnings, *others._first_warnings][:_SHOWN]

    def notices(self) -> list[str]:
        return [*self.warning_notices(), *_listing("skipped", self.count, self.first)]

    def warning_notices(self) -> list[str]:
        return _listing("used, with a warning,", self._warned, self._first_warnings)

    def warn(self, stacklevel: int) -> None:
        for text in self.warning_notices():
            warnings.warn(text, RecordWarning, stacklevel=stacklevel + 1)
        for text in _listing("skipped", self.count, self.first):
            warnings.warn(text, SkippedRecordsWarning, stacklevel=stacklevel + 1)


def _listing(verb: str, count: int, first: list[str]) -> list[str]:
    """Return a notice that counts some records and shows the first few, as a one-element list.

    The list is empty if `count` is 0.
    """
    if not count:
        return []
    more = [f"and {count - _SHOWN:,} more"] if count > _SHOWN else []
    heading = f"{verb} {count:,} record{'s' * (count != 1)}:"
    return ["\n  ".join([heading, *first, *more])]


class Intake:
    """Parses records from a file or a caller, and stamps them by time of reading and order."""

    def __init__(self, kind: RecordKind, now: int | None = None, sequence: int = 0) -> None:
        """Set up an intake. Files read in parallel share one `now`, and differ in `sequence`.

        `now` fixes the stamps' time, in microseconds. `sequence` is where their numbering starts.
        """
        self.kind, self._fixed_now = kind, now
        self.now, self._sequence = 0, sequence

    def arrivals(self, count: int) -> Stamps:
        """Return stamps (the time, then a running number) that order the next `count` records."""
        self.now = self._fixed_now or max(self.now, time.time_ns() // 1000)
        fields = stamp_fields(stamps := np.zeros(count, PACKED_STAMP))
        first, self._sequence = self._sequence + 1, self._sequence + count
        fields["time"], fields["offset"] = self.now, np.arange(first, first + count)
        return stamps

    def parse(self, records: Sequence[object], skipped: Skipped) -> ParsedRecords:
        """Parse a list of records, and report errors and warnings to `skipped` by list index."""
        parsed = parse_records(records, self.arrivals(len(records)), self.kind)
        skipped.add_faults(parsed, range(len(records)))
        return parsed

    def edits(
        self, records: Iterable[tuple[int | str, object]], skipped: Skipped
    ) -> Iterator[Edit]:
        """Parse (place, record) pairs, and yield their edits in order.

        A bad record is reported to `skipped` by its place, such as its line number.
        """
        remaining = iter(records)
        while chunk := [*islice(remaining, _RECORDS_AT_ONCE)]:
            places, listed = zip(*chunk, strict=True)
            parsed = parse_singly(enumerate(listed), self.arrivals(len(chunk)), self.kind)
            skipped.add_faults(parsed, places)
            yield from parsed.singly
