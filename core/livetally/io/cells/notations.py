"""Converts the usual notations for spans, boxes and points to livetally's own notation.

One span, box or point is called a mark. The same list of notations serves for an object in a cell,
for a platform's answer, and for a table that has one mark in each row.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from livetally.kinds.values import parse_number
from livetally.memo import Memo
from livetally.records.yes_no import yes_or_no

BOX_KINDS = ("box", "boxes", "labelled-boxes")
MARK_KINDS = (*BOX_KINDS, "points", "spans", "segments")

# Each form, and the names of its numbers. The first that fits counts.
_NOTATIONS = [
    ("xyxy", "xmin ymin xmax ymax"),
    ("xyxy", "x1 y1 x2 y2"),
    ("xyxy", "x0 y0 x1 y1"),
    ("xyxy", "xtl ytl xbr ybr"),
    ("xyxy", "left top right bottom"),
    ("xywh", "bboxx bboxy bboxwidth bboxheight"),
    ("xywh", "left top width height"),
    ("xywh", "x y w h"),
    ("xywh", "x y width height"),
    ("cxcywh", "cx cy w h"),
    ("cxcywh", "xcenter ycenter width height"),
    ("box", "box"),
    ("box", "bbox"),
    ("span", "startoffset endoffset"),
    ("span", "startchar endchar"),
    ("span", "charstart charend"),
    ("span", "spanstart spanend"),
    ("span", "start end"),
    ("span", "begin end"),
    ("span", "onset offset"),
    ("span", "starttime endtime"),
    ("circle", "x y radius"),
    ("circle", "x y r"),
    ("point", "x y"),
]
_LABELS = (
    "label labels labelname class classname category categoryname classid categoryid "
    "entity entitygroup tag type speaker"
)
_KINDS_OF_FORMS = {"span": ("spans", "segments"), "circle": ("points",), "point": ("points",)}
_LISTS = (list, tuple, np.ndarray)


class Notation(NamedTuple):
    """The keys or columns that together hold one box, span or point, such as `x y width height`."""

    form: str
    numbers: Sequence[str]
    label: str | None

    @property
    def kinds(self) -> Sequence[str]:
        return _KINDS_OF_FORMS.get(self.form, BOX_KINDS)


def notation_of(names: Iterable[str], kind: str = "") -> Notation | None:
    """Find which of these keys or columns describe a box, span or point that suits `kind`.

    >>> notation_of(["id", "start_offset", "end_offset", "Type"])
    Notation(form='span', numbers=['start_offset', 'end_offset'], label='Type')
    """
    return _FOUND[kind, *map(str, names)]


def _find(key: tuple[str, ...]) -> Notation | None:
    kind, *names = key
    by_key = {re.sub(r"[\W_]", "", name.casefold()): name for name in names}
    label = next((by_key[it] for it in _LABELS.split() if it in by_key), None)
    for form, keys in _NOTATIONS:
        if all(it in by_key for it in keys.split()):
            found = Notation(form, [by_key[it] for it in keys.split()], label)
            if not kind or kind in found.kinds:
                return found
    return None


_FOUND = Memo(_find)


def is_mark(cell: object) -> bool:
    """Return whether a cell is an object that describes one box, span or point."""
    return isinstance(cell, Mapping) and ("point" in cell or notation_of(cell) is not None)


def as_marks(value: Any, kind: str = "", box_format: str | None = None) -> Any:
    """Rewrite boxes, spans or points in the notation that `kind` expects.

    The value may be one such mark or a list of them. Any other value is returned unchanged.

    >>> as_marks([[0, 3, "PER"]])
    [{'start': 0, 'end': 3, 'label': 'PER'}]
    >>> as_marks({"left": 1, "top": 2, "width": 3, "height": 4}, "boxes")
    [[1.0, 2.0, 4.0, 6.0]]
    """
    if is_mark(value) or (kind and is_flat(value)):
        mark = _as_mark(value, kind, box_format)
        return mark if kind == "box" or (not kind and isinstance(mark, list)) else [mark]
    if not isinstance(value, _LISTS) or not len(value) or not _is_foreign(value[0], box_format):
        return value
    return [_as_mark(it, kind, box_format) for it in value]


def is_flat(value: Any) -> bool:
    """Return whether a value is a list like `[0, 3, "PER"]`: two entries or more, a number first.

    Such a list can be one box, span or point, but not a list of them.
    """
    return isinstance(value, _LISTS) and len(value) > 1 and isinstance(value[0], Real | Decimal)


def _is_foreign(entry: Any, box_format: str | None) -> bool:
    if isinstance(entry, Mapping):
        return is_mark(entry)
    return is_flat(entry) and bool(box_format or isinstance(entry[-1], str))


def _as_mark(entry: Any, kind: str, box_format: str | None) -> Any:
    numbers: Sequence[Any]
    if isinstance(entry, Mapping) and (found := notation_of(entry, kind)):
        form, numbers = found.form, [entry[it] for it in found.numbers]
        label = entry[found.label] if found.label else None
        label = label[0] if isinstance(label, list) and len(label) == 1 else label
    elif is_flat(entry):
        has_label = isinstance(entry[-1], str) or (len(entry) == 5 and kind in BOX_KINDS)
        numbers, label = (entry[:-1], entry[-1]) if has_label else (entry, None)
        form = {2: "point" if kind == "points" else "span", 4: "box"}.get(len(numbers), "")
        numbers = [numbers] if form == "box" else numbers
    else:
        return entry
    labelled = {} if label is None else {"label": label}
    if form == "span":
        return {"start": numbers[0], "end": numbers[1], **labelled}
    if form in ("point", "circle"):
        return dict(zip(("x", "y", "radius"), numbers, strict=False)) | labelled
    if not form:
        return entry
    box = _corners(numbers[0], box_format) if form == "box" else _corners(numbers, form)
    return {"box": box, **labelled} if labelled and kind not in ("box", "boxes") else box


def _corners(numbers: Any, form: str | None) -> Any:
    if not isinstance(numbers, _LISTS) or len(numbers) != 4:
        return numbers
    if form in (None, "xyxy"):
        return [*numbers]
    x, y, width, height = map(parse_number, numbers)
    left, top = (x - width / 2, y - height / 2) if form == "cxcywh" else (x, y)
    return [left, top, left + width, top + height]


def ticked_in(cell: object) -> Collection[str] | None:
    """Return the labels that are true in an object of true and false, or None for other cells.

    >>> ticked_in({"cat": True, "dog": "false"}), ticked_in({"cat": 1, "dog": 0})
    (['cat'], None)
    """
    if not isinstance(cell, Mapping) or not cell:
        return None
    given = {label: it for label, it in cell.items() if it is not None}
    if not all(str(it).casefold() in ("true", "false") for it in given.values()):
        return None
    return [label for label, it in given.items() if yes_or_no(it)]
