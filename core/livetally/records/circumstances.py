"""How an answer was given: the `seconds` that it took, and the value that was `suggested`.

The code calls these two fields its *circumstances*. A bad value in either never rejects the answer:
it is left out, with a warning.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec

from livetally.errors import InputError, quoted
from livetally.records import Annotation
from livetally.records.fields import bare_number, is_missing
from livetally.records.subjects import ValueParser

CIRCUMSTANCES = ("seconds", "suggested")
MOST_SECONDS = 10**9

# An item's limit counts only its answers' bytes, so a suggestion's are bounded by its answer's.
_FREE_BYTES, _MOST_BYTES = 1024, 250_000

_encode = msgspec.json.Encoder().encode


def parse_seconds(raw: object) -> float | None:
    """Return a duration, to the millisecond.

    >>> [parse_seconds(raw) for raw in (3, " 2,5", 0.12345, "")]
    [3.0, 2.5, 0.123, None]
    """
    if isinstance(raw, timedelta):
        raw = raw.total_seconds()
    number = raw if type(raw) is float or type(raw) is int else bare_number(raw)
    if number is not None and 0 <= number <= MOST_SECONDS:
        return round(number * 1000) / 1000
    if is_missing(raw):
        return None
    raise InputError(f"it must be a number from 0 to {MOST_SECONDS:,}, not {quoted(raw)}")


def parse_suggested(parse_value: ValueParser, raw: object, answer: Any = None) -> Any:
    """Parse a suggested value, or return None if there is none.

    Raises InputError if it is invalid, or far larger than the parsed `answer` that it goes with.
    """
    if is_missing(raw):
        return None
    packed = parse_value(raw)
    if (size := len(_encode(packed))) > _FREE_BYTES:
        most = min(_FREE_BYTES + 2 * len(_encode(answer)), _MOST_BYTES)
        if size > most:
            raise InputError(f"it takes {size:,} bytes as JSON, and this answer allows {most:,}")
    return packed


def add_circumstances(
    answer: Annotation, record: Mapping[str, Any], parse_value: ValueParser
) -> None:
    """Set the answer's `seconds` and `suggested` from its record, skipping any that is invalid."""
    with suppress(InputError):
        answer.seconds = parse_seconds(record.get("seconds"))
    with suppress(InputError):
        answer.suggested = parse_suggested(parse_value, record.get("suggested"), answer.value)


def circumstances_warning(
    answer: Annotation, record: Mapping[str, Any], parse_value: ValueParser
) -> str | None:
    """Return a warning if the record's `seconds` or `suggested` was invalid, and so ignored."""
    field = "seconds"
    try:
        if answer.seconds is None:
            parse_seconds(record.get(field))
        if answer.suggested is None:
            parse_suggested(parse_value, record.get(field := "suggested"), answer.value)
    except InputError as error:
        return f"{field} is ignored, and the answer counts without it: {error}"
    return None
