"""Extracts an item's text, picture and other descriptive fields from a file's row."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from livetally.io.column_names import column_key, is_truth
from livetally.records import OPTIONS, PRIORITY
from livetally.records.fields import MAX_TEXT_LENGTH, is_missing
from livetally.records.parsing import FIELDS

SHOWN_FIELDS = ("text", "image_url", "height", "width")
"""The metadata from a file that annotators see. Its other columns might give the answer away."""

_TEXT_NAMES = ("text", "sentence", "content", "source")
_PICTURE_NAMES = ("imageurl", "imgurl", "image", "img", "photo", "picture")
_PICTURE = re.compile(r"data:image/|\S.*\.(jpe?g|png|gif|webp|bmp|avif|svg|tiff?)(\?\S*)?$", re.I)
_HIDDEN = ("#", "//", "!")  # how Zooniverse marks what volunteers are not shown
_TEXT_BYTES = 7000  # so that metadata is within its limit, even if JSON escapes all of it
_LONGEST_CELL, _MOST_COLUMNS = 100, 20  # of the other columns that are kept
_RESERVED = {*FIELDS, *SHOWN_FIELDS, OPTIONS, PRIORITY}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class QuestionTag(NamedTuple):
    """The tag in a Label Studio interface that asks a question."""

    from_name: str
    to_name: str | None
    type: str


class ShownItem(NamedTuple):
    data: Mapping[str, Any]  # the fields that its annotators were shown
    size: tuple[int, int] | None = None  # of the picture, as (height, width)
    control: QuestionTag | None = None
    labels: Sequence[str] = ()  # of the question's marks, in their order as keypoints
    is_from_platform: bool = False
    fields: Collection[str | None] = ()  # the keys of `data` that hold a record's own fields

    @classmethod
    def of_row(cls, cells: Mapping[str, Any]) -> "ShownItem":
        """Describe an item by a row's cells or its metadata, and find any width and height."""
        by_key = {column_key(name).removeprefix("image"): cell for name, cell in cells.items()}
        sides = [str(by_key.get(side)).strip().removesuffix(".0") for side in ("height", "width")]
        is_sized = all(it.isdecimal() and len(it) < 10 and int(it) for it in sides)
        return cls(cells, (int(sides[0]), int(sides[1])) if is_sized else None)

    def columns(self) -> dict[str, Any]:
        """Return the item's extra cells that are worth keeping as metadata, such as its language.

        Up to 20 are kept, each a number or a line of up to 100 characters. A record's own fields,
        and columns of true values, are left out.
        """
        found = {
            name.strip(): cell.strip() if isinstance(cell, str) else cell
            for name, cell in self.data.items()
            if name not in self.fields and _is_kept(name) and _is_plain(cell)
        }
        return found if len(found) <= _MOST_COLUMNS else dict([*found.items()][:_MOST_COLUMNS])

    def metadata(self) -> dict[str, Any]:
        """Return the metadata that annotators see: `text`, `image_url`, `height` and `width`.

        They come from fields with such names, or from an export's only field of prose. The text is
        cut to 7,000 bytes.
        """
        texts = {
            column_key(k): it
            for k, it in self.data.items()
            if isinstance(it, str) and it.strip() and not k.startswith(_HIDDEN)
        }
        pictures = [it for name in _PICTURE_NAMES if (it := texts.get(name))]
        pictures += filter(
            _PICTURE.match, (it for it in texts.values() if len(it) <= MAX_TEXT_LENGTH)
        )
        passages = [
            it
            for name in _TEXT_NAMES
            if " " in (it := texts.get(name, "")) or (it and name == "text")
        ]
        prose = [it for it in texts.values() if " " in it.strip() and it not in pictures]
        passages += prose if self.is_from_platform and len(prose) == 1 else []
        found: dict[str, Any] = {}
        if passages:
            start = passages[0].encode(errors="replace")[:_TEXT_BYTES].decode(errors="ignore")
            found["text"] = _CONTROL_CHARACTERS.sub(" ", start) + "…" * (
                len(start) < len(passages[0])
            )
        if pictures and len(pictures[0].encode(errors="replace")) <= MAX_TEXT_LENGTH:
            found["image_url"] = pictures[0].strip()
        if self.size:
            found["height"], found["width"] = self.size
        return found


@lru_cache(1024)
def _is_kept(name: str) -> bool:
    is_named = 0 < len(name.strip()) <= _LONGEST_CELL and not name.startswith(_HIDDEN)
    return is_named and name.strip() not in _RESERVED and not is_truth(name)


def _is_plain(cell: object) -> bool:
    if isinstance(cell, str):
        return len(cell) <= _LONGEST_CELL and not is_missing(cell) and cell.isprintable()
    return isinstance(cell, int | float) and abs(cell) < 2**63
