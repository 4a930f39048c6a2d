"""Works out how many seconds an answer took, from the times in a platform's export."""

from livetally.errors import InputError
from livetally.io.cells.dates import DateParser
from livetally.records.fields import bare_number, is_missing

# Where a date could be read either way round, the platforms put the month first.
_DATES = DateParser(None, tuple, "mdy")


def seconds_in(cell: object, shared_by: int = 1) -> float | None:
    """Return a cell's seconds divided among `shared_by` answers, or None if it has no duration.

    Platforms write 0 where they measured nothing, so 0 gives None.
    """
    seconds = bare_number(cell)
    return seconds / shared_by if seconds and seconds > 0 else None


def seconds_between(start: object, end: object, shared_by: int = 1) -> float | None:
    """Return each answer's share of the time between two moments, if both can be read.

    >>> seconds_between("8/2/2015 23:59:30", "8/3/2015 00:00:30", shared_by=4)
    15.0
    """
    if is_missing(start) or is_missing(end):
        return None
    try:
        return seconds_in((_DATES.microseconds(end) - _DATES.microseconds(start)) / 1e6, shared_by)
    except InputError:
        return None
