"""Writes estimates as Label Studio tasks to import, each with the estimate as a prediction.

A task's text or picture comes from the row's `task`, which describes the item as its input file
did, or else from the row's `metadata`. A row's own `kind` of annotation overrides the table's. If
the answers came from Label Studio, each estimate is written in the form that the original labelling
control takes. For example, a mask becomes brush strokes or polygons. Every built-in kind but
`vector` and `pairwise` can be written.
"""

import json
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from livetally.arrays import Bools
from livetally.errors import SettingsError, quoted
from livetally.io.cells import brush
from livetally.io.tasks import QuestionTag, ShownItem
from livetally.records.fields import is_missing

_CHOICES = ("binary", "categorical", "ordinal", "choice")
_TYPES = {
    **dict.fromkeys((*_CHOICES, "multilabel", "tags"), "choices"),
    **dict.fromkeys(("box", "boxes", "labelled-boxes"), "rectanglelabels"),
    **{"taxonomy": "taxonomy", "number": "number", "text": "textarea", "ranking": "ranker"},
    **{"spans": "labels", "keypoints": "keypointlabels", "mask": "brushlabels"},
    **{"segments": "labels", "points": "keypointlabels"},
}
# The types, besides its usual one, that a kind's estimate can be given as.
_ALSO = {
    **dict.fromkeys((*_CHOICES, "number"), ("rating", "number", "textarea", "choices")),
    **dict.fromkeys(("box", "boxes", "labelled-boxes"), ("rectangle",)),
    "multilabel": ("taxonomy",),
    "keypoints": ("keypoint",),
    "points": ("keypoint", "ellipse", "ellipselabels"),
    "segments": ("timelinelabels",),
    "mask": ("brush", "polygon", "polygonlabels"),
}
_DRAWN = ("rectangle", "keypoint", "brush", "polygon", "ellipse")
_UNLABELLED = "object"


def check(kind: str, columns: Sequence[str]) -> None:
    if (kind and kind not in _TYPES) or "estimate" not in columns:
        raise SettingsError(
            f"Label Studio takes only the estimates of the kinds {', '.join(_TYPES)}"
        )


def encode(rows: Iterable[Mapping[str, Any]], kind: str) -> Iterator[bytes]:
    """Write a task for each item, with the results of all its questions."""
    # Only if there are several questions does an item have several rows, which may lie apart.
    groups = groupby(rows, lambda row: None if "question" in row else row["item"])
    with tempfile.TemporaryFile() as file:  # so that a row that does not fit yields nothing
        for at, task in enumerate(task for _, group in groups for task in _tasks(group, kind)):
            file.write(f"{',' * bool(at)}\n{json.dumps(task, default=str)}".encode())
        file.seek(0)
        yield b"["
        yield from iter(lambda: file.read(2**20), b"")
    yield b"\n]\n"


def _tasks(rows: Iterable[Mapping[str, Any]], kind: str) -> Iterable[dict[str, Any]]:
    tasks: dict[str, dict[str, Any]] = {}
    for row in rows:
        check(own := row.get("kind", kind), [*row])
        task = row.get("task") or ShownItem.of_row(row.get("metadata") or {})
        prediction = {"model_version": "livetally", "score": 1.0, "result": []}
        found = tasks.setdefault(
            row["item"], {"data": _data(row["item"], task), "predictions": [prediction]}
        )
        [prediction] = found["predictions"]
        prediction["score"] = min(prediction["score"], row["confidence"])
        prediction["result"] += _results(row, own, task)
    return tasks.values()


def _data(item: str, task: ShownItem) -> dict[str, Any]:
    """Return a task's `data`: the item's id, text and image, and any fields from its platform."""
    shown = task.metadata()
    usual = {"item": item, "text": shown.get("text"), "image": shown.get("image_url")}
    own = task.data if task.is_from_platform else {}
    return {name: it for name, it in {**usual, **own}.items() if not is_missing(it)}


def _results(row: Mapping[str, Any], kind: str, task: ShownItem) -> Iterator[dict[str, Any]]:
    control = task.control or QuestionTag(row.get("question", "label"), None, "")
    sort = control.type if control.type in _ALSO.get(kind, ()) else _TYPES[kind]
    is_drawn = sort.removesuffix("labels") in _DRAWN
    shown = "image" if is_drawn or ("image_url" in task.metadata() and kind != "spans") else "text"
    about: dict[str, Any] = {
        "from_name": control.from_name,
        "to_name": control.to_name or ("audio" if kind == "segments" else shown),
        "type": sort,
    }
    if not is_drawn:
        yield from (
            about | {"value": it} for it in _values(row["estimate"], sort, control.from_name)
        )
        return
    size = row["estimate"]["size"] if kind == "mask" else task.size
    if size is None:
        raise SettingsError(
            f"Label Studio needs the picture's size, and the item {quoted(row['item'])} has none; "
            "give it a width and a height, as columns or in its metadata"
        )
    about |= {"original_height": size[0], "original_width": size[1], "image_rotation": 0}
    scale = np.array([100 / size[1], 100 / size[0]])
    for label, value in _regions(row["estimate"], kind, sort, scale, task.labels):
        yield about | {"value": value | ({sort: [label]} if sort.endswith("labels") else {})}


def _values(estimate: Any, sort: str, name: str) -> list[dict[str, Any]]:
    listed = estimate if isinstance(estimate, list) else [estimate]
    match sort:
        case "labels":
            return [
                {"start": it["start"], "end": it["end"], "labels": [it.get("label", _UNLABELLED)]}
                for it in listed
            ]
        case "timelinelabels":
            frames = ({"start": round(it["start"]), "end": round(it["end"]) - 1} for it in listed)
            pairs = zip(frames, listed, strict=True)
            return [{"ranges": [own], sort: [it.get("label", _UNLABELLED)]} for own, it in pairs]
        case "rating":
            return [{"rating": round(float(estimate))}]
        case "number":
            return [{"number": float(estimate)}]
        case "ranker":
            return [{"ranker": {name: listed}}]
        case "taxonomy":
            paths = (re.split(r"(?<!\\)/", path) for path in listed)
            return [{"taxonomy": [[it.replace("\\/", "/") for it in path] for path in paths]}]
    return [{"text" if sort == "textarea" else "choices": [*map(str, listed)]}] if listed else []


def _regions(
    estimate: Any, kind: str, sort: str, scale: Any, labels: Sequence[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each region's label, and its geometry in percent of the picture."""
    if kind == "keypoints":
        for at, point in ((at, it) for at, it in enumerate(estimate) if it):
            x, y = (point * scale).tolist()
            yield labels[at] if labels else str(at + 1), {"x": x, "y": y, "width": 1.0}
        return
    if kind == "points":
        for it in estimate:
            (x, y), (across, down) = (it["point"] * scale).tolist(), it.get("radius", 1) * scale
            size = {"radiusX": across, "radiusY": down} if "ellipse" in sort else {"width": 1.0}
            yield it.get("label", _UNLABELLED), {"x": x, "y": y, **size}
        return
    if kind != "labelled-boxes" and labels[1:] and sort.endswith("labels"):
        raise SettingsError(
            f"the marks have several labels, {quoted([*labels])}, and {kind} keeps none; "
            "keep one with --label" + ", or use --kind labelled-boxes" * (kind != "mask")
        )
    label = next(filter(None, labels), _UNLABELLED)
    if kind == "mask":
        yield from ((label, it) for it in _mask_values(estimate, sort, scale))
        return
    for it in [estimate] if kind == "box" else estimate:
        box, own = (it["box"], it["label"]) if kind == "labelled-boxes" else (it, label)
        (x, y), (right, bottom) = (np.reshape(box, (2, 2)) * scale).clip(0, 100).tolist()
        yield own, {"x": x, "y": y, "width": right - x, "height": bottom - y, "rotation": 0}


def _mask_values(mask: Any, sort: str, scale: Any) -> list[dict[str, Any]]:
    from pycocotools import mask as coco

    with warnings.catch_warnings(action="ignore"):  # of its use of NumPy
        painted = coco.decode(mask).astype(bool)
    if sort.startswith("brush"):
        return [{"format": "rle", "rle": brush.encode(painted)}] if painted.any() else []
    return [
        {"points": (it * scale).clip(0, 100).tolist(), "closed": True} for it in _outlines(painted)
    ]


def _outlines(painted: Bools) -> Iterator[Any]:
    """Yield the corners of each region's outer edge, since a polygon can have no hole."""
    from contourpy import contour_generator

    filled: Any = contour_generator(z=np.pad(painted, 1), fill_type="OuterOffset").filled(0.5, 2)
    for points, offsets in zip(*filled, strict=True):
        ring = points[: offsets[1] - 1] - 0.5
        steps = ring - np.roll(ring, 1, axis=0)
        yield ring[(steps != np.roll(steps, -1, axis=0)).any(axis=1)]
