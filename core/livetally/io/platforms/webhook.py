"""Converts Label Studio's webhook events to records.

An event's `project` holds secrets, so only the names of its questions are read. A pairwise
comparison's id names both its annotation and its task, as in `12 of task 7`. Deleting either of
those then withdraws the comparison, in whatever order the events come. An event usually has only
the id of the model's prediction that the annotator was shown, so the record usually has no
suggested value.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from livetally.errors import InputError, quoted
from livetally.io.cells.dates import DateParser
from livetally.io.cells.values import CellParser
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.label_studio import PLATFORM, StudioAnnotation, submission_of
from livetally.io.platforms.questions import as_comparison, choose, is_called, record_of
from livetally.io.platforms.submission import Submission, convert_json
from livetally.records import GOLD
from livetally.records.annotation_ids import task_id, withdrawing_ids
from livetally.records.comparisons import SIDES
from livetally.records.fields import parse_id
from livetally.records.pairs import pair_id

IdOf = Callable[[str, str], str | None]
"""Looks up the id of an annotator's stored answer on an item, or of the item's gold."""

_CHANGES = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


class _Named(msgspec.Struct):
    id: int | str


class _Project(msgspec.Struct):
    parsed_label_config: dict[str, Any] | None = None


class _Configured(msgspec.Struct):
    project: _Project | int | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any] = {}


class _Event(msgspec.Struct):
    action: str
    annotation: Any = None
    annotations: list[_Named] | None = None
    tasks: list[_Named] | None = None
    task: Any = None


def questions(body: bytes) -> list[str]:
    """Name the questions of the event's labelling interface."""
    project = convert_json(body.decode(errors="surrogateescape"), _Configured, "the event").project
    if not isinstance(project, _Project) or not project.parsed_label_config:
        raise InputError("the event does not list its questions; name each with `question`")
    return [*project.parsed_label_config]


def records(
    body: bytes, kind: str, options: ReadOptions, id_of: IdOf, *, is_alone: bool = True
) -> list[object]:
    """Convert a webhook event to answers, retractions and deletions. Other events give nothing.

    An unreadable annotation becomes an InputError in the list. So does an annotation that answers
    only questions other than `options.question`. Pass `is_alone=False` to allow those, if the same
    webhook is read for several questions.
    """
    event = convert_json(body.decode(errors="surrogateescape"), _Event, "the event")
    if event.action == "ANNOTATIONS_DELETED":
        return [{"id": it.id, "retract": True} for it in _required(event.annotations)]
    if event.action == "TASKS_DELETED" and kind == "pairwise":
        return [{"id": task_id(it.id), "retract": True} for it in _required(event.tasks)]
    if event.action == "TASKS_DELETED":
        return [{"item": it.id, "delete": True} for it in _required(event.tasks)]
    if event.action not in _CHANGES:
        return []
    annotations = _required(event.annotation)
    found: list[object] = []
    for raw in annotations if isinstance(annotations, list) else [annotations]:
        try:
            annotation = convert_json(raw, StudioAnnotation, "the annotation")
            item = annotation.task or convert_json(event.task, _Named, "the task").id
            predictions = event.task.get("predictions") if isinstance(event.task, dict) else None
            submission = submission_of(annotation, item, predictions)
            record = None if submission.left_out else _answer(submission, kind, options, is_alone)
            own, stored_as, sides = [record] if record else [], str(item), {}
            if kind == "pairwise":
                submission.task, sides = item, _sides(event.task, item, options)
                sides["context"] = item
                left, right = (parse_id(sides[side], side) for side in SIDES)
                stored_as = pair_id(left, right, str(item))
            if event.action == "ANNOTATION_UPDATED":
                own[:0] = _retractions(submission, record is not None, partial(id_of, stored_as))
            found += (as_comparison(it, submission, sides) if sides else it for it in own)
        except InputError as error:
            found.append(error)
    return found


def _required(payload: Any) -> Any:
    if payload is None:
        raise InputError('the event has no payload; turn on the webhook\'s "Send payload"')
    return payload


def _sides(task: Any, number: int | str, options: ReadOptions) -> dict[str, object]:
    if isinstance(task, list):  # an event about several annotations lists their tasks
        task = next((it for it in task if convert_json(it, _Named, "a task").id == number), {})
    data = convert_json(_required(task), _Task, "the task").data
    names = options.left_column or "left", options.right_column or "right"
    if missing := [name for name in names if name not in data]:
        raise InputError(
            f"the task has no {quoted(missing[0])}; name its sides with left and right"
        )
    return {"left": data[names[0]], "right": data[names[1]]}


def _answer(
    submission: Submission, kind: str, options: ReadOptions, is_alone: bool
) -> dict[str, Any] | None:
    asked = [it for it in submission.answers if is_called(it, options.question)]
    record = record_of(submission, choose(Counter(asked), None), kind, PLATFORM)
    if record is None and submission.answers and not asked and is_alone:
        names = quoted([question.name for question in submission.answers])
        raise InputError(f"the annotation answers {names}, not {quoted(options.question)}")
    if record is None:
        return None
    if isinstance(record["value"], InputError):
        raise record["value"]
    parse = CellParser(kind, options, Notes(), tuple).value
    if "suggested" in record:
        with suppress(InputError):
            record["suggested"] = parse(record.pop("suggested"))
    value = parse(record["value"])
    return record | {"value": value, "time": DateParser(None, tuple).normalise(record["time"])}


def _retractions(
    submission: Submission, answers: bool, id_by: Callable[[str], str | None]
) -> Iterator[dict[str, Any]]:
    """Yield retractions of the stored answer or gold that an updated annotation no longer gives.

    An update may empty an annotation, or switch its ground truth flag on or off. `answers` says
    whether it still answers the question. `id_by` looks up the id that is stored for an annotator.
    """
    retraction = {"item": submission.item, "retract": True, "time": submission.time}

    def is_own(stored: str | None) -> bool:
        return stored is not None and str(submission.id) in withdrawing_ids(stored)

    if submission.annotator is not None and (submission.is_gold or not answers):
        stored = id_by(str(submission.annotator))
        # If none is stored, the annotation's creation may still be on its way.
        if stored is None or is_own(stored):
            yield retraction | {"annotator": submission.annotator}
    if not (submission.is_gold and answers) and is_own(id_by(GOLD)):
        yield retraction | {"gold": True}
