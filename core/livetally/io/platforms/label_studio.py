"""Label Studio's JSON export: a list of tasks, each with its annotations.

Skipped annotations are left out. So are those that a reviewer rejected, unless every annotation in
the file was rejected. `ground_truth` marks gold, and `lead_time` gives the seconds. Predictions and
drafts are never answers. For drawings, spans and sets, an annotation with nothing in it says that
nothing is there.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

import msgspec
from msgspec.structs import replace

from livetally.errors import InputError, quoted
from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners, from_ellipse, rotated
from livetally.io.cells.values import Choices, Ranked, Timeline
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.durations import seconds_in
from livetally.io.platforms.submission import (
    QUESTIONS,
    REVIEWED_OUT,
    Platform,
    Question,
    Submission,
    convert_json,
    named_item,
    result_or_error,
    span,
)
from livetally.io.tasks import QuestionTag
from livetally.kinds.taxonomy import path_of
from livetally.memo import Memo

SHAPES = ("rectangle", "polygon", "brush", "ellipse", "keypoint")
_SPANS = ("labels", "hypertextlabels")
_VERDICTS = {"accepted": True, "fixed_and_accepted": True, "rejected": False}
_TAGS = Memo[tuple[str, str | None, str], QuestionTag](lambda fields: QuestionTag(*fields))
_UNRANKED = "_"  # the bucket of what was left where it started


class Result(msgspec.Struct):
    type: str
    to_name: str | None = None
    from_name: str | None = None  # a relation has none
    value: dict[str, Any] = {}
    id: int | str | None = None
    original_width: float | None = None
    original_height: float | None = None
    original_length: float | None = None  # of a recording

    @property
    def shape(self) -> str | None:
        shape = self.type.removesuffix("labels")
        return shape if shape in SHAPES else None

    @property
    def size(self) -> tuple[int, int] | None:
        height, width = self.original_height or 0, self.original_width or 0
        return (round(height), round(width)) if 0 < height < 1e9 and 0 < width < 1e9 else None


class _Region(msgspec.Struct, rename={"rx": "radiusX", "ry": "radiusY"}):
    """A region's geometry, in percent of the picture."""

    x: float | None = None
    y: float | None = None
    width: float = 0
    height: float = 0
    rx: float = 0
    ry: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = []
    rle: list[int] = []


class _Span(msgspec.Struct):
    start: int | float
    end: int | float
    labels: list[str]


def _span_in(value: dict[str, Any]) -> dict[str, Any]:
    """Normalise a span's value, so that a span in HTML has the same keys as a span in plain text.

    In HTML, `start` and `end` are paths to nodes, and the offsets are in `globalOffsets`.
    """
    value = {"labels": value.get("hypertextlabels")} | value
    return value | offsets if isinstance(offsets := value.get("globalOffsets"), dict) else value


class _Frames(msgspec.Struct):
    start: float
    end: float  # the last frame, which is part of it


class _OnTimeline(msgspec.Struct):
    ranges: list[_Frames]
    timelinelabels: list[str]


class _User(msgspec.Struct):
    id: int | str | None = None
    email: str | None = None


class _Review(msgspec.Struct):
    accepted: bool | None = None
    created_at: str | None = None


class _Prediction(msgspec.Struct):
    result: list[Result] | None = None


class StudioAnnotation(msgspec.Struct):
    id: int | str | None = None
    task: int | str | None = None
    completed_by: int | str | _User | None = None
    result: list[Result] | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None
    ground_truth: bool | None = None
    last_action: str | None = None
    reviews: list[_Review] | None = None
    created_at: str | float | None = None
    updated_at: str | float | None = None
    # These three are left unchecked, since a fault in them must not cost the answer.
    lead_time: Any = None
    parent_prediction: Any = None  # the id of the prediction that the annotator started from
    prediction: Any = None  # that prediction itself, in some exports

    @property
    def is_accepted(self) -> bool | None:
        """Whether the latest review accepted this annotation, or None if there is no verdict."""
        if self.last_action or not self.reviews:
            return _VERDICTS.get(self.last_action or "")
        return max(reversed(self.reviews), key=lambda it: it.created_at or "").accepted


class _Task(msgspec.Struct):
    id: int | str | None = None
    data: dict[str, Any] = {}
    annotations: list[Any] = []
    completions: list[Any] = []
    predictions: Any = None


def _recognises(header: Set[str]) -> bool:
    return "data" in header and bool({"annotations", "completions"} & header)


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    task = convert_json(row, _Task, "the task")
    item = named_item(task.data, options.item_column) if options.item_column else task.id
    listed = task.annotations or task.completions
    found = [result_or_error(convert_json, it, StudioAnnotation, "an annotation") for it in listed]
    submissions = []
    for annotation in (it for it in found if isinstance(it, StudioAnnotation)):
        submissions.append(whole := submission_of(annotation, item, task.predictions))
        if answers := _choices_by_region(annotation.result or []):
            submissions.append(replace(whole, answers=answers, is_follow_up=True, controls={}))
    size = next(filter(None, (submission.size for submission in submissions)), None)
    for submission in submissions:
        submission.size, submission.data = submission.size or size, task.data
        submission.task = task.id
    if not found:
        notes.left_out["tasks with no annotation"] += 1
    yield from submissions
    yield from (
        Submission(fault, None, None, {}) for fault in found if isinstance(fault, InputError)
    )


def _regions(results: Sequence[Result]) -> dict[object, Result]:
    """Return the results that are shapes or spans, by their region's id.

    A shape's labels may be a separate result with the same id. The shape is then the one returned.
    """
    marks = (it for it in results if it.id is not None and (it.shape or it.type in _SPANS))
    return {it.id: it for it in sorted(marks, key=lambda it: bool(it.shape))}


def _choices_by_region(results: Sequence[Result]) -> dict[Question, object]:
    """Return the answers to questions that are asked of each region, such as "is it occluded?".

    Each answer is the regions themselves, with the annotator's choice as each region's label.
    """
    if len(results) < 2:
        return {}
    regions, by_name = _regions(results), defaultdict(list)
    for it in (it for it in results if it.type == "choices" and it.id in regions):
        region = regions[it.id]
        label = {region.type: it.value.get("choices"), "labels": it.value.get("choices")}
        by_name[str(it.from_name)].append(replace(region, value=region.value | label))
    return {
        Question(name, is_follow_up=True): result_or_error(answer_of, own, own)
        for name, own in by_name.items()
    }


def _by_question(results: Sequence[Result]) -> dict[Question, list[Result]]:
    regions = _regions(results) if results[1:] else {}
    asked: dict[Question, list[Result]] = {}
    for result in results:
        # Entries that share a region's id only describe that region.
        is_own = not regions or result.shape or regions.get(result.id, result).type == result.type
        if result.from_name and is_own:
            asked.setdefault(QUESTIONS[result.from_name], []).append(result)
    return asked


def _suggested(
    annotation: StudioAnnotation, predictions: Any, size: tuple[int, int] | None
) -> dict[Question, object]:
    """Return the answers in the prediction that the annotator started from, by question.

    The task's other predictions are ignored, since the annotator may never have seen them.
    """
    listed = [annotation.prediction, *(predictions if isinstance(predictions, list) else ())]
    own = (it for it in listed if isinstance(it, dict))
    parent = next((it for it in own if it.get("id") == annotation.parent_prediction), None)
    found = result_or_error(convert_json, parent, _Prediction, "a prediction")
    results = (found.result or []) if isinstance(found, _Prediction) else []
    for it in (it for it in results if size and not it.size):  # a model need not know the size
        it.original_height, it.original_width = size or (None, None)
    return {
        question: result_or_error(answer_of, own, results)
        for question, own in _by_question(results).items()
    }


def submission_of(annotation: StudioAnnotation, item: object, predictions: Any) -> Submission:
    """Convert a Label Studio annotation to a `Submission`. `predictions` is the task's raw list."""
    user, results = annotation.completed_by, annotation.result or []
    answers, controls, size = {}, {}, None
    for result in results:
        size = size or (result.size if result.original_width else None)
    for question, own in _by_question(results).items():
        answers[question] = result_or_error(answer_of, own, results)
        controls[question] = _TAGS[question.name, own[0].to_name, own[0].type]
    is_accepted, is_skipped = annotation.is_accepted, annotation.was_cancelled or annotation.skipped
    return Submission(
        item,
        (user.email if user.id is None else user.id) if isinstance(user, _User) else user,
        annotation.updated_at or annotation.created_at,
        answers,
        is_gold=bool(annotation.ground_truth),
        id=annotation.id,
        left_out="skipped" if is_skipped else REVIEWED_OUT * (is_accepted is False),
        size=size,
        is_accepted=bool(is_accepted),
        controls=controls,
        seconds=seconds_in(annotation.lead_time),
        suggested=_suggested(annotation, predictions, size) if annotation.parent_prediction else {},
    )


def answer_of(own: Sequence[Result], results: Sequence[Result]) -> object:
    first = own[0]
    if first.shape:
        return Drawing([_mark(result, _label(result, results)) for result in own], first.size)
    if first.type == "ranker":
        buckets = first.value.get("ranker")
        lists = (
            [buckets[it] for it in buckets if it != _UNRANKED]
            if isinstance(buckets, dict)
            else [buckets]
        )
        return Ranked(
            [option for part in convert_json(lists, list[list[Any]], "ranker") for option in part]
        )
    if first.type in ("choices", "textarea"):
        key = "text" if first.type == "textarea" else "choices"
        given = convert_json([result.value.get(key) for result in own], list[list[Any]], key)
        return Choices([label for labels in given for label in labels], "text" * (key == "text"))
    if first.type == "taxonomy":
        trees = convert_json(
            [it.value.get("taxonomy") for it in own], list[list[list[Any]]], "taxonomy"
        )
        return Choices([path_of(path) for paths in trees for path in paths], "taxonomy")
    if first.type in _SPANS:
        found = convert_json([_span_in(it.value) for it in own], list[_Span], "a span")
        spans = [span(it.start, it.end, label) for it in found for label in it.labels]
        return Timeline(spans) if first.original_length or "channel" in first.value else spans
    if first.type == "timelinelabels":
        marked = convert_json([result.value for result in own], list[_OnTimeline], "a timeline")
        return Timeline(
            span(frames.start, frames.end + 1, label)
            for it in marked
            for frames in it.ranges
            for label in it.timelinelabels
        )
    if first.type == "rating" and first.value.get("rating") is not None:
        return Choices([first.value["rating"]], "ordinal")
    if first.type in ("number", "rating", "pairwise"):
        return first.value.get("selected" if first.type == "pairwise" else first.type)
    raise InputError(f"answers of the type {quoted(first.type)} cannot be aggregated")


def _label(region: Result, results: Sequence[Result]) -> str:
    describing = [it for it in results if it.id == region.id and it.type == "labels"]
    labels = [it.value.get(it.type) for it in (region, *describing)]
    return next((str(found[0]) for found in labels if isinstance(found, list) and found), "")


def _mark(result: Result, label: str) -> DrawnShape:
    region = convert_json(result.value, _Region, f"the {result.type}")
    if result.size is None:
        raise InputError(f"the {result.type} has no original_width and original_height")
    down, across = (side / 100 for side in result.size)
    if result.shape == "brush":
        return DrawnShape(label, traced=True, strokes=region.rle)
    if result.shape == "polygon":
        return DrawnShape(label, [(x * across, y * down) for x, y in region.points], traced=True)
    if region.x is None or region.y is None:
        raise InputError(f"the {result.type} has no x and y")
    x, y = region.x * across, region.y * down
    if result.shape == "keypoint":
        return DrawnShape(label, [(x, y)])
    if result.shape == "ellipse":
        return from_ellipse(label, x, y, region.rx * across, region.ry * down, region.rotation)
    upright = from_corners(label, x, y, region.width * across, region.height * down)
    return rotated(upright, (x, y), region.rotation)


PLATFORM = Platform(
    "a Label Studio export", _recognises, lambda *_: _submissions, omits_empty=True, task_id="id"
)
