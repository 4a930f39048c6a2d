"""Reads Prodigy's JSON Lines, in which each line is a task with one annotator's answer.

Ignored tasks are left out. So are rejected tasks, unless the question is whether to accept or
reject. For that question, each span or box that is put up for judgment is a separate item. A task
from the `review` view is read as the reviewer's own answer, and marked as accepted.

Durations are not read, since Prodigy records only the moment of each answer. Nor are pre-filled
suggestions, since Prodigy overwrites them with the answer.
"""

from collections.abc import Collection, Iterator, Set
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from livetally.io.cells.drawings import Drawing, DrawnShape
from livetally.io.cells.values import Choices, Timeline
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Reader,
    RowsOfFile,
    Submission,
    convert_json,
    named_item,
    questions_named,
    result_or_error,
    span,
)

_MARKING = ("ner_manual", "spans_manual", "pos_manual", "image_manual", "audio_manual")
_COMPOSITE = ("", "blocks", "review")  # these show what they asked only by the task's keys
_OWN = ("answer", "id", "text", "html", "label", "image", "audio", "video", "path", "field_id")
_TYPED = ("transcript", "transcription", "translation", "caption", "correction")
_ROWS_SEEN = 20_000


class _Span(msgspec.Struct):
    label: str = ""
    start: int | float | None = None
    end: int | float | None = None
    points: list[tuple[float, float]] | None = None
    type: str = "rect"


class _Task(msgspec.Struct, rename={"view": "_view_id"}):
    answer: str = "accept"
    view: str = ""
    label: str | int = ""
    accept: list[Any] | None = None
    options: list[Any] | None = None
    spans: list[Any] | None = None
    config: dict[str, Any] = {}
    field_id: str = "user_input"
    width: float | None = None
    height: float | None = None

    @property
    def size(self) -> tuple[int, int] | None:
        if self.height and self.width and 0 < self.height * self.width < 1e18:
            return round(self.height), round(self.width)
        return None


def _recognises(header: Set[str]) -> bool:
    return "answer" in header and bool({"_input_hash", "_task_hash"} & header)


class _Blocks(NamedTuple):
    """Which inputs a composite Prodigy interface (`blocks` or `review`) has: spans or text boxes.

    This is inferred from the export's rows.
    """

    has_spans: bool
    typed: Collection[str]  # the keys of text boxes


def _reader(rows: RowsOfFile, options: ReadOptions) -> Reader:
    has_spans, typed, first = False, set[str](), dict[tuple[str, str], str]()
    for row in islice(rows(), _ROWS_SEEN):
        if row.get("_view_id", "") not in _COMPOSITE:
            continue
        has_spans |= "tokens" in row and "spans" in row
        task = str(row.get("_task_hash") or row.get("_input_hash"))
        for name, cell in row.items():
            if isinstance(cell, str) and name not in _OWN and not name.startswith("_"):
                varies = first.setdefault((task, name), cell) != cell
                if varies or name in (*_TYPED, options.question):
                    typed.add(name)
    return partial(_submissions, _Blocks(has_spans, sorted(typed)))


def _submissions(
    blocks: _Blocks, row: Row, options: ReadOptions, notes: Notes
) -> Iterator[Submission]:
    task, meta = convert_json(row, _Task, "the task"), row.get("meta")
    item = _id_of(row)
    if options.item_column:
        item = named_item({**(meta if isinstance(meta, dict) else {}), **row}, options.item_column)
    size = task.size
    answers = questions_named(_answers(task, row, size, blocks))
    left_out = "ignored by its annotator" * (task.answer == "ignore")
    if options.question == "answer" or options.value_column == "answer" or not answers:
        answers = {Question("answer", str(task.label)): task.answer}
        # A suggestion is what is judged.
        if task.view not in _MARKING and isinstance(item, str | int):
            suggested = convert_json(task.spans or [], list[_Span], "spans")
            item = f"{item}" + "".join(f"/{it.label}:{_place_of(it)}" for it in suggested)
    elif task.answer == "reject":
        left_out = "rejected by its annotator"
    annotator = row.get("_annotator_id") or row.get("_session_id")
    if not annotator:
        notes.used.add("answered_by")
    yield Submission(
        item,
        annotator or options.answered_by,
        row.get("_timestamp"),
        answers,
        left_out=left_out,
        size=size,
        is_accepted=task.view == "review",
        data={name: row[name] for name in ("text", "image") if name in row},
    )


def _id_of(row: Row) -> object:
    for name in ("id", "_input_hash", "_task_hash"):
        if row.get(name) is not None:
            return row[name]
    return None


def _place_of(mark: _Span) -> str:
    if not mark.points:
        return f"{mark.start}-{mark.end}"
    xs, ys = zip(*mark.points, strict=True)
    return f"{min(xs):g},{min(ys):g}-{max(xs):g},{max(ys):g}"


def _answers(
    task: _Task, row: Row, size: tuple[int, int] | None, blocks: _Blocks
) -> dict[str, object]:
    """Return what was chosen, marked or typed, by question. A plain accept or reject gives `{}`."""
    answers: dict[str, object] = {}
    if task.options is not None or task.accept is not None:
        is_unanswered = not task.accept and task.config.get("choice_style") != "multiple"
        answers["accept"] = None if is_unanswered else Choices(task.accept or [])
    if task.view == "audio_manual" or (task.view in _COMPOSITE and "audio_spans" in row):
        listed = row.get("audio_spans") or []
        answers["audio_spans"] = result_or_error(_marked, listed, "audio_manual", size)
    elif task.view in _MARKING or (
        task.view in _COMPOSITE and "tokens" in row and blocks.has_spans
    ):
        answers["spans"] = result_or_error(_marked, row.get("spans") or [], task.view, size)
    for name in (task.field_id, *blocks.typed):
        if name in row:
            answers[name] = Choices([row[name]], "text")
    return answers


def _marked(listed: object, view: str, size: tuple[int, int] | None) -> object:
    spans = convert_json(listed, list[_Span], "spans")
    if view != "image_manual":
        found = [span(it.start, it.end, it.label) for it in spans]
        return Timeline(found) if view == "audio_manual" else found
    return Drawing(
        [DrawnShape(it.label, it.points or (), traced=it.type != "rect") for it in spans], size
    )


PLATFORM = Platform("a Prodigy export", _recognises, _reader, task_id="_task_hash")
