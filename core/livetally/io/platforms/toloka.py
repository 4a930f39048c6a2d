"""Toloka's TSV of results: a row for each task in an assignment.

Rejected, expired, skipped and active assignments are left out, and `GOLDEN:` columns are gold.
Drawn shapes have coordinates in fractions of the picture's size, which become pixels if the task
has `INPUT:width` and `INPUT:height`. The time spent on a page is divided among its tasks.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from functools import partial

import msgspec

from livetally.errors import InputError
from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.durations import seconds_between
from livetally.io.platforms.submission import (
    QUESTIONS,
    Platform,
    Question,
    Reader,
    RowsOfFile,
    Submission,
    columns_after,
    convert_json,
    named_item,
    result_or_error,
)
from livetally.io.tasks import ShownItem
from livetally.records.fields import MAX_TEXT_LENGTH, is_missing

_LEFT_OUT = ("rejected", "expired", "skipped", "active")
_OF_A_PAGE = ("worker_id", "started", "submitted")


class _Vertex(msgspec.Struct):
    left: float
    top: float


class _Shape(msgspec.Struct):
    """A drawn shape, in fractions of the picture."""

    shape: str
    left: float = 0
    top: float = 0
    width: float = 0
    height: float = 0
    points: list[_Vertex] = []
    label: str = ""


def _recognises(header: Set[str]) -> bool:
    return "ASSIGNMENT:worker_id" in header and any(name.startswith("OUTPUT:") for name in header)


def _reader(rows: RowsOfFile, options: ReadOptions) -> Reader:
    is_timed = "ASSIGNMENT:submitted" in next(iter(rows()), ())
    return partial(_submissions, Counter(map(_page_of, rows() if is_timed else ())))


def _page_of(row: Row) -> int:
    """Return a key for the page of tasks that a row was on, since Toloka times only whole pages."""
    return hash(tuple(str(row.get(f"ASSIGNMENT:{it}")) for it in _OF_A_PAGE))


def _submissions(
    pages: Counter[int], row: Row, options: ReadOptions, notes: Notes
) -> Iterator[Submission]:
    about, inputs = columns_after("ASSIGNMENT:", row), columns_after("INPUT:", row)
    status = str(about.get("status")).strip().lower()
    if options.item_column:
        item = named_item({**row, **inputs}, options.item_column)
    else:
        item = _named_by(inputs) if is_missing(about.get("task_id")) else about["task_id"]
    yield Submission(
        item,
        about.get("worker_id"),
        about.get("submitted") or about.get("started"),
        answers=_answers(columns_after("OUTPUT:", row), inputs),
        known=_answers(columns_after("GOLDEN:", row), inputs),
        left_out=status * (status in _LEFT_OUT),
        data=inputs,
        seconds=seconds_between(
            about.get("started"), about.get("submitted"), pages[_page_of(row)] if pages else 1
        ),
    )


def _named_by(inputs: Mapping[str, object]) -> str:
    """Make an item's id from a task's inputs, for an export that has no task ids.

    The assignment's id would not do, since it covers a whole page of tasks.
    """
    texts = ["" if is_missing(cell) else str(cell).strip() for cell in inputs.values()]
    name = json.dumps(texts, ensure_ascii=False) if any(texts) and texts[1:] else "".join(texts)
    if len(name) <= MAX_TEXT_LENGTH:
        return name
    return f"{name[:200]}…{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def _answers(cells: Mapping[str, object], inputs: Mapping[str, object]) -> dict[Question, object]:
    return {QUESTIONS[name]: result_or_error(_answer, cell, inputs) for name, cell in cells.items()}


def _answer(cell: object, inputs: Mapping[str, object]) -> object:
    """Parse a cell that holds drawn shapes. Any other cell is returned unchanged.

    Toloka writes a list of shapes with no outer brackets, and may escape the commas within them.
    """
    if not isinstance(cell, str) or '"shape"' not in cell or cell.lstrip()[0] not in "[{":
        return cell
    text = cell.strip().replace("\\,", ",")
    shapes = convert_json(
        text if text.startswith("[") else f"[{text}]", list[_Shape], "the drawing"
    )
    marks, size = [*map(_mark, shapes)], ShownItem.of_row(inputs).size
    if size is None:
        return Drawing(marks)
    outlines = ([(x * size[1], y * size[0]) for x, y in it.outline] for it in marks)
    return Drawing(
        [it._replace(outline=own) for it, own in zip(marks, outlines, strict=True)], size
    )


def _mark(found: _Shape) -> DrawnShape:
    if found.shape == "rectangle":
        return from_corners(found.label, found.left, found.top, found.width, found.height)
    if found.shape == "polygon":
        return DrawnShape(found.label, [(point.left, point.top) for point in found.points])
    if found.shape == "point":
        return DrawnShape(found.label, [(found.left, found.top)])
    raise InputError("of Toloka's shapes, only rectangles, polygons and points can be read")


PLATFORM = Platform(
    "Toloka results",
    _recognises,
    _reader,
    "INPUT: OUTPUT: GOLDEN: ASSIGNMENT: ASSIGNMENT:worker_id ASSIGNMENT:task_id ASSIGNMENT:status "
    "ASSIGNMENT:submitted ASSIGNMENT:started",
)
