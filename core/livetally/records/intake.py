"""Parsing of a file's or a caller's records into edits, with a count of those skipped."""

import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Self

from livetally.errors import InputError, RecordWarning, SkippedRecordsWarning
from livetally.kinds.base import Kind
from livetally.records import Edit, Stamp
from livetally.records.parsing import parse_record, warning_about

_SHOWN = 10


class Skipped:
    """Counts the records left out, and those used with a warning. Keeps the first few of each."""

    def __init__(self, unit: str, *, strict: bool = False) -> None:
        self.count = self._warned = 0
        self._unit, self._strict = unit, strict
        self.first: list[str] = []
        self._first_warnings: list[str] = []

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

    def include(self, others: Self) -> None:
        self.count += others.count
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
    """Return one notice that lists the first of some records, or none if there are none."""
    more = [f"and {count - _SHOWN:,} more"] if count > _SHOWN else []
    heading = f"{verb} {count:,} record{'s' * (count != 1)}:"
    return ["\n  ".join([heading, *first, *more])] if count else []


class Intake:
    """Parses records, and stamps them as a log would: by the time of reading, then by order."""

    def __init__(self, kind: Kind[Any], now: int | None = None, sequence: int = 0) -> None:
        """Files that are read side by side share a fixed `now`, and differ in their `sequence`."""
        self.kind, self._fixed_now = kind, now
        self.now, self._sequence = 0, sequence

    def reserve(self, count: int) -> int:
        """Take places in the order for records that are parsed elsewhere. Returns the first."""
        self.now = self._fixed_now or self.now or time.time_ns() // 1000
        self._sequence += count
        return self._sequence - count + 1

    def edits(
        self, records: Iterable[tuple[int | str, object]], skipped: Skipped
    ) -> Iterator[Edit]:
        self.now = self._fixed_now or max(self.now, time.time_ns() // 1000)
        for place, record in records:
            self._sequence += 1
            if edit := self.parse(record, place, (self.now, 0, self._sequence, 0), skipped):
                yield edit

    def parse(
        self, record: object, place: int | str, arrival: Stamp, skipped: Skipped
    ) -> Edit | None:
        """Parse one record, and report what is wrong with it."""
        try:
            edit = parse_record(record, self.kind, arrival)
        except InputError as error:
            skipped.add(place, str(error))
            return None
        if warning := warning_about(record, edit, self.kind):
            skipped.add_warning(place, warning)
        return edit
