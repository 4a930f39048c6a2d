"""Zooniverse's classifications: a row for each, with JSON in its cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Any

import msgspec
from msgspec.structs import replace

from livetally.errors import InputError
from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners, from_ellipse, rotated
from livetally.io.cells.values import Choices
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms import versions
from livetally.io.platforms.durations import seconds_between
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Submission,
    convert_json,
    named_item,
    result_or_error,
    span,
)
from livetally.memo import Memo
from livetally.records.fields import is_missing
from livetally.records.yes_no import yes_or_no

_ANONYMOUS = "not-logged-in"
_UNRESOLVED = "unknown answer label"
_OF_DROPDOWNS = {"select_label", "option"}
_POLICIES = {
    "address": "anonymous volunteers count as one annotator for each address",
    "each": "each anonymous classification counts as an annotator of its own; see --anonymous",
}


class _Task(msgspec.Struct):
    task: str
    task_label: str | None = None
    value: Any = None


_Tasks = list[_Task]


class _Point(msgspec.Struct):
    x: float
    y: float


class _Mark(msgspec.Struct, rename={"xs": "pathX", "ys": "pathY", "tool_type": "toolType"}):
    """A shape that a Zooniverse volunteer drew.

    Older exports place it by `x` and `y`. Those from version 2.0 of Zooniverse's classifier give
    its centre and a `toolType`.
    """

    x: float | None = None
    y: float | None = None
    x_center: float | None = None
    y_center: float | None = None
    r: float | None = None
    rx: float | None = None
    ry: float | None = None
    width: float | None = None
    height: float | None = None
    angle: float | None = None
    x1: float | None = None
    y1: float = 0
    x2: float = 0
    y2: float = 0
    points: list[_Point] | None = None
    xs: list[float] | None = None
    ys: list[float] = []
    tool_label: str | None = None
    tool_type: str | None = None


class _Highlight(msgspec.Struct, rename={"about": "labelInformation"}):
    start: int
    text: str
    about: dict[str, Any]


class _Picture(msgspec.Struct, rename="camel"):
    natural_width: int | None = None
    natural_height: int | None = None


class _Metadata(msgspec.Struct):
    subject_dimensions: list[_Picture | None] | None = None


class _Times(msgspec.Struct):
    started_at: Any = None
    finished_at: Any = None


def _recognises(header: Set[str]) -> bool:
    return {"classification_id", "user_name", "annotations", "subject_ids"} <= header


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    annotator, size = str(row.get("user_name") or ""), _size(row)
    is_gold = bool(yes_or_no(row.get("gold_standard")))
    is_anonymous = (annotator.strip() or _ANONYMOUS).startswith(_ANONYMOUS) and not is_gold
    notes.used |= {"workflow_version", "anonymous"} if is_anonymous else {"workflow_version"}
    if is_anonymous and options.anonymous in _POLICIES:
        notes.say(_POLICIES[options.anonymous])
    if is_anonymous and options.anonymous == "each":
        number = row.get("classification_id")
        annotator = "" if is_missing(number) else f"{_ANONYMOUS}-{number}"
    workflow = str(row.get("workflow_id") or "").strip()
    tasks = [*_tasks(convert_json(row.get("annotations"), _Tasks, "annotations"))]
    answers = {
        Question(task.task, workflow, task.task_label or "", part=part): result_or_error(
            _answer, value, size
        )
        for task in tasks
        for part, value in _parts(task.value)
    }
    item, about = row.get("subject_ids"), row.get("subject_data")
    data = _SUBJECTS[about] if isinstance(about, str) else _subject(about)
    if options.item_column:
        item = named_item(data, options.item_column) if isinstance(data, dict) else data
    left_out = "anonymous" * (is_anonymous and options.anonymous == "drop")
    time, version = row.get("created_at"), str(row.get("workflow_version") or "").strip()
    if options.workflow_version and not versions.is_among(version, options.workflow_version):
        left_out = "another version of the workflow"
    whole = Submission(
        item,
        annotator,
        time,
        answers,
        is_gold=is_gold,
        left_out=left_out,
        size=size,
        version=version,
        data=data if isinstance(data, dict) else {},
        seconds=_seconds(row),
    )
    yield whole
    for choice, own in _follow_ups(tasks, workflow).items():
        about = item if isinstance(item, InputError) else f"{str(item).strip()}/{choice}"
        yield replace(whole, item=about, answers=own, is_follow_up=True)


def _follow_ups(tasks: Iterable[_Task], workflow: str) -> dict[str, dict[Question, object]]:
    """Return the answers to a survey task's follow-up questions, by the choice that they are about.

    If a volunteer made the same choice twice, `_merged` combines the two answers.
    """
    found: dict[str, dict[Question, object]] = defaultdict(dict)
    for task in (task for task in tasks if _all_have(task.value, "choice")):
        for part in (part for part in task.value if isinstance(part.get("answers"), dict)):
            for name, answer in part["answers"].items():
                question = Question(f"{task.task}.{name}", workflow, is_follow_up=True)
                given = Choices(answer) if isinstance(answer, list) else answer
                own = found[str(part["choice"])]
                own[question] = _merged(own.get(question), given)
    return found


def _merged(first: object, second: object) -> object:
    """Combine two answers to a follow-up question, from a volunteer who made one choice twice.

    For example, they chose "zebra" for each of two herds, and said how many each time. Ticked
    options are united. Two different single answers could be parts of a total or a change of mind,
    so they become an InputError.
    """
    if is_missing(first) or is_missing(second) or first == second:
        return second if is_missing(first) else first
    if isinstance(first, Choices) and isinstance(second, Choices):
        return Choices(first.labels + [it for it in second.labels if it not in first.labels])
    return InputError("the volunteer made this choice more than once, with different answers")


def _subject(cell: object) -> object:
    """Return the first Zooniverse subject's metadata in a `subject_data` cell, or an InputError."""
    subjects = result_or_error(convert_json, cell, dict[str, dict[str, Any]], "subject_data")
    return next(iter(subjects.values()), {}) if isinstance(subjects, dict) else subjects


_SUBJECTS = Memo[str, object](_subject, 2**25, lambda cell, _: 10 * len(cell))


def _seconds(row: Row) -> float | None:
    if "started_at" not in str(row.get("metadata")):
        return None
    times = result_or_error(convert_json, row.get("metadata"), _Times, "metadata")
    return seconds_between(times.started_at, times.finished_at) if type(times) is _Times else None


def _size(row: Row) -> tuple[int, int] | None:
    if "naturalWidth" not in str(row.get("metadata")):
        return None
    metadata = result_or_error(convert_json, row.get("metadata"), _Metadata, "metadata")
    pictures = metadata.subject_dimensions if isinstance(metadata, _Metadata) else None
    for picture in filter(None, pictures or ()):
        if picture.natural_height and picture.natural_width:
            return picture.natural_height, picture.natural_width
    return None


def _tasks(tasks: Iterable[_Task]) -> Iterator[_Task]:
    """Yield the tasks, expanding each combo task into those that it holds."""
    for task in tasks:
        if _all_have(task.value, "task"):
            yield from convert_json(task.value, _Tasks, "a combo task")
        else:
            yield task


def _parts(value: Any) -> list[tuple[str, Any]]:
    """Split a task's value into (label, value) for each dropdown, such as day, month and year.

    A task with no dropdowns gives one pair, with an empty label.
    """
    listed = [value] if isinstance(value, dict) else value
    if not _all_have(listed, "select_label"):
        return [("", value)]
    return [(str(it["select_label"]), [it]) for it in listed]


def _all_have(value: object, key: str) -> bool:
    if not (value and isinstance(value, list)):
        return False
    return all(isinstance(part, dict) and key in part for part in value)


def _answer(value: Any, size: tuple[int, int] | None) -> object:
    if _UNRESOLVED in (value if isinstance(value, list) else [value]):
        raise InputError(f"the export says '{_UNRESOLVED}' in place of the answer")
    if isinstance(value, dict) and value.keys() & _OF_DROPDOWNS:
        value = [value]
    if not isinstance(value, list):
        return value
    if any(_all_have(value, key) for key in _OF_DROPDOWNS):
        return _selected(value)
    for key in ("choice", "label"):  # a survey; a dropdown
        if _all_have(value, key):
            return Choices([part[key] for part in value])
    if _all_have(value, "labelInformation"):
        found = convert_json(value, list[_Highlight], "a highlight")
        return [span(it.start, it.start + len(it.text), it.about.get("label")) for it in found]
    if not any(isinstance(part, dict) for part in value):
        return Choices(value)
    return Drawing([*map(_mark, convert_json(value, list[_Mark], "a mark"))], size)


def _selected(dropdowns: list[dict[str, Any]]) -> Choices | None:
    """Return what was chosen or typed in a task's dropdowns, any of which may be blank."""
    given = (it.get("value") if is_missing(it.get("label")) else it["label"] for it in dropdowns)
    labels = [label for label in given if not is_missing(label)]
    return Choices(labels) if labels else None


def _mark(found: _Mark) -> DrawnShape:
    label, angle = found.tool_label or found.tool_type or "", found.angle or 0
    if found.points is not None:
        return DrawnShape(label, [(point.x, point.y) for point in found.points], traced=True)
    if found.xs is not None and len(found.xs) == len(found.ys):
        return DrawnShape(label, list(zip(found.xs, found.ys, strict=True)), traced=True)
    if found.x1 is not None:
        return DrawnShape(label, [(found.x1, found.y1), (found.x2, found.y2)])
    is_centred = found.x_center is not None
    x, y = (found.x_center, found.y_center) if is_centred else (found.x, found.y)
    if x is None or y is None:
        raise InputError("a mark has no shape that can be read")
    if found.rx is not None and found.ry is not None:
        return from_ellipse(label, x, y, found.rx, found.ry, angle if is_centred else -angle)
    if found.r is not None:
        return from_ellipse(label, x, y, found.r, found.r)
    if found.width is None or found.height is None:
        return DrawnShape(label, [(x, y)])
    across, down = found.width / 2, found.height / 2
    left, top = (x - across, y - down) if is_centred else (x, y)
    upright = from_corners(label, left, top, found.width, found.height)
    return rotated(upright, (left + across, top + down), angle)


PLATFORM = Platform(
    "Zooniverse classifications",
    _recognises,
    lambda *_: _submissions,
    "classification_id user_name workflow_id workflow_version created_at gold_standard metadata "
    "annotations subject_data subject_ids",
)
