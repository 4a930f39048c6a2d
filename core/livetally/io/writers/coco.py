"""Writes estimated boxes, keypoints and masks as a COCO data set, with an image for each item.

The item is the image's `file_name`, and the confidence is each object's `score`. Labels become
categories in order of name, and keypoints are named by their numbers. An image's size comes from
the item's metadata, or from its mask. Boxes given in fractions of the picture's size are refused,
since COCO needs pixels.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any

from livetally.errors import SettingsError

_KINDS = ("box", "boxes", "labelled-boxes", "keypoints", "mask")
_UNLABELLED = "object"
_VISIBLE = 2


def check(kind: str, columns: Sequence[str]) -> None:
    if kind not in _KINDS or "estimate" not in columns:
        raise SettingsError(f"COCO holds only the estimates of the kinds {', '.join(_KINDS)}")


def encode(chunks: Iterable[Sequence[Mapping[str, Any]]], kind: str) -> Iterator[bytes]:
    # Categories are numbered in order of name, so the objects wait on disk until all are known.
    with tempfile.TemporaryFile() as images, tempfile.TemporaryFile() as objects:
        categories = _spool(chain.from_iterable(chunks), kind, images, objects)
        ids = {it["name"]: it["id"] for it in categories}
        yield f'{{"info": {{}}, "licenses": [],\n"categories": {json.dumps(categories)},'.encode()
        yield b'\n"annotations": ['
        objects.seek(0)
        while lines := objects.readlines(2**20):
            yield "".join(_numbered(json.loads(line), ids) for line in lines).encode()
        yield b'],\n"images": ['
        images.seek(0)
        yield from iter(lambda: images.read(2**20), b"")
        yield b"]}\n"


def _spool(
    rows: Iterable[Mapping[str, Any]], kind: str, images: IO[bytes], objects: IO[bytes]
) -> list[dict[str, Any]]:
    """Write the images and the objects, each to its own file. Returns the categories."""
    labels, count, landmarks = set() if kind == "labelled-boxes" else {_UNLABELLED}, 0, 0
    largest, has_fractions = 0.0, False
    for image_id, row in enumerate(rows, 1):
        image = {"id": image_id, "file_name": row["item"], **_size(row, kind)}
        images.write(f"{', ' * (image_id > 1)}{json.dumps(image)}".encode())
        for region in _regions(row["estimate"], kind):
            count += 1
            labels.add(region.setdefault("label", _UNLABELLED))
            landmarks = max(landmarks, len(region.get("keypoints", ())) // 3)
            largest = max(largest, *region["bbox"])
            has_fractions |= any(it % 1 for it in region["bbox"])
            about = {"id": count, "image_id": image_id, "iscrowd": 0, "score": row["confidence"]}
            objects.write(f"{json.dumps(about | region)}\n".encode())
    if largest <= 1 and has_fractions:
        raise SettingsError(
            "COCO needs pixels, but these boxes are in shares of the picture; give each picture's "
            "size, as Toloka's INPUT:width and INPUT:height, or multiply the boxes by it"
        )
    points = (
        {"keypoints": [*map(str, range(1, landmarks + 1))], "skeleton": []} if landmarks else {}
    )
    return [{"id": id, "name": name, **points} for id, name in enumerate(sorted(labels), 1)]


def _numbered(region: dict[str, Any], ids: Mapping[str, int]) -> str:
    region["category_id"] = ids[region.pop("label")]
    return f"{',' * (region['id'] > 1)}\n{json.dumps(region)}"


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
    elif kind == "labelled-boxes":
        for it in estimate:
            yield _box(*it["box"]) | {"label": it["label"], "score": it["confidence"]}
    elif kind == "keypoints":
        if placed := [*filter(None, estimate)]:
            xs, ys = zip(*placed, strict=True)
            flat = [n for point in estimate for n in ([*point, _VISIBLE] if point else [0, 0, 0])]
            about = {"keypoints": flat, "num_keypoints": len(placed)}
            yield _box(min(xs), min(ys), max(xs), max(ys)) | about
    else:
        yield from (_box(*box) for box in ([estimate] if kind == "box" else estimate))


def _box(left: float, top: float, right: float, bottom: float) -> dict[str, Any]:
    width, height = right - left, bottom - top
    return {"bbox": [left, top, width, height], "area": width * height}
