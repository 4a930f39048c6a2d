"""Checks of the values that a reading gives, in any layout."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.cells.notations import is_flat
from livetally.io.cells.numerals import readings
from livetally.io.cells.values import SINGLE_LABELS, is_empty
from livetally.io.options import Notes
from livetally.records.fields import bare_number

_TEXTS = {
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "nil",
    "missing",
    "\\n",
    "-",
    "--",
    ".",
    "?",
}
_CODES = {-1, -7, -8, -9, -66, -77, -88, -97, -98, -99, -888, -999, -9999, -99999, 99, 999, 9999}
_SPELLINGS = {
    f"{sign}{abs(code)}{end}": code
    for code in _CODES
    for sign in (("-", "−") if code < 0 else ("",))
    for end in ("", ".0", ",0", ".00")
}
_LONGEST_SCALE = 10
_BOXES_SEEN = 2000
_UNLIKELY = 1 / 8  # that someone's last answers would all be empty by chance


class Placeholders:
    """Finds the cells that stand for no answer among numbers, such as NA and −99."""

    def __init__(
        self, kind: str, classes: Collection[object], everything: Callable[[], Iterable[object]]
    ) -> None:
        """`everything` rereads the whole file's values. None of the `classes` is a placeholder."""
        self._kind, self._everything = kind, everything
        self._classes = {_key(it) for it in classes}

    def among(self, cells: Collection[object], notes: Notes) -> set[object]:
        """Return the placeholders among some distinct cells, and say what becomes of them."""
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
        for label in (it for it in candidates - found if _key(it) in ("na", "nan", "null", "#n/a")):
            notes.warn(
                f"{quoted(label)} counts as a label; --missing {quoted(label)} leaves it out"
            )
        return found

    @cached_property
    def _all_numbers(self) -> set[float] | None:
        return _numbers(self._everything())

    def _fits(self, key: str | int | None, numbers: set[float] | None) -> bool:
        if not numbers or not isinstance(key, int):
            return bool(numbers)
        low, high = min(numbers), max(numbers)
        if key > 0:  # among unordered codes it may be a class, such as "other"
            is_scale = 0 <= low <= high <= _LONGEST_SCALE and all(it.is_integer() for it in numbers)
            return is_scale and self._kind in ("number", "ordinal")
        if key > -10:  # which could be a point on a scale
            return low >= 1 and len(numbers) > 2 and all(it.is_integer() for it in numbers)
        return low >= 0 or low - key > 3 * (high - low)


def _key(cell: object) -> str | int | None:
    """Return the placeholder that a cell could be."""
    if isinstance(cell, str):
        text = cell.strip().casefold() if len(cell) < 12 else ""
        return text if text in _TEXTS else _SPELLINGS.get(text)
    return int(cell) if isinstance(cell, int | float) and cell in _CODES else None


def _numbers(cells: Iterable[object]) -> set[float] | None:
    """Return the numbers among the cells that could be no placeholder; None if many are not."""
    numbers, others = set[float](), set[str]()
    for cell in (it for it in cells if _key(it) is None and not is_empty(it)):
        text = str(cell).strip()
        number = (
            {"true": 1.0, "false": 0.0}.get(text.casefold())
            if text.isalpha()
            else bare_number(text)
        )
        if number is None and (found := readings(text)):
            number = float(next(iter(found.values())))
        if number is not None:
            numbers.add(number)
            continue
        others.add(text)
        if len(others) > 20 + len(numbers):
            break
    return None if 2 * len(others) >= len(numbers) and others else numbers


def check_corners(values: Iterable[Any], column: str | None) -> None:
    """Refuse boxes that may be in another notation, since their corners are out of order."""
    entries = (
        it
        for value in values
        for it in ([value] if is_flat(value) else value if isinstance(value, list) else ())
    )
    boxes: Iterator[Any] = (it.get("box") if isinstance(it, dict) else it for it in entries)
    found = [it for it in islice(boxes, _BOXES_SEEN) if is_flat(it) and len(it) == 4]
    with suppress(TypeError):  # the kind reports what is no number
        swapped = [it for it in found if it[2] < it[0] or it[3] < it[1]]
        is_cocos = "bbox" in (column or "").casefold()
        if (10 if is_cocos else 2) * len(swapped) > len(found):
            raise InputError(
                f"{len(swapped):,} of {len(found):,} boxes, such as {quoted([*swapped[0]])}, have "
                "their second corner before their first; say --box-format xywh if they are "
                "[x, y, width, height], cxcywh if x and y are the centre, or xyxy if they are "
                "corners"
            )


def check_not_garbled(texts: Iterable[object]) -> None:
    """Refuse a file that was taken for Windows-1252 but has UTF-8 in it."""
    for text in (it for it in texts if isinstance(it, str) and not it.isascii()):
        with suppress(UnicodeError):
            meant = text.encode("cp1252").decode()
            raise InputError(
                f"it is UTF-8 with a stray byte, so {quoted(meant)} would be read as "
                f"{quoted(text)}; --encoding utf-8 skips only the rows that have such a byte"
            )


def without_unreached(
    batches: Callable[[], Iterable[RowBatch]], own: Iterable[RowBatch], notes: Notes
) -> Iterator[RowBatch]:
    """Leave out the empty answers that follow an annotator's last real one.

    Some tools export every item for every annotator, even if they stopped before it. `batches`
    rereads what `own` gives.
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
    """Count the rows that were reached by each annotator who seems to have stopped early."""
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
