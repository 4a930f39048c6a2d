"""Parses a column of times: ISO 8601 and Unix times in bulk, and other forms one by one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError
from livetally.io.batches import (
    Column,
    arrow_integers,
    as_arrow,
    as_numpy,
    dictionary_encode,
    is_arrow_text,
)
from livetally.records.fields import LAST_SECOND, is_missing

NO_TIME = -1

_DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_CLOCK = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_ZONES = {f"^{_DAY}{_CLOCK}(Z|[+-][01]\\d:[0-5]\\d)$": "UTC", f"^{_DAY}({_CLOCK})?$": None}
_UNIX = r"^\d{9,13}(\.\d*)?$"  # seconds or milliseconds; 8 or 14 digits may spell a date


def parse_times(
    column: Column, parse_one: Callable[[Any], int]
) -> tuple[Ints, dict[int, InputError]]:
    """Return each row's microseconds since 1970, or NO_TIME, and the errors by row."""
    if isinstance(column := as_arrow(column), Sequence):
        times, rest = np.full(len(column), NO_TIME), np.arange(len(column))
    else:
        times = _in_usual_forms(column)
        rest = np.flatnonzero(times == NO_TIME)
        column = column.take(arrow_integers(rest)) if len(rest) else []

    def parsed(cell: object) -> int | InputError:
        try:
            return NO_TIME if is_missing(cell) else parse_one(cell)
        except InputError as error:
            return error

    found = dictionary_encode(column).map(parsed)
    numbers = [it if isinstance(it, int) else NO_TIME for it in found.distinct]
    times[rest] = np.array(numbers, np.intp)[found.codes]
    bad = np.flatnonzero(found.test(lambda it: isinstance(it, InputError)))
    return times, dict(zip(rest[bad].tolist(), found.take(bad), strict=True))


def _in_usual_forms(column: Any) -> Ints:
    import pyarrow as pa
    from pyarrow import compute, types

    def fill(is_wanted: Any, cells: Any, convert: Callable[[Any], Any]) -> None:
        rows = as_numpy(compute.indices_nonzero(is_wanted))
        if not len(rows):
            return
        with suppress(pa.ArrowInvalid):  # 30 February
            times[rows] = convert(cells if len(rows) == len(cells) else cells.filter(is_wanted))

    def from_stamps(cells: Any, zone: str | None) -> Any:
        return as_numpy(cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()))

    def from_unix(cells: Any) -> Any:
        unix = as_numpy(cells.cast(pa.float64()))
        return np.rint(np.where(unix > LAST_SECOND, unix / 1e3, unix) * 1e6)

    times, sort = np.full(len(column), NO_TIME), column.type
    if not len(column):
        return times
    if types.is_timestamp(sort):
        fill(column.is_valid(), column, partial(from_stamps, zone=sort.tz))
    elif types.is_integer(sort) or types.is_floating(sort) or is_arrow_text(column):
        text = column.cast(pa.large_string())
        forms: dict[str, Callable[[Any], Any]] = {
            it: partial(from_stamps, zone=zone) for it, zone in _ZONES.items()
        }
        for pattern, convert in (forms | {_UNIX: from_unix}).items():
            if (times == NO_TIME).any():
                fill(compute.match_substring_regex(text, pattern), text, convert)
    times[(times < 0) | (times > LAST_SECOND * 10**6)] = NO_TIME
    return times
