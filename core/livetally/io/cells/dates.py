"""Parsing of dates and times as spreadsheets and platforms write them.

ISO 8601, Unix time in any unit, and months by name are understood, as are the abbreviations of US
and central European zones. A time with no zone is in UTC.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

from propcache.api import cached_property

from livetally.errors import AmbiguityError, InputError, quoted
from livetally.memo import Memo
from livetally.records.fields import LAST_SECOND, parse_time

_NUMBER = re.compile(r"\d+([.,]\d*)?", re.ASCII)
_COMPACT = re.compile(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?", re.ASCII)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
_CLOCK = re.compile(r"(?<![\d:.+-])(\d\d?):([0-5]\d):([0-5]\d)(?![\d:])", re.ASCII)
# Only the abbreviations of zones that are unambiguous on the platforms that write them.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4},
}
_DIFFERENT_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))


class DateParser:
    """Parses times. If day and month could be either way round, the file's other dates decide."""

    def __init__(
        self, order: str | None, others: Callable[[], Iterable[str]], usual: str = ""
    ) -> None:
        """Set how to read a date such as 01/02/2026, whose day and month are ambiguous.

        `order` is the user's choice, such as "dmy". Without it, `others` is called for the file's
        other dates. If those do not decide, `usual` does, which is the order that the platform
        writes.
        """
        self._order, self._others, self._usual = order, others, usual
        self._parse_hour = Memo(self._parse_slowly, 2**22).__getitem__
        self.needed_order = False

    def microseconds(self, cell: object) -> int:
        if isinstance(cell, InputError):
            raise cell
        return parse_time(self.normalise(cell))

    def normalise(self, cell: object) -> object:
        """Convert a cell to RFC 3339 or Unix seconds."""
        if isinstance(cell, date):
            return cell.isoformat()
        if isinstance(cell, str | int) and _COMPACT.fullmatch(str(cell).strip()):
            return self._parse_free_form(str(cell).strip()).isoformat()
        if isinstance(cell, str) and _NUMBER.fullmatch(cell := cell.strip()):
            cell = float(cell.replace(",", "."))
        if isinstance(cell, int | float):
            # Milliseconds, microseconds or nanoseconds would each lie beyond the year 9999.
            scales = (1, 10**3, 10**6, 10**9)
            scale = next((it for it in scales if cell <= LAST_SECOND * it), 1)
            return cell if scale == 1 else cell / scale
        if not isinstance(cell, str) or not cell:
            return cell
        with suppress(ValueError):
            return datetime.fromisoformat(cell).isoformat()
        return self._parse_free_form(cell).isoformat()

    def _parse_free_form(self, text: str) -> datetime:
        """Parse a time in any notation. dateutil is slow, so its result is cached for each hour."""
        if clock := _CLOCK.search(text):
            with suppress(InputError):  # its message would misquote the time
                hour = self._parse_hour(f"{text[: clock.end(1)]}:00:00{text[clock.end() :]}")
                return hour.replace(minute=int(clock[2]), second=int(clock[3]))
        return self._parse_slowly(text)

    def _parse_slowly(self, text: str) -> datetime:
        from dateutil import parser

        shown = _possible_orders(text)
        order = self._order_of(text, shown) if shown else ""
        rules = parser.parserinfo(dayfirst=order == "dmy", yearfirst=order == "ymd")
        # The library reads GMT+2 as POSIX does, two hours behind. People mean ahead.
        offset_only = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text).split(" (")[0]
        try:
            # dateutil fills missing parts from a default, so two defaults reveal a partial date.
            first, second = (
                parser.parse(offset_only, rules, default=day, tzinfos=_zone)
                for day in _DIFFERENT_DEFAULTS
            )
            if first != second:
                raise ValueError("it lacks a day, a month or a year")
        except (ValueError, ArithmeticError) as error:
            cause = "" if isinstance(error, parser.ParserError) else f": {error}"
            raise InputError(
                f"the time {quoted(text)} cannot be read{cause}; --ignore-column does without it"
            ) from None
        return first

    def _order_of(self, text: str, shown: set[str]) -> str:
        self.needed_order = True
        if self._order and self._order not in shown:
            raise InputError(f"the time {quoted(text)} is not in the order {self._order}")
        if self._order or len(shown) == 1:
            return self._order or min(shown)
        parts = _DAY_AND_MONTH.search(text)
        assert parts
        # No one puts the month first with dots between.
        seen = self._orders_seen or {"dmy" if parts[2] == "." else self._usual} - {""}
        if (len(seen) == 1 and seen <= shown) or (
            int(parts[1]) == int(parts[3]) and "ymd" not in shown
        ):
            return min(seen & shown or shown)
        raise AmbiguityError(
            f"{quoted(text)} could be in the order {' or '.join(sorted(shown))}; "
            "say which with --date-order"
        )

    @cached_property
    def _orders_seen(self) -> set[str]:
        return {min(shown) for shown in map(_possible_orders, self._others()) if len(shown) == 1}


def _possible_orders(text: str) -> set[str]:
    """Return the orders, such as dmy, in which a numeric date is valid."""
    parts = _DAY_AND_MONTH.search(text)
    months = {"mdy": parts[1], "dmy": parts[3]} if parts else {}
    if parts and parts[2] == "-" and len(parts[4]) == 2:
        months["ymd"] = parts[3]
    return {order for order, month in months.items() if int(month) <= 12}


def _zone(name: str | None, seconds: int | None) -> timezone | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name and name not in _ZONES:
        raise ValueError(f"the zone {name} is unknown or has several meanings")
    return timezone(timedelta(hours=_ZONES[name])) if name else None
