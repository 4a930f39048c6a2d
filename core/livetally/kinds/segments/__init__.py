"""The `segments` kind: each answer marks stretches of time, as in audio or video."""

from collections.abc import Sequence

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.kinds.box.geometry import as_boxes
from livetally.kinds.objects import LabelledObjectKind, Mark
from livetally.kinds.objects.column import Objects
from livetally.kinds.values import as_fields, as_structure, parse_number


class Segments(LabelledObjectKind):
    """The kind whose answer lists stretches of time, in any unit, or is [] if there are none."""

    name = "segments"
    sort_order = 125
    example = '{"start": 1.5, "end": 2.25, "label": "speech"}'
    geometry = ("start", "end")

    def parse_mark(self, raw: object) -> Mark:
        if isinstance(listed := as_structure(raw), list) and len(listed) in (2, 3):
            raw = dict(zip(("start", "end", "label"), listed, strict=False))
        fields = as_fields(raw)
        if fields.get("start") is None or fields.get("end") is None:
            raise InputError(f"expected a segment such as {self.example}, got {quoted(raw)}")
        start, end = parse_number(fields["start"]), parse_number(fields["end"])
        if start >= end:
            raise InputError(f"a segment must end after it starts, unlike {quoted(raw)}")
        return {"start": start, "end": end, **self.any_label(fields)}

    def boxes_of(self, marks: Sequence[Mark], unit: float) -> Floats:
        """Return each segment as a box of height 1, so that boxes' IoUs are the segments' own."""
        return as_boxes([(it["start"], 0, it["end"], 1) for it in marks])

    def marks_at(self, objects: Objects, centres: Floats, weights: Floats) -> list[Mark]:
        return [{"start": start, "end": end} for start, _, end, _ in centres.tolist()]


KIND = Segments
