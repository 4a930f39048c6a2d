"""Parsers of a record's fields, other than its value."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from operator import eq
from typing import Any

from livetally.errors import InputError, quoted
from livetally.records.decoding import decode_json, plain_json
from livetally.records.yes_no import yes_or_no

MAX_TEXT_LENGTH = 2048
MAX_METADATA_BYTES = 16_384
LAST_SECOND = 253_402_300_799  # the end of the year 9999
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_DECIMAL = re.compile(r"-?\d+(\.\d*)?", re.ASCII)


def is_missing(raw: object) -> bool:
    if isinstance(raw, str):
        return not raw.strip()
    return raw is None or (isinstance(raw, float) and math.isnan(raw))


def parse_id(raw: object, field: str) -> str:
    """Return an id as trimmed text. An integer stands for its digits."""
    if (
        type(raw) is str
        and raw.isascii()
        and 0 < len(raw) <= MAX_TEXT_LENGTH
        and raw == raw.strip()
    ):
        return raw
    if is_missing(raw):
        raise InputError(f"{field} is missing")
    if isinstance(raw, str):
        return checked_text(raw, field)
    if isinstance(raw, Integral) and not isinstance(raw, bool):
        return checked_text(str(raw), field)
    raise InputError(f"{field} must be text or an integer, not {quoted(raw)}")


def parse_optional_id(raw: object, field: str) -> str | None:
    return None if raw is None or is_missing(raw) else parse_id(raw, field)


def are_parsed_ids(cells: Sequence[Any]) -> bool:
    """Return whether `parse_id` would leave all these cells unchanged, checking them in bulk."""
    try:
        (joined := "".join(cells)).encode()
    except (TypeError, UnicodeError):
        return False
    if not all(0 < length <= MAX_TEXT_LENGTH for length in {*map(len, cells)}):
        return False
    has_no_spaces = joined.split(maxsplit=1) == [joined]
    return has_no_spaces or all(map(eq, map(str.strip, cells), cells))


def checked_text(raw: str, field: str, longest: int = MAX_TEXT_LENGTH) -> str:
    text = raw.strip()
    if len(text) > longest:
        raise InputError(f"{field} has {len(text):,} characters; the limit is {longest:,}")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(f"{field} {quoted(text)} is not valid UTF-8") from None
    return text


def usable_confidence(raw: object) -> float | None:
    """Return a confidence that is above 0 and at most 1, or None for anything else.

    >>> [usable_confidence(raw) for raw in (0.8, " 0,8", "80 %", 80, 0, "high", True, None)]
    [0.8, 0.8, 0.8, None, None, None, None, None]
    """
    is_percentage = isinstance(raw, str) and (raw := raw.strip()).endswith("%")
    number = bare_number(str(raw)[:-1] if is_percentage else raw) or 0
    number = number / 100 if is_percentage else number
    return number if 0 < number <= 1 else None


def confidence_warning(raw: object) -> str | None:
    """Return a warning if a confidence was given but is unusable. The answer still counts."""
    if is_missing(raw) or usable_confidence(raw):
        return None
    return (
        f"confidence {quoted(raw)} is ignored, and the answer counts in full; "
        "it must be above 0 and at most 1, or a percentage such as 80%"
    )


def bare_number(raw: object) -> float | None:
    """Return a cell as a number, allowing a decimal comma, or None if it is anything else."""
    if isinstance(raw, bool) or not isinstance(raw, str | Real | Decimal):
        return None
    try:
        return float(str(raw).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def parse_metadata(raw: object) -> dict[str, Any]:
    found = decode_json(raw) if isinstance(raw, str) else raw
    if not isinstance(found, Mapping):
        raise InputError(f"metadata must be a JSON object, not {quoted(raw)}")
    try:
        metadata: dict[str, Any] = plain_json(dict(found), MAX_METADATA_BYTES)
    except (ValueError, TypeError) as error:
        raise InputError(f"metadata cannot be kept: {error}") from None
    return metadata


def parse_flag(raw: object) -> bool:
    if is_missing(raw):
        return False
    flag = yes_or_no(raw)
    if flag is None:
        raise InputError(f"retract must be true or false, not {quoted(raw)}")
    return flag


def parse_familiarity(raw: object) -> int | None:
    if is_missing(raw):
        return None
    text = str(raw).strip().removesuffix(".0")
    if text not in {"1", "2", "3", "4", "5", "6", "7"}:
        raise InputError(f"familiarity must be a whole number from 1 to 7, not {quoted(raw)}")
    return int(text)


def parse_time(raw: object) -> int:
    """Parse RFC 3339 or Unix time to microseconds since 1970. A time with no zone is UTC.

    A number is read as seconds, unless that would be after the year 9999, in which case it is read
    as milliseconds. So times in milliseconds work only from 1978 on.

    >>> parse_time(1_770_000_000.25) == parse_time(1_770_000_000_250)
    True
    """
    moment: Any = raw
    if isinstance(raw, str) and _DECIMAL.fullmatch(raw.strip()):
        moment = float(raw)
    elif isinstance(raw, str):
        try:
            moment = datetime.fromisoformat(raw.strip().upper())
        except ValueError:
            moment = None
    if isinstance(moment, datetime):
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH
        if 0 <= since.total_seconds() <= LAST_SECOND:
            return since // timedelta(microseconds=1)
    is_number = isinstance(moment, Real) and not isinstance(moment, bool)
    if is_number and 0 <= moment <= LAST_SECOND * 1000:
        return round(float(moment) * (1e6 if moment <= LAST_SECOND else 1e3))
    raise InputError(
        "time must be RFC 3339, such as 2026-03-01T10:05:00Z, or Unix seconds or milliseconds, "
        f"from 1970 on; got {quoted(raw)}"
    )
