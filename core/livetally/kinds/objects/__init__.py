"""The base of the kinds whose answers mark any number of objects: boxes, segments and points.

Marks are matched between answers, and each object is then voted on. A subclass supplies only two
conversions. One turns a mark into a box, so that marks can be matched by overlap. The other turns
an object's average box back into a mark.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, TypeAlias

from livetally.arrays import Floats, Ints
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.box.geometry import candidate_pairs, match_boxes
from livetally.kinds.labelled import Labelled, check_characters
from livetally.kinds.objects.column import Marks, Objects
from livetally.kinds.sets import ranks
from livetally.kinds.values import parse_list

MAX_MARKS = 1000

Mark: TypeAlias = dict[str, Any]


class ObjectKind(Kind[Marks]):
    """The base of kinds whose answer has a mark for every object in the item, or is empty."""

    continuous = True
    traits = ("misses", "inventions")
    max_item_bytes = 4 * 2**20  # matching costs more for each byte than other kinds' methods
    least_iou_to_count: ClassVar[float] = 0.5  # for an estimate's object to be a true one

    @abstractmethod
    def boxes_of(self, marks: Sequence[Any], unit: float) -> Floats:
        """Return the box by which each mark is matched with other annotators' marks.

        `unit` is the distance within which points match. Kinds with a size of their own ignore it.
        """

    @abstractmethod
    def marks_at(self, objects: Objects, centres: Floats, weights: Floats) -> list[Any]:
        """Convert each object's average box to its box, segment or point in the estimate."""

    def labels_of(self, marks: Sequence[Any]) -> list[str] | None:
        """Return each mark's label, or None if the kind has no labels."""
        return None

    def label_codes(self, marks: Sequence[Any]) -> Ints | None:
        """Number the labels of these boxes, segments or points, or return None if they have none.

        Synonyms get the same number.
        """
        return None

    def in_order(self, marks: Iterable[Any]) -> list[Any]:
        return sorted(marks)

    def closeness(self, overlaps: Floats) -> Floats:
        """Convert matched marks' IoUs to agreements from 0 to 1. By default they are the same."""
        return overlaps

    def column(self, values: Sequence[Any], counts: Ints) -> Marks:
        return Marks(self, values, counts)

    def overlaps(self, first: Any, second: Any, least_iou: float, unit: float) -> Floats:
        """Pair up two answers' boxes, segments or points, one to one, and return the pairs' IoUs.

        Only those with the same label are paired.
        """
        ours, theirs = self.boxes_of(first, unit), self.boxes_of(second, unit)
        rows, columns = candidate_pairs(ours, theirs, least_iou)
        if (labels := self.label_codes([*chain(first, second)])) is not None:
            agree = labels[rows] == labels[len(first) + columns]
            rows, columns = rows[agree], columns[agree]
        return match_boxes(ours, theirs, least_iou, (rows, columns))[2]

    def similarity(self, first: Any, second: Any, unit: float = 0.0) -> float:
        """Return two answers' Dice index, counting each matched pair of marks by its overlap."""
        common = float(self.closeness(self.overlaps(first, second, 0, unit)).sum())
        return 2 * common / (len(first) + len(second)) if first or second else 1.0

    def distance(self, old: Outcome, new: Outcome) -> float:
        if old.estimate == new.estimate:
            return 0.0
        return 1 - self.similarity(old.estimate, new.estimate, new.spread or old.spread)

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        """Return how far the object that moved most has moved, or 1 if one appeared or went."""
        overlaps = self.overlaps(old.estimate, new.estimate, 0, new.spread or old.spread)
        is_whole = len(overlaps) == max(len(old.estimate), len(new.estimate))
        return 1 - float(self.closeness(overlaps).min(initial=1)) if is_whole else 1.0


class LabelledObjectKind(ObjectKind, Labelled[Marks]):
    """The base of object kinds whose marks are dicts, which may have a `label`.

    In an estimate, each mark also has a `confidence`.
    """

    example: ClassVar[str]  # of a mark, as JSON
    geometry: ClassVar[tuple[str, ...]]  # the keys that every mark has

    @abstractmethod
    def parse_mark(self, raw: object) -> Mark: ...

    def parse(self, raw: object) -> list[Mark]:
        listed = parse_list(raw, f"a list such as [{self.example}], or []", MAX_MARKS)
        marks = self.in_order(map(self.parse_mark, listed))
        check_characters(self.labels_in(marks))
        return marks

    def any_label(self, fields: Mapping[str, Any]) -> Mark:
        """Return {"label": …} from a mark's fields, or {} if the mark has no label."""
        label = fields.get("label")
        return {} if label is None or label == "" else {"label": self.parse_label(label)}

    def labels_of(self, marks: Sequence[Mark]) -> list[str]:
        return [it.get("label", "") for it in marks]

    def label_codes(self, marks: Sequence[Mark]) -> Ints:
        labels = self.labels_of(marks)
        keys = {label: self.key_of(label) for label in {*labels}}
        return ranks([*map(keys.__getitem__, labels)])

    def in_order(self, marks: Iterable[Mark]) -> list[Mark]:
        keys = self.geometry
        return sorted(
            marks, key=lambda it: (*map(it.get, keys), it.get("label", ""), it.get("radius", 0))
        )

    def labels_in(self, value: list[Mark]) -> Iterable[str]:
        return (it["label"] for it in value if "label" in it)

    def confidences_in(self, estimate: list[Mark]) -> list[float]:
        return [it["confidence"] for it in estimate]

    def certain(self, value: list[Mark]) -> Outcome:
        spelled = (
            it | {"label": self.spelled(it["label"])} if "label" in it else it for it in value
        )
        return super().certain(self.in_order(it | {"confidence": 1.0} for it in spelled))
