"""The `mask` kind: each answer is a segmentation mask, given as RLE, polygons or pixels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import Ints, offsets_of
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.mask import rle
from livetally.kinds.mask.regions import has_region_apart
from livetally.kinds.mask.runs import Runs
from livetally.kinds.sets import sizes_of
from livetally.kinds.values import as_structure, parse_list, parse_number, parse_numbers

MAX_PIXELS = 50_000_000
MAX_CHARACTERS = 500_000  # of the compressed counts, so that any mask fits in a Kafka message
MAX_POLYGONS = 1000
MAX_OUTLINE = 1_000_000  # pixels; tracing a polygon takes memory in proportion to its outline

Rle: TypeAlias = dict[str, Any]


class Masks(NamedTuple):
    runs: Runs
    sizes: list[list[int]]  # per item


class Mask(Kind[Masks]):
    """The kind whose answer is a region of an image, stored in COCO's run-length encoding."""

    name = "mask"
    sort_order = 80
    sized = True

    def parse(self, raw: object) -> Rle:
        return parse_mask(raw)

    def column(self, values: Sequence[Rle], counts: Ints) -> Masks:
        sizes = [values[first]["size"] for first in offsets_of(counts)[:-1].tolist()]
        pixels = np.array([height * width for height, width in sizes], np.intp)
        toggles = rle.toggles_of_all([mask["counts"] for mask in values])
        flat = np.concatenate([np.zeros(0, np.intp), *toggles])
        return Masks(Runs(flat, sizes_of(toggles), counts, pixels), sizes)

    def size(self, value: Rle) -> tuple[int, ...]:
        return tuple(value["size"])

    def similarity(self, first: Rle, second: Rle) -> float:
        if first["size"] != second["size"]:
            return 0.0
        toggles = np.concatenate(rle.toggles_of_all([first["counts"], second["counts"]]))
        # In order, the two masks' toggles outline the pixels that only one of them has.
        both, apart = (int((it[1::2] - it[::2]).sum()) for it in (toggles, np.sort(toggles)))
        return (both - apart) / (both + apart) if both else 1.0

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        """Return 1 minus the two masks' IoU, or 1 if a separate region has appeared or gone."""
        if old.estimate["size"] != new.estimate["size"]:
            return 1.0
        before, after = rle.toggles_of_all([old.estimate["counts"], new.estimate["counts"]])
        if has_region_apart(before, after, old.estimate["size"][0]):
            return 1.0
        return self.distance(old, new)


def parse_mask(raw: object) -> Rle:
    mask = raw if isinstance(raw, np.ndarray) else as_structure(raw)
    if isinstance(mask, list | np.ndarray):
        packed = _from_pixels(mask)
    elif isinstance(mask, Mapping) and (mask.get("counts") is None) != (
        mask.get("polygons") is None
    ):
        packed = _from_coco(mask)
    else:
        raise InputError(
            f'expected a mask with "size" and either "counts" or "polygons", got {quoted(raw)}'
        )
    if len(packed["counts"]) > MAX_CHARACTERS:
        raise _too_detailed()
    return packed


def union(masks: Sequence[Rle]) -> Rle:
    """Return the union of run-length encoded masks."""
    from pycocotools import mask as coco

    if any(mask["size"] != masks[0]["size"] for mask in masks):
        raise InputError("the masks of one answer differ in size")
    return {"size": masks[0]["size"], "counts": coco.merge(masks)["counts"].decode()}


def _compressed(toggles: Ints, size: list[int]) -> Rle:
    """Encode a mask as COCO's RLE, given the pixels at which its runs start and end."""
    return {"size": size, "counts": rle.encode(rle.counts_of(toggles, size[0] * size[1]))}


def parse_size(raw: object) -> list[int]:
    sides = as_structure(raw)
    if isinstance(sides, list) and len(sides) == 2:
        height, width = map(parse_number, sides)
        if height.is_integer() and width.is_integer() and min(height, width) >= 1:
            if height * width > MAX_PIXELS:
                raise InputError(f"a mask may have {MAX_PIXELS:,} pixels, not {quoted(sides)}")
            return [int(height), int(width)]
    raise InputError(f"size must be [height, width] in whole pixels, not {quoted(raw)}")


def _from_pixels(rows: Any) -> Rle:
    try:
        pixels = np.asarray(rows)
        if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
            raise ValueError
        if pixels.dtype != bool and ((pixels != 0) & (pixels != 1) & (pixels != 255)).any():
            raise ValueError
    except ValueError:
        raise InputError(
            f"expected a mask as RLE, polygons or rows of 0 and 1, got {quoted(rows)}"
        ) from None
    flat = pixels.astype(bool).ravel("F")
    toggles = np.flatnonzero(np.diff(flat, prepend=False, append=False))
    return _compressed(toggles, parse_size(pixels.shape))


def _from_coco(mask: Mapping[str, Any]) -> Rle:
    height, width = size = parse_size(mask.get("size"))
    given = mask.get("counts")
    if given is None:
        return {"size": size, "counts": _fill(mask["polygons"], height, width)}
    counts = _parse_counts(given)
    if (covered := int(counts.sum())) != height * width:
        raise InputError(
            f"the counts cover {covered:,} pixels, but {height}×{width} has {height * width:,}"
        )
    if isinstance(given, str) and rle.is_shortest(given, counts):
        return {"size": size, "counts": given}
    return _compressed(rle.toggles_of(counts), size)


def _parse_counts(raw: object) -> Ints:
    if isinstance(raw, bytes):  # as pycocotools gives them
        raw = raw.decode("latin-1")
    if isinstance(raw, str):
        if len(raw) > MAX_CHARACTERS:
            raise _too_detailed()
        counts = rle.decode(raw)
    else:
        listed = parse_list(raw, "the counts as a list of numbers or a string", MAX_CHARACTERS)
        counts = np.array(parse_numbers(listed))
    is_whole = isinstance(raw, str) or not (counts % 1).any()
    if not is_whole or counts.min(initial=0) < 0 or counts.max(initial=0) > MAX_PIXELS:
        raise InputError("each count must be a whole number from 0 to the mask's pixels")
    return counts.astype(np.intp, copy=False)


def _fill(raw: object, height: int, width: int) -> str:
    """Rasterise polygons to RLE counts, with COCO's own code so that every pixel agrees."""
    from pycocotools import mask as coco

    polygons, outline = [], 0.0
    for listed in parse_list(raw, "polygons as [[x, y, x, y, …], …]", MAX_POLYGONS):
        polygon = parse_numbers(parse_list(listed, "a polygon as [x, y, …]", MAX_OUTLINE))
        if len(polygon) < 6 or len(polygon) % 2:
            raise InputError(f"a polygon needs three or more x, y pairs, not {quoted(listed)}")
        closed = np.array(polygon[-2:] + polygon)
        moves = np.abs(closed[2:] - closed[:-2])
        outline += np.maximum(moves[::2], moves[1::2]).sum() + len(polygon) / 2
        if max(outline, np.abs(closed).max()) > MAX_OUTLINE:
            raise InputError(f"polygons may reach, and run for, {MAX_OUTLINE:,} pixels at most")
        polygons.append(polygon)
    if not polygons:
        return rle.encode(np.array([height * width]))
    filled = coco.frPyObjects(polygons, height, width)
    return str((coco.merge(filled) if filled[1:] else filled[0])["counts"], "ascii")


def _too_detailed() -> InputError:
    return InputError(f"the mask takes over {MAX_CHARACTERS:,} characters as compressed RLE")


KIND = Mask
