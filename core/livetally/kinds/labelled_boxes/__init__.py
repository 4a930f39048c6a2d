"""The `labelled-boxes` kind."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Outcome
from livetally.kinds.box import parse_box
from livetally.kinds.box.geometry import as_boxes, candidate_pairs, match_boxes
from livetally.kinds.boxes import MAX_BOXES, Boxes, worst_mismatch
from livetally.kinds.boxes.objects import Objects
from livetally.kinds.labelled import Labelled, check_characters
from livetally.kinds.sets import LabelledSets, ranks
from livetally.kinds.values import as_fields, parse_list

Drawn: TypeAlias = list[dict[str, Any]]

_EXAMPLE = '{"box": [0, 0, 10, 20], "label": "car"}'
_box_and_label = itemgetter("box", "label")


class LabelledObjects(Objects):
    """`labels` treats each object as an item, and each of its boxes as an answer."""

    def __init__(self, kind: Labelled[Any], answers: Sequence[Drawn], counts: Ints) -> None:
        answers = list(answers)
        super().__init__([[it["box"] for it in answer] for answer in answers], counts)
        given = [it["label"] for it in chain.from_iterable(answers)]
        labels = [given[at] for at in self.order.tolist()]
        self.labels = LabelledSets(kind, self.grid.counts, np.ones(len(labels), np.intp), labels)


class LabelledBoxes(Labelled[LabelledObjects]):
    """Every object in an image, each with its class. An empty list says that there is none."""

    name = "labelled-boxes"
    sort_order = 75
    continuous = True
    max_item_bytes = Boxes.max_item_bytes

    def parse(self, raw: object) -> Drawn:
        listed = parse_list(raw, f"a list such as [{_EXAMPLE}], or []", MAX_BOXES)
        drawn = in_order([*map(self._parse_object, listed)])
        check_characters(it["label"] for it in drawn)
        return drawn

    def column(self, values: Sequence[Drawn], counts: Ints) -> LabelledObjects:
        return LabelledObjects(self, values, counts)

    def similarity(self, first: Drawn, second: Drawn) -> float:
        """Return the Dice index, with each matched pair of one label counting for its IoU."""
        overlaps = self.overlaps(first, second, least_iou=0)
        return 2 * float(overlaps.sum()) / (len(first) + len(second)) if first or second else 1.0

    def overlaps(self, first: Drawn, second: Drawn, least_iou: float) -> Floats:
        """Match the boxes of each label one to one, and return the pairs' IoUs."""
        ours, theirs = (as_boxes([it["box"] for it in drawn]) for drawn in (first, second))
        labels = ranks([self.key_of(it["label"]) for it in chain(first, second)])
        rows, columns = candidate_pairs(ours, theirs, least_iou)
        agree = labels[rows] == labels[len(first) + columns]
        return match_boxes(ours, theirs, least_iou, (rows[agree], columns[agree]))[2]

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        overlaps = self.overlaps(old.estimate, new.estimate, least_iou=0)
        return worst_mismatch(overlaps, max(len(old.estimate), len(new.estimate)))

    def confidences_in(self, estimate: Drawn) -> list[float]:
        return [it["confidence"] for it in estimate]

    def certain(self, value: Drawn) -> Outcome:
        known = [it | {"label": self.spelled(it["label"]), "confidence": 1.0} for it in value]
        return super().certain(in_order(known))

    def labels_in(self, value: Drawn) -> Iterable[str]:
        return (it["label"] for it in value)

    def _parse_object(self, raw: Any) -> dict[str, Any]:
        fields = as_fields(raw)
        box, label = fields.get("box"), fields.get("label")
        if box is None or label is None:
            raise InputError(f"expected an object such as {_EXAMPLE}, got {quoted(raw)}")
        return {"box": parse_box(box), "label": self.parse_label(label)}


def in_order(drawn: Drawn) -> Drawn:
    return sorted(drawn, key=_box_and_label)


KIND = LabelledBoxes
