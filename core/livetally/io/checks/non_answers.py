"""Leaves out rows that are not real answers: placeholders, blanks, and items never reached."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.errors import quoted
from livetally.io.batches import RowBatch
from livetally.io.cells.numerals import readings
from livetally.io.cells.values import SINGLE_LABELS, is_empty
from livetally.io.options import Notes, ReadOptions
from livetally.records.fields import bare_number, is_missing
from livetally.settings import Settings

_NULLS = ("na", "nan", "null", "#n/a")  # these get a notice even among labels
_TEXTS = {*_NULLS, "n/a", "<na>", "none", "nil", "missing", "\\n", "-", "--", ".", "?"}
_CODES = {-1, -7, -8, -9, -66, -77, -88, -97, -98, -99, -888, -999, -9999, -99999, 99, 999, 9999}
_SPELLINGS = {
    f"{sign}{abs(code)}{end}": code
    for code in _CODES
    for sign in (("-", "−") if code < 0 else ("",))
    for end in ("", ".0", ",0", ".00")
}
_TRUTHS = {"true": 1.0, "false": 0.0}
_LONGEST_SCALE = 10
_UNLIKELY = 1 / 8  # that someone's last answers would all be empty by chance


class Answered:
    """Filters a file's rows, dropping the rows whose value stands for no answer, such as NA or -99.

    Such a placeholder is dropped only if the column's other values are numbers, and it is not one
    of the project's classes. In a column of words, NA counts as an ordinary label, unless the
    `missing` option says that it means no answer.
    """

    def __init__(
        self,
        read: Callable[[Notes], Iterable[RowBatch]],
        may_be_blank: bool,
        settings: Settings,
        options: ReadOptions,
    ) -> None:
        """Filter the rows that `read` yields. With `may_be_blank`, rows with no value are dropped.

        Otherwise such rows are kept, and are later reported as errors.
        """
        self._read, self._may_be_blank = read, may_be_blank
        self._kind, self._missing = settings.kind, options.missing
        self._classes = {*map(_key, (*(settings.classes or ()), *(settings.aliases or ())))}

    def batches(self, notes: Notes) -> Iterator[RowBatch]:
        for batch in self._read(notes):
            is_compared = "left" in batch.columns and "item" not in batch.columns
            if "value" in batch.columns and (self._missing or not is_compared):
                batch = self._without_placeholders(batch, notes)
            if self._may_be_blank:
                batch = _without(batch, is_missing, "no answer", notes)
            yield batch

    def _without_placeholders(self, batch: RowBatch, notes: Notes) -> RowBatch:
        def is_marked(cell: object) -> bool:
            return not is_missing(cell) and str(cell).strip() in self._missing

        def is_placeholder(cell: object) -> bool:
            return isinstance(cell, str | int | float) and cell in found

        batch = batch._replace(columns={**batch.columns, "value": batch.encoded("value")})
        if any(self._missing):
            batch = _without(batch, is_marked, "marked as missing", notes)
        if "" in self._missing or notes.left_out["marked as missing"]:
            notes.used.add("missing")
        cells = () if "" in self._missing else batch.encoded("value").compact().distinct
        found = self._placeholders_among(cells, notes)
        return _without(batch, is_placeholder, "a placeholder", notes) if found else batch

    def _placeholders_among(self, cells: Collection[object], notes: Notes) -> set[object]:
        """Return the distinct `cells` that stand for no answer, and warn of each such guess."""
        if self._kind not in ("", *SINGLE_LABELS, "number"):
            return set()
        candidates = {it for it in cells if _key(it) not in (None, *self._classes)}
        if not candidates:
            return set()
        # These cells may already show that they are no placeholders, which saves a pass.
        numbers = _numbers(cells)
        found = {it for it in candidates if numbers == set() or self._fits(_key(it), numbers)}
        found = {it for it in found if self._fits(_key(it), self._all_numbers)}
        if found:
            listed = quoted(sorted({str(it).strip() for it in found}))
            notes.warn(f"among numbers, {listed} is read as no answer; --missing '' keeps it")
        is_scale = bool(numbers) and max(numbers or ()) <= _LONGEST_SCALE
        doubtful = (*_NULLS, *(it for it in _CODES if it > 0 and is_scale and self._kind))
        for label in (it for it in candidates - found if _key(it) in doubtful):
            notes.warn(
                f"{quoted(label)} counts as a label; --missing {quoted(label)} leaves it out"
            )
        return found

    @cached_property
    def _all_numbers(self) -> set[float] | None:
        batches = self._read(Notes())
        return _numbers(it for batch in batches for it in batch.encoded("value").distinct)

    def _fits(self, key: str | int | None, numbers: set[float] | None) -> bool:
        """Return whether a possible placeholder, such as "na" or -99, really stands for no answer.

        `numbers` are the column's other values, or None if the column is not numeric. A number such
        as -99 is a placeholder only if it is implausible for the range of those values.
        """
        if not numbers or not isinstance(key, int):
            return bool(numbers)
        low, high = min(numbers), max(numbers)
        if key > 0:  # among unordered codes it may be a class, such as "other"
            is_scale = 0 <= low <= high <= _LONGEST_SCALE and all(it.is_integer() for it in numbers)
            return is_scale and self._kind in ("number", "ordinal")
        if key > -10:  # which could be a point on a scale
            return low >= 1 and len(numbers) > 2 and all(it.is_integer() for it in numbers)
        return low >= 0 or low - key > 3 * (high - low)


def _without(
    batch: RowBatch, is_left_out: Callable[[Any], bool], why: str, notes: Notes
) -> RowBatch:
    """Drop the rows whose value `is_left_out`, and count them in the notes under `why`.

    Unreadable rows and retractions are always kept.
    """
    if "left_won" in batch.columns:
        return batch
    dropped = batch.encoded("value").test(is_left_out) & batch.encoded("retract").test(is_missing)
    dropped[[*batch.faults]] = False
    if not dropped.any():
        return batch
    notes.left_out[why] += int(dropped.sum())
    kept = batch.take(np.flatnonzero(~dropped))
    return kept._replace(columns={**kept.columns, "value": kept.encoded("value").compact()})


def _key(cell: object) -> str | int | None:
    """Return a cell in standard form if it could be a placeholder such as "na" or -99, or None."""
    if isinstance(cell, str):
        text = cell.strip().casefold() if len(cell) < 12 else ""
        return text if text in _TEXTS else _SPELLINGS.get(text)
    return int(cell) if isinstance(cell, int | float) and cell in _CODES else None


def _numbers(cells: Iterable[object]) -> set[float] | None:
    """Return the numbers in these cells, without placeholders, or None if many cells are words."""
    numbers, others = set[float](), set[str]()
    for cell in (it for it in cells if _key(it) is None and not is_empty(it)):
        text = str(cell).strip()
        number = _TRUTHS.get(text.casefold()) if text.isalpha() else bare_number(text)
        if number is None and (found := readings(text)):
            number = float(next(iter(found.values())))
        if number is not None:
            numbers.add(number)
            continue
        others.add(text)
        if len(others) > 20 + len(numbers):
            break
    return None if 2 * len(others) >= len(numbers) and others else numbers


def without_unreached(
    batches: Callable[[], Iterable[RowBatch]], own: Iterable[RowBatch], notes: Notes
) -> Iterator[RowBatch]:
    """Leave out the run of empty answers, such as `[]`, at the end of an annotator's work.

    Some tools export every item for every annotator, even the items that the annotator never
    reached. A run is dropped only if it is too long to be chance. `own` gives the rows to filter,
    and `batches` reads the same rows again, to find where each annotator stopped.
    """
    reached: dict[str, int] | None = None
    seen = Counter[str]()
    for batch in own:
        annotators = [*map(str, batch.encoded("annotator"))]
        if reached is None and batch.encoded("value").test(_says_nothing).any():
            reached = _rows_reached(batches())
        is_kept = np.ones(len(annotators), bool)
        for at, annotator in enumerate(annotators):
            seen[annotator] += 1
            is_kept[at] = seen[annotator] <= (reached or {}).get(annotator, np.inf)
        if not is_kept.all():
            notes.left_out["empty, and never reached"] += int((~is_kept).sum())
            notes.warn(
                "empty answers after an annotator's last real one are taken as work that was "
                "never reached; --keep-empty counts them"
            )
        yield batch.take(np.flatnonzero(is_kept)) if not is_kept.all() else batch


def _rows_reached(batches: Iterable[RowBatch]) -> dict[str, int]:
    """Map each annotator who seems to have stopped early to the number of rows that they reached.

    An annotator has stopped early if their last two or more answers are empty, and their earlier
    rate of empty answers gives that run a chance below 1 in 8.
    """
    rows, filled, last = Counter[str](), Counter[str](), dict[str, int]()
    for batch in batches:
        are_empty = batch.encoded("value").test(_says_nothing)
        are_empty[[*batch.faults]] = False
        for annotator, is_nothing in zip(
            map(str, batch.encoded("annotator")), are_empty, strict=True
        ):
            rows[annotator] += 1
            if not is_nothing:
                filled[annotator], last[annotator] = filled[annotator] + 1, rows[annotator]
    found = {}
    for annotator, count in rows.items():
        reached = last.get(annotator, 0)
        usual, run = (reached - filled[annotator] + 1) / (reached + 2), count - reached
        if run > 1 and (not reached or usual**run < _UNLIKELY):
            found[annotator] = reached
    return found


def _says_nothing(cell: object) -> bool:
    return cell is not None and cell != "" and is_empty(cell)
