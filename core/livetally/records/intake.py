"""Parsing of a file's or a caller's records into edits, with a count of those skipped."""

import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Self

from livetally.errors import InputError, SkippedRecordsWarning
from livetally.kinds.base import Kind
from livetally.records import Edit, parse_record

_SHOWN = 10


class Skipped:
    """Counts the records left out, and keeps the place and cause of the first few."""

    def __init__(self, unit: str, *, strict: bool = False) -> None:
        self.count = 0
        self._unit, self._strict = unit, strict
        self.first: list[str] = []

    def add(self, place: int | str, cause: str) -> None:
        description = f"{self._unit} {place}: {cause}"
        if self._strict:
            raise InputError(description) from None
        self.count += 1
        if self.count <= _SHOWN:
            self.first.append(description)

    def include(self, others: Self) -> None:
        self.count += others.count
        self.first = [*self.first, *others.first][:_SHOWN]

    def notice(self) -> str:
        more = [f"and {self.count - _SHOWN:,} more"] if self.count > _SHOWN else []
        heading = f"skipped {self.count:,} record{'s' * (self.count != 1)}:"
        return "\n  ".join([heading, *self.first, *more])

    def warn(self, stacklevel: int) -> None:
        if self.count:
            warnings.warn(self.notice(), SkippedRecordsWarning, stacklevel=stacklevel + 1)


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
            arrival = (self.now, 0, self._sequence, 0)
            try:
                yield parse_record(record, self.kind, arrival)
            except InputError as error:
                skipped.add(place, str(error))
