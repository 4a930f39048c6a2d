"""Reads one annotator's answer from a stored item, without decoding the others' answers."""

from msgspec.structs import replace

from livetally.engine.store.items import END, ROW_BYTES, Item
from livetally.records import Annotation


def answer_by(annotator: str, item_id: str, item: Item) -> Annotation | None:
    """Return the annotator's current answer on the item, or None if absent or retracted."""
    texts = item.texts.split(END)
    try:
        row = texts[:-1:3].index(annotator.encode())
    except ValueError:
        return None
    own = replace(
        item,
        rows=item.rows[row * ROW_BYTES : (row + 1) * ROW_BYTES],
        texts=END.join(texts[3 * row : 3 * row + 3]),
        circumstances=END.join(item.circumstances.split(END)[2 * row : 2 * row + 2]),
    )
    return next(own.answers(item_id), None)
