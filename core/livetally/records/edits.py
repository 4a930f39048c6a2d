"""`Edits`: many checked records held as columns, on their way from the parser to the store."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import astuple

from livetally.arrays import Ints
from livetally.arrays.dictionary import (
    DictionaryColumn,
    concatenated,
    encoded,
    has_values,
    numbers_for,
    take,
)
from livetally.records import Annotation, Deletion, Edit, PastDecision, Registration, RetractionById
from livetally.records.stamps import Stamps, pack_stamps, unpack_stamps

OtherEdit: TypeAlias = RetractionById | Registration | Deletion | PastDecision


@dataclass(slots=True)
class Edits:
    """Holds a column for each field of the annotations, and the rarer edits as objects.

    Any column may be dictionary-encoded. Iteration gives every edit as an object, the annotations
    first. Their order never matters, since their stamps decide which wins.
    """

    item: Sequence[str]
    annotator: Sequence[str]
    value: Sequence[Any]  # None in a retraction
    id: Sequence[str | None]
    familiarity: Sequence[int | None]
    seconds: Sequence[float | None]
    suggested: Sequence[Any]
    stamps: Stamps
    others: Sequence[OtherEdit] = ()

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Edits":
        rows, others = [], []
        for edit in edits:
            if isinstance(edit, Annotation):
                rows.append(astuple(edit))
            else:
                others.append(edit)
        item, annotator, value, stamps, id, familiarity, seconds, suggested = (
            zip(*rows, strict=True) if rows else [()] * 8
        )
        packed = pack_stamps(stamps)
        return cls(item, annotator, value, id, familiarity, seconds, suggested, packed, others)

    @classmethod
    def joined(cls, parts: Iterable["Edits"]) -> "Edits":
        filled = [part for part in parts if part]
        if len(filled) < 2:
            return filled[0] if filled else cls.of(())
        return cls(
            concatenated([part.item for part in filled]),
            concatenated([part.annotator for part in filled]),
            concatenated([part.value for part in filled]),
            concatenated([part.id for part in filled]),
            concatenated([part.familiarity for part in filled]),
            concatenated([part.seconds for part in filled]),
            concatenated([part.suggested for part in filled]),
            np.concatenate([part.stamps for part in filled]),
            [edit for part in filled for edit in part.others],
        )

    def __len__(self) -> int:
        return len(self.stamps) + len(self.others)

    def __iter__(self) -> Iterator[Edit]:
        columns = (self.item, self.annotator, self.value, unpack_stamps(self.stamps))
        optional = (self.id, self.familiarity, self.seconds, self.suggested)
        return chain(map(Annotation, *columns, *optional), self.others)

    @property
    def has_circumstances(self) -> bool:
        """Whether any annotation may have `seconds` or `suggested`."""
        return has_values(self.seconds) or has_values(self.suggested)

    @property
    def of_items(self) -> list[Registration | Deletion]:
        """The edits that concern a whole item: registrations and deletions."""
        return [edit for edit in self.others if isinstance(edit, Registration | Deletion)]

    @property
    def past_decisions(self) -> list[PastDecision]:
        return [edit for edit in self.others if isinstance(edit, PastDecision)]

    @property
    def withdrawn(self) -> set[str]:
        """The annotation ids that the edits retract."""
        return {edit.id for edit in self.others if isinstance(edit, RetractionById)}

    def named_items(self) -> Iterator[str]:
        """Yield the item of every edit that has one, with repeats."""
        return chain(
            self.item, [edit.item for edit in self.others if not isinstance(edit, RetractionById)]
        )

    def take(self, rows: Ints, others: Sequence[OtherEdit] = ()) -> "Edits":
        """Return the annotations in these rows, together with the given other edits."""
        columns = (self.item, self.annotator, self.value, self.id, self.familiarity)
        item, annotator, value, id, familiarity = (_taken(it, rows) for it in columns)
        seconds, suggested = (
            _taken(it, rows) if has_values(it) else DictionaryColumn.constant(None, len(rows))
            for it in (self.seconds, self.suggested)
        )
        stamps = self.stamps[rows]
        return Edits(item, annotator, value, id, familiarity, seconds, suggested, stamps, others)

    def split(
        self,
        group_of_item: Callable[[str], int],
        groups_of_other: Callable[[OtherEdit], Iterable[int]],
    ) -> dict[int, "Edits"]:
        """Split the edits into numbered groups, such as partitions.

        An annotation goes to the group of its item. Any other edit may go to several groups.
        """
        groups, others = numbers_for(self.item, group_of_item), defaultdict(list)
        for edit in self.others:
            for group in groups_of_other(edit):
                others[group].append(edit)
        order = groups.argsort(kind="stable")
        numbers, starts = np.unique(groups[order], return_index=True)
        rows = dict(zip(numbers.tolist(), np.split(order, starts[1:]), strict=False))
        return {
            group: self.take(rows.get(group, order[:0]), others[group])
            for group in sorted({*rows, *others})
        }

    def as_stored(self) -> "Edits":
        """Return the edits with their values passed through JSON, as the service stores them."""
        return replace(self, value=_as_json(self.value), suggested=_as_json(self.suggested))


def _taken(column: Sequence[Any], rows: Ints) -> Sequence[Any]:
    is_encoded = type(column) is DictionaryColumn
    return encoded(column).take(rows).compact() if is_encoded else take(column, rows)


def _as_json(column: Sequence[Any]) -> DictionaryColumn:
    values = encoded(column)
    return DictionaryColumn(msgspec.json.decode(msgspec.json.encode(values.distinct)), values.codes)
