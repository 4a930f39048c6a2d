"""Reads a COCO file as gold or truth. Each image is an item, and its objects are its value."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from livetally.errors import InputError
from livetally.io.cells.drawings import Drawing, DrawnShape, from_corners
from livetally.records.decoding import shape_fault


class _Image(msgspec.Struct):
    id: int | str
    file_name: str | None = None
    height: int | None = None
    width: int | None = None


class _Object(msgspec.Struct):
    image_id: int | str
    category_id: int | str = ""
    bbox: tuple[float, float, float, float] = (0, 0, 0, 0)
    segmentation: dict[str, Any] | list[Any] | None = None
    keypoints: list[float] = []  # x, y and a visibility for each; 0 means that it is not marked


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category] = []


def is_coco(document: Mapping[str, Any]) -> bool:
    return {"images", "annotations"} <= document.keys()


def records(document: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    try:
        file = msgspec.convert(document, _File, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"not a usable COCO file: {shape_fault(error)}") from None
    labels = {category.id: category.name for category in file.categories}
    marks: dict[int | str, list[DrawnShape]] = defaultdict(list)
    landmarks: list[str] = []
    for found in file.annotations:
        left, top, width, height = found.bbox
        mark = from_corners(labels.get(found.category_id, ""), left, top, width, height)
        if region := found.segmentation:
            mask = region if isinstance(region, dict) else {"polygons": region}
            mark = mark._replace(mask=mask, traced=True)
        points = [*zip(*[iter(found.keypoints)] * 3, strict=False)]
        landmarks = max(landmarks, [*map(str, range(len(points)))], key=len)
        marked = [(str(at), [(x, y)]) for at, (x, y, seen) in enumerate(points) if seen]
        marks[found.image_id].append(mark._replace(keypoints=marked))
    if unlisted := marks.keys() - {image.id for image in file.images}:
        raise InputError(f"not a usable COCO file: it lists no image {min(map(repr, unlisted))}")
    for image in file.images:
        size = (image.height, image.width) if image.height and image.width else None
        drawing = Drawing(marks[image.id], size, landmarks)
        yield {"item": image.file_name or image.id, "value": drawing}
