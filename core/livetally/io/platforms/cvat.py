"""Reads a CVAT export, in which each image has one annotator's shapes and tags.

The export is read as answers to two questions, named `shapes` and `tags`. If a whole CVAT project
is exported, each task's assignee is taken as its annotator. Cuboids, attributes and video tracks
are not read.
"""

import math
from collections.abc import Iterator, Set
from contextlib import suppress
from xml.etree.ElementTree import Element

import numpy as np

from livetally.errors import InputError, quoted
from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners, from_ellipse, rotated
from livetally.io.cells.values import Choices
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Submission,
    file_owner,
    named_item,
    result_or_error,
)
from livetally.kinds.mask import parse_mask, parse_size

_Size = tuple[int, int] | None


def _recognises(header: Set[str]) -> bool:
    return {"cvat_image", "is_in_project"} <= header


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    image = row["cvat_image"]
    if not isinstance(image, Element):
        raise InputError("it is not an image of CVAT's")
    sides = [image.get(side, "") for side in ("height", "width")]
    size = (
        (int(sides[0]), int(sides[1]))
        if all(it.isdecimal() and len(it) < 10 for it in sides)
        else None
    )
    shapes, tags = [it for it in image if it.tag != "tag"], image.findall("tag")
    answers: dict[Question, object] = {}
    if shapes:
        answers[Question("shapes")] = result_or_error(_drawing, shapes, size)
    if tags:
        answers[Question("tags")] = Choices([it.get("label") for it in tags])
    is_owned = not row["assignee"] or (options.answered_by and not row["is_in_project"])
    annotator = file_owner(options, notes) if is_owned else row["assignee"]
    if (name := row["name"]) != image.get("name"):
        notes.say("a picture that CVAT renamed, as with kite_1.jpg, is taken to be kite.jpg again")
    item = named_item(image.attrib | {"name": name}, options.item_column or ["name"])
    yield Submission(item, annotator, None, answers, size=size, data={"image": name})


def _drawing(shapes: list[Element], size: _Size) -> Drawing:
    return Drawing([mark for shape in shapes for mark in _marks(shape, size)], size)


def _marks(shape: Element, size: _Size) -> list[DrawnShape]:
    label, angle = (
        shape.get("label", ""),
        _numbers(shape, "rotation")[0] if "rotation" in shape.attrib else 0,
    )
    match shape.tag:
        case "box":
            left, top, right, bottom = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
            upright = from_corners(label, left, top, right - left, bottom - top)
            return [rotated(upright, ((left + right) / 2, (top + bottom) / 2), angle)]
        case "ellipse":
            x, y, rx, ry = _numbers(shape, "cx", "cy", "rx", "ry")
            return [from_ellipse(label, x, y, rx, ry, angle)]
        case "polygon" | "polyline":
            return [DrawnShape(label, _points(shape), traced=shape.tag == "polygon")]
        case "points":
            return [DrawnShape(label, [point]) for point in _points(shape)]
        case "skeleton":
            shown = (it for it in shape.findall("points") if it.get("outside") != "1")
            return [DrawnShape(it.get("label", ""), _points(it)) for it in shown]
        case "mask":
            return [_mask(label, shape, size)]
    raise InputError(f"a shape of the type {quoted(shape.tag)} cannot be aggregated")


def _mask(label: str, shape: Element, size: _Size) -> DrawnShape:
    """Decode a CVAT mask. Its run lengths start with background, and go row by row in its box."""
    left, top, width, height = map(int, _numbers(shape, "left", "top", "width", "height"))
    runs, pixels = (
        np.array(_parsed(shape.get("rle", "").split(","), "rle")),
        np.zeros(parse_size(size), bool),
    )
    region = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    if (
        region.shape != (height, width)
        or runs.min() < 0
        or runs.sum() != region.size
        or (runs % 1).any()
    ):
        raise InputError("a mask's rle does not fill its box, or its box is outside the picture")
    region[:] = (np.arange(len(runs)) % 2 == 1).repeat(runs.astype(np.intp)).reshape(height, width)
    return DrawnShape(
        label, traced=True, box=[left, top, left + width, top + height], mask=parse_mask(pixels)
    )


def _points(shape: Element) -> list[tuple[float, float]]:
    numbers = _parsed(shape.get("points", "").replace(";", ",").split(","), "points")
    return [*zip(numbers[::2], numbers[1::2], strict=False)]


def _numbers(shape: Element, *names: str) -> list[float]:
    return _parsed([shape.get(name, "") for name in names], ", ".join(names))


def _parsed(texts: list[str], what: str) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, numbers := [*map(float, texts)])):
            return numbers
    raise InputError(f"a shape's {what} must be numbers, not {quoted(texts)}")


PLATFORM = Platform(
    "a CVAT export", _recognises, lambda *_: _submissions, omits_empty=True, lists_every_item=True
)
