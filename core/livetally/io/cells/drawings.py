"""Shapes drawn on a picture, and their conversion to boxes, points, keypoints or a mask."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from livetally.errors import InputError, quoted
from livetally.io.cells import brush
from livetally.io.options import Notes, ReadOptions
from livetally.kinds.mask import Rle, parse_mask, union

_VERTICES = 64  # of a circle's outline
_UNLABELLED = "object"

_Point = tuple[float, float]


class DrawnShape(NamedTuple):
    """One drawn shape, in pixels."""

    label: str
    outline: Sequence[_Point] = ()
    traced: bool = False  # drawn along an edge or painted, and so meant as a region
    box: Sequence[float] | None = None  # where it is not simply the outline's
    mask: Mapping[str, Any] | None = None
    strokes: Sequence[int] | None = None  # Label Studio's brush RLE
    keypoints: Sequence[tuple[str, Sequence[_Point]]] = ()  # COCO's, each a label and one point
    radius: float | None = None  # if it is a circle


class Drawing(NamedTuple):
    marks: Sequence[DrawnShape]
    size: tuple[int, int] | None = None  # (height, width)
    landmarks: Sequence[str] = ()  # the labels of the points, in their order as keypoints

    def value(self, kind: str, options: ReadOptions, notes: Notes) -> object:
        marks = [mark for mark in self.marks if options.label in (None, mark.label)]
        notes.used |= {"label", "point"} if kind == "keypoints" else {"label"}
        if others := len(self.marks) - len(marks):
            notes.left_out["marks with another label"] += others
        if kind == "keypoints":
            return _as_keypoints(marks, self.landmarks or options.point)
        if kind == "points":
            return [it for mark in marks for it in self._as_points(mark)]
        if kind != "labelled-boxes" and len({mark.label for mark in marks}) > 1:
            notes.say("marks of different labels are taken together; --label keeps one")
        marks = [self._point_as_circle(mark, options.point_radius, notes) for mark in marks]
        if kind == "mask":
            return union([*map(self._mask, marks)] or [self._sized({"polygons": []})])
        if kind == "labelled-boxes":
            drawn = ((self._box(mark), mark.label or _UNLABELLED) for mark in marks)
            return [{"box": box, "label": label} for box, label in drawn if box]
        if kind not in ("box", "boxes"):
            raise InputError(
                "this answer is a drawing, for boxes, labelled-boxes, box, points, keypoints or "
                "mask, "
                f"not for {kind}"
            )
        boxes = [box for box in map(self._box, marks) if box]
        if kind == "box" and len(boxes) != 1:
            raise InputError(f"{len(boxes)} marks, but box takes one; boxes takes any number")
        return boxes[0] if kind == "box" else boxes

    def _as_points(self, mark: DrawnShape) -> list[dict[str, object]]:
        """Convert a drawn shape to entries of an answer that marks objects with points.

        A click stays a point. Any other shape becomes a circle at the centre of its bounding box,
        whose diameter is the mean of the box's width and height.
        """
        if mark.keypoints or len(mark.outline) == 1:
            clicks = mark.keypoints or [mark[:2]]
            return [{"point": [*point], "label": label} for label, [point] in clicks]
        if not (box := self._box(mark)):
            return []
        left, top, right, bottom = box
        radius = mark.radius or (right - left + bottom - top) / 4
        return [
            {
                "point": [(left + right) / 2, (top + bottom) / 2],
                "radius": radius,
                "label": mark.label,
            }
        ]

    @staticmethod
    def _point_as_circle(mark: DrawnShape, radius: float, notes: Notes) -> DrawnShape:
        """Replace a click by a circle, since a shape with no area could never overlap another."""
        if len(mark.outline) != 1:
            return mark
        notes.used.add("point_radius")
        notes.say(f"points count as circles of radius {radius:g}; --point-radius sets another")
        return from_ellipse(mark.label, *mark.outline[0], radius, radius)

    def _box(self, mark: DrawnShape) -> Sequence[float] | None:
        if mark.strokes is not None:
            rows, columns = np.nonzero(brush.decode(mark.strokes, self._known_size()))
            if not len(rows):
                return None
            return [
                int(columns.min()),
                int(rows.min()),
                int(columns.max()) + 1,
                int(rows.max()) + 1,
            ]
        if mark.box or not mark.outline:
            return mark.box
        xs, ys = zip(*mark.outline, strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]

    def _mask(self, mark: DrawnShape) -> Rle:
        if mark.strokes is not None:
            return parse_mask(brush.decode(mark.strokes, self._known_size()))
        polygon = [coordinate for point in mark.outline for coordinate in point]
        return self._sized(mark.mask or {"polygons": [polygon] if len(polygon) > 4 else []})

    def _sized(self, mask: Mapping[str, Any]) -> Rle:
        return parse_mask(mask if "size" in mask else {**mask, "size": self._known_size()})

    def _known_size(self) -> tuple[int, int]:
        if self.size is None:
            raise InputError("a mask needs the picture's size, which this answer does not record")
        return self.size


def _as_keypoints(marks: Sequence[DrawnShape], landmarks: Sequence[str]) -> list[_Point | None]:
    if not landmarks:
        raise InputError("keypoints need their labels in order; name each with --point")
    points: dict[str, _Point] = {}
    for label, outline in chain(*(mark.keypoints or [mark[:2]] for mark in marks)):
        if len(outline) != 1 or label not in landmarks:
            raise InputError(
                f"the mark {quoted(label)} is not one of the points {quoted(landmarks)}"
            )
        if label in points:
            raise InputError(
                f"two points are labelled {quoted(label)}; keypoints takes one of each"
            )
        points[label] = outline[0]
    return [*map(points.get, landmarks)]


def from_corners(label: str, left: float, top: float, width: float, height: float) -> DrawnShape:
    right, bottom = left + width, top + height
    return DrawnShape(label, [(left, top), (right, top), (right, bottom), (left, bottom)])


def from_ellipse(
    label: str, x: float, y: float, rx: float, ry: float, degrees: float = 0
) -> DrawnShape:
    angles = (2 * math.pi * step / _VERTICES for step in range(_VERTICES))
    upright = [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]
    cos, sin = _cos_sin(degrees)
    across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    box = [x - across, y - down, x + across, y + down]
    return DrawnShape(
        label,
        _rotate_points(upright, (x, y), degrees),
        box=box,
        radius=rx if math.isclose(rx, ry, rel_tol=0.01) else None,
    )


def rotated(mark: DrawnShape, pivot: _Point, degrees: float) -> DrawnShape:
    """Rotate a drawn shape clockwise about `pivot`, as seen on the screen."""
    return mark._replace(outline=_rotate_points(mark.outline, pivot, degrees)) if degrees else mark


def _rotate_points(points: Iterable[_Point], pivot: _Point, degrees: float) -> list[_Point]:
    (cos, sin), (px, py) = _cos_sin(degrees), pivot
    return [
        (px + (x - px) * cos - (y - py) * sin, py + (x - px) * sin + (y - py) * cos)
        for x, y in points
    ]


def _cos_sin(degrees: float) -> tuple[float, float]:
    if not math.isfinite(degrees):
        raise InputError("a mark's angle must be finite")
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
