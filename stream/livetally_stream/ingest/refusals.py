"""How refused records are kept in the log, so that they can be inspected but never count.

The API logs the records that it refuses, marked as refused. Workers then report and keep them like
any other rejection.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from livetally.errors import InputError, quoted
from livetally.records import Stamp
from livetally.records.decoding import UndecodableError

_MARK, _COUNT = "livetally.refused", "livetally.count"
_EXCERPT_CHARACTERS = 2000
# What a request's refusals may take of the log before they are run together.
_FREE_CHARACTERS, _FOR_EACH_CHARACTER = 4000, 4


class Refusal(NamedTuple):
    reason: str
    text: str  # the start of the record, or a line for each record
    records: int = 1  # 0 for a warning about a record that counts

    def for_log(self) -> dict[str, Any]:
        count = {_COUNT: self.records} if self.records > 1 else {}
        return {_MARK: [self.reason, self.text], **count}

    def at(self, arrival: Stamp) -> dict[str, Any]:
        """Return this refusal as the API reports it, with the record's place in the log."""
        place = dict(zip(("partition", "offset", "index"), arrival[1:], strict=True))
        count = {"count": self.records} if self.records != 1 else {}
        return {**place, "reason": self.reason, "record": self.text, **count}


def excerpt(record: object) -> str:
    """Return the start of a refused record, as text."""
    if isinstance(record, UndecodableError):
        return record.content[:_EXCERPT_CHARACTERS].decode(errors="backslashreplace")
    if isinstance(record, InputError):  # a file's row that could not be read
        return ""
    try:
        return msgspec.json.encode(record).decode()[:_EXCERPT_CHARACTERS]
    except (ValueError, TypeError, RecursionError):
        return quoted(record)


def condensed(refusals: Iterable[Refusal]) -> Iterator[Refusal]:
    """Merge consecutive refusals where their reasons would take far more room than their records.

    A merged refusal keeps only the first reason. This bounds what a request of many tiny bad
    records adds to the log.
    """
    allowance, run, length = _FREE_CHARACTERS, list[Refusal](), 0
    for refusal in refusals:
        allowance += (_FOR_EACH_CHARACTER - 1) * len(refusal.text)
        if allowance >= 0 or length + len(refusal.text) > _EXCERPT_CHARACTERS:
            yield from _joined(run)
            run, length = [], 0
            allowance -= len(_MARK) + len(refusal.reason)
        run.append(refusal)
        length += len(refusal.text) + 1
    yield from _joined(run)


def refusal_in(record: object) -> Refusal | None:
    """Return the `Refusal` in a logged record that the API marked as refused, or else None."""
    if isinstance(record, dict) and _MARK in record:
        match record[_MARK], record.get(_COUNT, 1):
            case [str(reason), str(text)], int(count) if _is_unicode(reason + text):
                count = min(max(count, 1), text.count("\n") + 1)
                return Refusal(reason[:_EXCERPT_CHARACTERS], text[:_EXCERPT_CHARACTERS], count)
    return None


def count_records(rejections: Iterable[Mapping[str, Any]]) -> int:
    return sum(rejection.get("count", 1) for rejection in rejections)


def _joined(run: list[Refusal]) -> list[Refusal]:
    return [Refusal(run[0].reason, "\n".join(it.text for it in run), len(run))] if run else []


def _is_unicode(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text
