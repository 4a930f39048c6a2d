"""The `text` kind: each answer is free text, such as a transcription."""

from collections.abc import Sequence
from numbers import Real

from msgspec.structs import replace

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.spelling import label_text
from livetally.kinds.text.alignment import Alignment, edit_distance
from livetally.kinds.text.words import keys_of, split_words
from livetally.records.fields import checked_text

MAX_LENGTH = 10_000


class Text(Kind[Alignment]):
    """The kind whose answer is free text, such as a transcription or a translation.

    Texts are compared word by word, ignoring case and punctuation.
    """

    name = "text"
    sort_order = 100
    detail_columns = ("words",)
    max_item_bytes = 2**19  # aligning costs more for each byte than other kinds' methods

    def parse(self, raw: object) -> str:
        if isinstance(raw, Real):
            return label_text(raw)
        if not isinstance(raw, str) or not raw.strip():
            raise InputError(f"expected text, got {quoted(raw)}")
        return checked_text(raw, "the text", MAX_LENGTH)

    def column(self, values: Sequence[str], counts: Ints) -> Alignment:
        return Alignment(values, counts)

    def similarity(self, first: str, second: str) -> float:
        """Return 1 less the word edit distance, as a share of the longer text."""
        ours, theirs = keys_of(first), keys_of(second)
        return 1 - edit_distance(ours, theirs) / max(len(ours), len(theirs))

    def normal_form(self, estimate: str) -> list[str]:
        return keys_of(estimate)

    def certain(self, value: str) -> Outcome:
        words = [{"word": word.typed.strip(), "confidence": 1.0} for word in split_words(value)]
        return replace(super().certain(value), details={"words": words})


KIND = Text
