"""What a file says of its items, besides their answers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from livetally.io.column_names import column_key
from livetally.records.fields import MAX_TEXT_LENGTH

_TEXT_NAMES = ("text", "sentence", "content", "source")
_PICTURE_NAMES = ("imageurl", "imgurl", "image", "img", "photo", "picture")
_PICTURE = re.compile(r"data:image/|\S.*\.(jpe?g|png|gif|webp|bmp|avif|svg|tiff?)(\?\S*)?$", re.I)
_HIDDEN = ("#", "//", "!")  # how Zooniverse marks what volunteers are not shown
_TEXT_BYTES = 7000  # so that metadata is within its limit, even if JSON escapes all of it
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

    @classmethod
    def of_row(cls, cells: Mapping[str, Any]) -> "ShownItem":
        """Describe an item by a table's other columns, or by its metadata."""
        by_key = {column_key(name).removeprefix("image"): cell for name, cell in cells.items()}
        sides = [str(by_key.get(side)).strip().removesuffix(".0") for side in ("height", "width")]
        is_sized = all(it.isdecimal() and len(it) < 10 and int(it) for it in sides)
        return cls(cells, (int(sides[0]), int(sides[1])) if is_sized else None)

    def metadata(self) -> dict[str, Any]:
        """Return its text and picture, as an item's metadata."""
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
