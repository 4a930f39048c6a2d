"""Reads the full report of Appen, formerly CrowdFlower and Figure Eight: a row for each judgment.

Judgments that Appen marks as tainted (untrusted) are left out. On a test question (a "golden
unit"), the `NAME_gold` cell is read as gold if it lists a single answer. Dates have the month
first. The time from `_started_at` to `_created_at` covers a whole page of work, so it is divided
among that page's items.
"""

from collections import Counter
from collections.abc import Iterator, Set

from livetally.io.cells.values import Choices, literal
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.durations import seconds_between
from livetally.io.platforms.flat_tables import sort_columns
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Reader,
    RowsOfFile,
    Submission,
    named_item,
)
from livetally.records.fields import is_missing
from livetally.records.yes_no import yes_or_no


def _recognises(header: Set[str]) -> bool:
    return {"_unit_id", "_worker_id"} <= header


def _is_own(name: str) -> bool:
    return not name or name.startswith(("_", "orig_")) or name.endswith(("_gold", "_gold_reason"))


def _page_of(row: Row) -> int:
    """Return a key for the page of work that a row was on, since Appen times only whole pages."""
    return hash(tuple(str(row.get(it)) for it in ("_worker_id", "_started_at", "_created_at")))


def _reader(rows: RowsOfFile, options: ReadOptions) -> Reader:
    header = {*next(iter(rows()), ())}
    with_ticks, pages = set[str](), Counter[int]()

    def is_answer(name: str, cell: object) -> bool:
        return f"{name}_gold" in header

    def noting_ticks_and_pages() -> Iterator[Row]:
        for row in rows():
            with_ticks.update(name for name, cell in row.items() if len(_lines(cell)) > 1)
            pages[_page_of(row)] += 1
            yield row

    columns = sort_columns(noting_ticks_and_pages(), "_unit_id", _is_own, is_answer, options)

    def answer(name: str, cell: object) -> object:
        """Parse an answer. In a column of check boxes, each line is one ticked option."""
        is_plain = name not in with_ticks or not isinstance(cell, str) or literal(cell) is not None
        return cell if is_plain or is_missing(cell) else Choices(_lines(cell))

    def submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
        is_test = yes_or_no(row.get("_golden"))
        known = {name: row.get(f"{name}_gold") for name in columns.questions if is_test}
        yield Submission(
            named_item(row, options.item_column or ["_unit_id"]),
            row.get("_worker_id"),
            row.get("_created_at"),
            {Question(name): answer(name, row.get(name)) for name in columns.questions},
            # Several lines are the answers that pass the test, and so no single truth.
            {
                Question(name): answer(name, it)
                for name, it in known.items()
                if len(_lines(it)) == 1
            },
            id=row.get("_id"),
            left_out="tainted" * bool(yes_or_no(row.get("_tainted"))),
            data={name: row.get(name) for name in columns.data},
            seconds=seconds_between(
                row.get("_started_at"), row.get("_created_at"), pages[_page_of(row)] or 1
            ),
        )

    return submissions


def _lines(cell: object) -> list[str]:
    return [] if is_missing(cell) else [line for line in str(cell).splitlines() if line.strip()]


PLATFORM = Platform(
    "a CrowdFlower or Appen report",
    _recognises,
    _reader,
    "_unit_id _worker_id _created_at _started_at _id _tainted _golden",
    task_id="_unit_id",
    date_order="mdy",
)
