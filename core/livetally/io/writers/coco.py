"""Boxes and masks as a COCO data set: an image for each item, and one category."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from livetally.errors import SettingsError

_OPENING = {"info": {}, "licenses": [], "categories": [{"id": 1, "name": "object"}]}


def check(kind: str, columns: Sequence[str]) -> None:
    if kind not in ("box", "boxes", "mask") or "estimate" not in columns:
        raise SettingsError("COCO holds only the estimates of the kinds box, boxes and mask")


def encode(chunks: Iterable[Sequence[Mapping[str, Any]]], kind: str) -> Iterator[bytes]:
    yield (json.dumps(_OPENING).removesuffix("}") + ',\n"annotations": [').encode()
    images: list[dict[str, Any]] = []
    count = 0
    for rows in chunks:
        lines = []
        for row in rows:
            images.append({"id": len(images) + 1, "file_name": row["item"], **_size(row, kind)})
            for region in _regions(row["estimate"], kind):
                count += 1
                about = {"id": count, "image_id": len(images), "category_id": 1, "iscrowd": 0}
                found = json.dumps({**about, **region, "score": row["confidence"]})
                lines.append(f"{',' * (count > 1)}\n{found}")
        yield "".join(lines).encode()
    yield f'],\n"images": {json.dumps(images)}}}\n'.encode()


def _size(row: Mapping[str, Any], kind: str) -> dict[str, Any]:
    if kind == "mask":
        return dict(zip(("height", "width"), row["estimate"]["size"], strict=True))
    metadata = row.get("metadata") or {}
    return {side: metadata[side] for side in ("height", "width") if side in metadata}


def _regions(estimate: Any, kind: str) -> Iterator[dict[str, Any]]:
    if kind == "mask":
        from pycocotools import mask as coco

        if area := int(coco.area(estimate)):
            yield {"segmentation": estimate, "area": area, "bbox": coco.toBbox(estimate).tolist()}
        return
    for left, top, right, bottom in [estimate] if kind == "box" else estimate:
        width, height = right - left, bottom - top
        yield {"bbox": [left, top, width, height], "area": width * height}
