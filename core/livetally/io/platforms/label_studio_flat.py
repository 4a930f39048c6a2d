"""Reads Label Studio's CSV, TSV and JSON-MIN exports, which have a row for each annotation.

These exports do not say which columns are answers, or of what type, so both are inferred. The item
is a field such as `image` if that differs for each task, and otherwise the task's `id`.
"""

from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Any

from livetally.errors import InputError
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.values import Choices, literal
from livetally.io.column_names import find_column
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.durations import seconds_in
from livetally.io.platforms.flat_tables import sort_columns
from livetally.io.platforms.label_studio import SHAPES, Result, answer_of
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Reader,
    RowsOfFile,
    Submission,
    convert_json,
    named_item,
    result_or_error,
)
from livetally.io.tasks import QuestionTag
from livetally.records.decoding import decode_json
from livetally.records.fields import is_missing

_OWN = "id annotator annotation_id created_at updated_at lead_time agreement"
# A key of a result's value, and the type that it shows. The first that fits counts.
_TYPES = {
    **{f"{shape}labels": f"{shape}labels" for shape in SHAPES},
    **{
        name: name
        for name in ("choices", "taxonomy", "rating", "number", "ranker", "timelinelabels")
    },
    **{"selected": "pairwise", "points": "polygon", "rle": "brush", "radiusX": "ellipse"},
    **{"height": "rectangle", "x": "keypoint", "labels": "labels"},
}


def _recognises(header: Set[str]) -> bool:
    return {"id", "annotator", "annotation_id", "lead_time"} <= header


def _reader(rows: RowsOfFile, options: ReadOptions) -> Reader:
    annotated = (row for row in rows() if not _is_unannotated(row))
    own = {*_OWN.split()}
    columns = sort_columns(
        annotated, "id", own.__contains__, lambda _, it: bool(_entries(it)), options
    )
    item_column = "id"
    with suppress(InputError):  # a field that any table's items would be taken from
        found = find_column(
            "item", [it for it in columns.one_to_one if it.lower() != "id"] + ["id"], ReadOptions()
        )
        item_column = found or "id"

    def submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
        if _is_unannotated(row):
            notes.left_out["tasks with no annotation"] += 1
            return
        answers = {Question(it): result_or_error(_answer, row.get(it)) for it in columns.questions}
        types = {name: _entries(row.get(name)) for name in columns.questions}
        yield Submission(
            named_item(row, options.item_column or [item_column]),
            row.get("annotator"),
            row.get("updated_at") or row.get("created_at"),
            answers,
            id=row.get("annotation_id"),
            task=row.get("id"),
            seconds=seconds_in(row.get("lead_time")),
            size=next((it.size for it in answers.values() if isinstance(it, Drawing)), None),
            data={name: row.get(name) for name in columns.data},
            controls={
                Question(name): QuestionTag(name, None, _type(own[0]) if own else "")
                for name, own in types.items()
            },
        )

    return submissions


def _is_unannotated(row: Row) -> bool:
    return is_missing(row.get("annotation_id")) and is_missing(row.get("annotator"))


def _entries(cell: object) -> list[dict[str, Any]]:
    """Return the Label Studio result values, such as regions, in a cell, or else an empty list."""
    found = literal(cell) if isinstance(cell, str) else cell
    listed: list[Any] = found if isinstance(found, list) else [found]
    return listed if all(isinstance(it, dict) and _type(it) for it in listed) else []


def _type(value: dict[str, Any]) -> str:
    if value.keys() == {"text"} and isinstance(value["text"], list):
        return "textarea"
    sort = next((sort for key, sort in _TYPES.items() if key in value), "")
    return (
        sort
        if "original_width" in value
        or sort.removesuffix("labels") not in SHAPES
        or sort.endswith("labels")
        else ""
    )


def _answer(cell: object) -> object:
    if not (entries := _entries(cell)):
        if not isinstance(cell, str) or is_missing(cell) or literal(cell) is not None:
            return cell
        is_damaged = cell.lstrip().startswith(('{"', '[{"'))
        return decode_json(cell) if is_damaged else Choices([cell])
    results = convert_json(
        [{**it, "type": _type(it), "value": it, "id": at} for at, it in enumerate(entries)],
        list[Result],
        "a result",
    )
    return answer_of(results, results)


PLATFORM = Platform(
    "a Label Studio export", _recognises, _reader, _OWN, omits_empty=True, task_id="id"
)
