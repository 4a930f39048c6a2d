"""The `labelled-boxes` kind: each answer is a list of bounding boxes, each with a class."""

from collections.abc import Sequence

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.kinds.box import parse_box
from livetally.kinds.box.geometry import as_boxes
from livetally.kinds.objects import LabelledObjectKind, Mark
from livetally.kinds.objects.column import Objects
from livetally.kinds.values import as_fields


class LabelledBoxes(LabelledObjectKind):
    """The kind whose answer lists every object in an image, as a box with a class.

    An empty list says that there are no objects.
    """

    name = "labelled-boxes"
    sort_order = 75
    example = '{"box": [0, 0, 10, 20], "label": "car"}'
    geometry = ("box",)

    def parse_mark(self, raw: object) -> Mark:
        fields = as_fields(raw)
        box, label = fields.get("box"), fields.get("label")
        if box is None or label is None:
            raise InputError(f"expected an object such as {self.example}, got {quoted(raw)}")
        return {"box": parse_box(box), "label": self.parse_label(label)}

    def boxes_of(self, marks: Sequence[Mark], unit: float) -> Floats:
        return as_boxes([it["box"] for it in marks])

    def marks_at(self, objects: Objects, centres: Floats, weights: Floats) -> list[Mark]:
        return [{"box": box} for box in centres.tolist()]


KIND = LabelledBoxes
