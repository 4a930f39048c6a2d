"""Reads answers from forms of Crowd HTML Elements, which Mechanical Turk and SageMaker both use."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec

from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners
from livetally.io.cells.notations import as_marks
from livetally.io.cells.values import Choices, literal
from livetally.io.platforms.submission import convert_json, result_or_error
from livetally.records.fields import is_missing

_SIZE = "inputImageProperties"
_LONE_BUTTONS = "buttons"  # the question of those that share no name
# The keys that show what a list holds, in a field that the requester named.
_SORTS = {
    "boundingBoxes": ({"left", "top", "width", "height"}, {"x", "y", "width", "height"}),
    "polygons": ({"vertices"},),
    "entities": ({"startOffset", "endOffset"},),
    "keypoints": ({"x", "y"}, {"x", "y", "label"}),
}


class _Box(msgspec.Struct):
    box: tuple[float, float, float, float]
    label: str = ""


class _Vertex(msgspec.Struct):
    x: float
    y: float
    label: str = ""


class _Polygon(msgspec.Struct):
    vertices: list[_Vertex]
    label: str = ""


def answers_in(fields: Mapping[str, Any], wanted: str | None) -> dict[str, object]:
    """Convert a form's fields to answers, by the name of their question.

    Buttons that share a name become one question, whose answer is the pressed buttons. Buttons that
    each have their own name are merged into one question called `buttons`. They stay separate if
    `wanted`, the question that the user asked for, names one of them.
    """
    answers = {name: result_or_error(_answer, name, fields) for name in fields if _SIZE not in name}
    if len(answers) < 2:
        return answers
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, answer in answers.items():
        stem, _, option = name.partition(".")
        if option and _state_of(answer) in ("true", "false"):
            groups[stem][name] = option
    # Radio buttons that each have a name of their own, as the documentation shows them.
    lone = {name: stem for stem, own in groups.items() if len(own) == 1 for name in own}
    if (wanted or "").casefold().removeprefix("answer.") not in map(str.casefold, lone):
        groups[_LONE_BUTTONS] |= lone
    for question, buttons in groups.items():
        if len(buttons) > 1:
            states = {label: _state_of(answers.pop(name)) for name, label in buttons.items()}
            answers[question] = Choices([it for it in states if states[it] == "true"])
    return answers


def _state_of(button: object) -> str:
    return str(button).strip().lower() if isinstance(button, str | bool) else ""


def _answer(name: str, fields: Mapping[str, Any]) -> object:
    cell = fields[name]
    if is_missing(cell) or cell == "{}":
        return None
    stem, _, last = name.rpartition(".")
    listed = literal(cell) if isinstance(cell, str) else cell
    sort = last if last in _SORTS else _sort_of(listed)
    if sort == "entities":
        return as_marks(convert_json(cell, list[dict[str, Any]], last), "spans")
    if sort:
        sides = [fields.get(f"{stem}.{_SIZE}.{side}") for side in ("height", "width")]
        size = None if any(map(is_missing, sides)) else convert_json(sides, tuple[int, int], _SIZE)
        return Drawing(_marks(cell if listed is None else listed, sort), size)
    if isinstance(cell, str) and "|" in cell and listed is None:
        return Choices([label for label in cell.split("|") if label.strip()], text=cell)
    return cell


def _sort_of(listed: object) -> str | None:
    if not (listed and isinstance(listed, list) and isinstance(listed[0], dict)):
        return None
    keys = {*listed[0]}
    for sort, signs in _SORTS.items():
        if keys in signs if sort == "keypoints" else any(it <= keys for it in signs):
            return sort
    return None


def _marks(cell: object, sort: str) -> list[DrawnShape]:
    if sort == "keypoints":
        return [
            DrawnShape(it.label, [(it.x, it.y)]) for it in convert_json(cell, list[_Vertex], sort)
        ]
    if sort == "polygons":
        polygons = convert_json(cell, list[_Polygon], sort)
        return [
            DrawnShape(it.label, [(v.x, v.y) for v in it.vertices], traced=True) for it in polygons
        ]
    listed = as_marks(convert_json(cell, list[dict[str, Any]], sort), "labelled-boxes")
    boxes = convert_json(
        [it if isinstance(it, dict) else {"box": it} for it in listed], list[_Box], sort
    )
    return [
        from_corners(it.label, *it.box[:2], it.box[2] - it.box[0], it.box[3] - it.box[1])
        for it in boxes
    ]
