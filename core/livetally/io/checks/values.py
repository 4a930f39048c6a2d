"""Refuses values that are plainly misread: boxes in another notation, and garbled text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.cells.notations import is_flat

_BOXES_SEEN = 2000


def check_corners(values: Iterable[Any], column: str | None) -> None:
    """Raise InputError if many boxes have their second corner before their first.

    Such boxes are probably in another notation, such as [x, y, width, height]. "Many" means over
    half of the first 2,000 boxes, or over a tenth if the column's name has `bbox`, as in COCO.
    """
    entries = (
        it
        for value in values
        for it in ([value] if is_flat(value) else value if isinstance(value, list) else ())
    )
    boxes: Iterator[Any] = (it.get("box") if isinstance(it, dict) else it for it in entries)
    found = [it for it in islice(boxes, _BOXES_SEEN) if is_flat(it) and len(it) == 4]
    with suppress(TypeError):  # the kind reports what is no number
        swapped = [it for it in found if it[2] < it[0] or it[3] < it[1]]
        is_cocos = "bbox" in (column or "").casefold()
        if (10 if is_cocos else 2) * len(swapped) > len(found):
            raise InputError(
                f"{len(swapped):,} of {len(found):,} boxes, such as {quoted([*swapped[0]])}, have "
                "their second corner before their first; say --box-format xywh if they are "
                "[x, y, width, height], cxcywh if x and y are the centre, or xyxy if they are "
                "corners"
            )


def check_not_garbled(texts: Iterable[object]) -> None:
    """Raise InputError if text that was decoded as Windows-1252 is really UTF-8.

    One stray byte makes a UTF-8 file look like Windows-1252, which would garble its accents.
    """
    for text in (it for it in texts if isinstance(it, str) and not it.isascii()):
        with suppress(UnicodeError):
            meant = text.encode("cp1252").decode()
            raise InputError(
                f"it is UTF-8 with a stray byte, so {quoted(meant)} would be read as "
                f"{quoted(text)}; --encoding utf-8 skips only the rows that have such a byte"
            )
