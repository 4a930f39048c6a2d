"""Totals each annotator's answers, time spent and accuracy in a period, for paying a team."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

from livetally.engine.explain.what_if import WhatIf
from livetally.engine.store.items import Item
from livetally.errors import InputError
from livetally.io import writers as writing
from livetally.kinds.base import Kind, Outcome
from livetally.records import GOLD, Annotation
from livetally.records.fields import LAST_SECOND, parse_time
from livetally_stream.config import Config
from livetally_stream.service import OpenProject, connect
from livetally_stream.store.items.reader import IdRange

_DAY = 86_400 * 10**6


class Period(NamedTuple):
    """A span of time in microseconds since 1970, which includes `start` and excludes `end`."""

    start: int
    end: int

    @classmethod
    def parse(cls, since: str, until: str) -> Self:
        """Read two dates or times, either of which may be empty. A date is a whole day in UTC.

        >>> Period.parse("1970-01-01T00:00:01Z", "1970-01-01")
        Period(start=1000000, end=86400000000)
        """
        start = _moment("since", since, 0) if since else 0
        end = _moment("until", until, _DAY) if until else (LAST_SECOND + 1) * 10**6
        if end <= start:
            raise InputError("until must be later than since")
        return cls(start, end)


def _moment(name: str, text: str, into_a_day: int) -> int:
    try:
        with suppress(ValueError):
            day = date.fromisoformat(text.strip())
            return (day - date(1970, 1, 1)).days * _DAY + into_a_day
        return parse_time(text)
    except InputError as error:
        raise InputError(f"{name} must be a date such as 2026-03-01, or else {error}") from None


@dataclass(slots=True)
class _Work:
    """One annotator's running totals of answers, time and scores in the period."""

    answers: int = 0
    timed: int = 0
    milliseconds: int = 0
    checked: int = 0
    score: float = 0.0
    gold_n: int = 0
    gold_score: float = 0.0

    def add(self, answer: Annotation, score: float | None, is_gold: bool) -> None:
        self.answers += 1
        if answer.seconds is not None:
            self.timed += 1
            self.milliseconds += round(1000 * answer.seconds)
        if score is not None:
            self.checked, self.score = self.checked + 1, self.score + score
            self.gold_n, self.gold_score = self.gold_n + is_gold, self.gold_score + score * is_gold

    def row(self) -> dict[str, Any]:
        return {
            "answers": self.answers,
            "timed": self.timed,
            "seconds": self.milliseconds / 1000 if self.timed else None,
            "checked": self.checked,
            "accuracy": self.score / self.checked if self.checked else None,
            "gold_n": self.gold_n,
            "gold_accuracy": self.gold_score / self.gold_n if self.gold_n else None,
        }


def timesheet_export(
    config: Config, name: str, period: Period, annotator: str | None, format: writing.Format
) -> Iterator[bytes]:
    """Read every item once, and encode a row for each annotator who answered in the period."""
    with connect(config) as service, service.reading(name) as opened:
        rows = [*_rows(opened, period, annotator)]
    return writing.encode(rows, writing.TIMESHEET_COLUMNS, format)


def _rows(opened: OpenProject, period: Period, annotator: str | None) -> Iterator[dict[str, Any]]:
    work = defaultdict[str, _Work](_Work)
    for items in opened.items.scan(IdRange("", None)):
        for answer, score, is_gold in _scored(opened, items, period, annotator):
            work[answer.annotator].add(answer, score, is_gold)
    for names in writing.in_chunks(sorted(work)):
        flags = {it["annotator"]: it["flag"] for it in opened.annotators.states(names)}
        for it in names:
            standing = {"flag": flags.get(it), "banned": it in opened.project.bans}
            yield {"annotator": it, **work[it].row(), **standing}


def _scored(
    opened: OpenProject, items: Mapping[str, Item], period: Period, annotator: str | None
) -> Iterator[tuple[Annotation, float | None, bool]]:
    """Yield (answer, score, whether the item is gold) for these items' answers in the period.

    The score is the answer's similarity to the item's gold, or to the estimate from the other
    answers. It is None if there is neither to compare with.
    """
    kind = opened.model.kind
    answers = [
        it
        for name, item in items.items()
        for it in item.answers(name)
        if it.annotator != GOLD
        and annotator in (None, it.annotator)
        and period.start <= it.stamp[0] < period.end
    ]
    # A pair's estimate already comes from the other pairs alone.
    shared = {
        it.item: item
        for it in answers
        if (item := items[it.item]).outcome.n > 1 and not (item.outcome.gold or kind.compares)
    }
    held_out = WhatIf(opened, opened.calibration, shared).held_out_outcomes() if shared else {}
    for it in answers:
        outcome = items[it.item].outcome
        if outcome.exists and (outcome.gold or outcome.n > 1 or kind.compares):
            # An answer that is banned or set aside has no part in the item's estimate.
            standard = held_out.get((it.item, it.annotator), outcome)
            yield it, _similarity(kind, it.value, standard), outcome.gold
        else:
            yield it, None, False


def _similarity(kind: Kind[Any], value: Any, outcome: Outcome) -> float:
    if value == outcome.estimate:
        return 1.0
    try:
        given = kind.certain(value)
    except InputError:  # a class that was added during the scan
        return 0.0
    fits = kind.size(given.estimate) == kind.size(outcome.estimate)
    return 1 - kind.distance(given, outcome) if fits else 0.0
