"""The `spans` kind: each answer marks labelled ranges of a text, such as named entities."""

from collections.abc import Iterable, Sequence
from typing import Any

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Outcome
from livetally.kinds.labelled import Labelled, check_characters
from livetally.kinds.sets import dice
from livetally.kinds.spans.candidates import Candidates, Span
from livetally.kinds.values import as_fields, parse_list, parse_number

MAX_SPANS = 5000
LAST_POSITION = 2**31 - 1

_EXAMPLE = '{"start": 0, "end": 3, "label": "PER"}'


class Spans(Labelled[Candidates]):
    """The kind whose answer lists labelled ranges of a text's characters or tokens.

    An empty list says that there are none.
    """

    name = "spans"
    sort_order = 120
    max_item_bytes = 4 * 2**20

    def parse(self, raw: object) -> list[Span]:
        listed = parse_list(raw, f"a list of spans, such as [{_EXAMPLE}], or []", MAX_SPANS)
        spans = [*map(self._parse_span, listed)]
        spans = spans if self.is_verbatim else self.merged(spans)
        check_characters(span["label"] for span in spans)
        return spans

    def column(self, values: Sequence[list[Span]], counts: Ints) -> Candidates:
        answers = [*map(self.merged, values)] if self.settings.aliases else [*values]
        return Candidates(self, answers, counts)

    def similarity(self, first: list[Span], second: list[Span]) -> float:
        return dice({*map(self.identity, first)}, {*map(self.identity, second)})

    def certain(self, value: list[Span]) -> Outcome:
        return super().certain(self.merged(value))

    def labels_in(self, value: list[Span]) -> Iterable[str]:
        return (span["label"] for span in value)

    def identity(self, span: Span) -> tuple[int, int, str]:
        return span["start"], span["end"], self.key_of(span["label"])

    def merged(self, spans: list[Span]) -> list[Span]:
        labels = {self.identity(span): span["label"] for span in spans}
        return [
            {"start": start, "end": end, "label": self.spelled(label)}
            for (start, end, _), label in sorted(labels.items())
        ]

    def _parse_span(self, raw: Any) -> Span:
        fields = as_fields(raw)
        start, end, label = fields.get("start"), fields.get("end"), fields.get("label")
        if start is None or end is None or label is None:
            raise InputError(f"expected a span such as {_EXAMPLE}, got {quoted(raw)}")
        start, end = parse_number(start), parse_number(end)
        if not (start.is_integer() and end.is_integer() and 0 <= start < end <= LAST_POSITION):
            raise InputError(
                f"a span's start and end must be whole numbers from 0 to {LAST_POSITION:,}, and "
                f"the end, which is exclusive, the greater; got {quoted(raw)}; "
                "for times, use the kind segments"
            )
        return {"start": int(start), "end": int(end), "label": self.parse_label(label)}


KIND = Spans
