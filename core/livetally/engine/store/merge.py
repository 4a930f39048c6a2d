"""Applies edits to items' columns. Of all the edits to one thing, the latest stamp wins.

That makes it idempotent, and the result independent of the order in which edits arrive.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from livetally.arrays import Bools, Ints
from livetally.engine.store.columns import ItemColumns, Rows
from livetally.engine.store.items import (
    BLANK,
    FAMILIARITY,
    RETRACTED,
    ROW_BYTES,
    STAMP,
    STATUS,
    Item,
)
from livetally.records import Annotation, Deletion, Edit, Registration, RetractionById, Stamp
from livetally.records.annotation_ids import is_withdrawn
from livetally.records.pairs import competitors_of, is_pair

_EDITS_AT_ONCE = 200_000  # an edit takes several times the memory of its row in an item

_encode = msgspec.json.Encoder().encode


class Edits(NamedTuple):
    """A micro-batch's edits, with the fields of its annotations as columns."""

    item: Sequence[str]
    annotator: Sequence[str]
    value: Sequence[Any]
    stamp: Sequence[Stamp]
    id: Sequence[str | None]
    familiarity: Sequence[int | None]
    of_items: Sequence[Registration | Deletion]
    withdrawn: Collection[str]  # annotation ids

    @classmethod
    def of(cls, edits: Sequence[Edit]) -> "Edits":
        annotations = [astuple(edit) for edit in edits if isinstance(edit, Annotation)]
        others = edits if len(annotations) < len(edits) else ()
        of_items = [edit for edit in others if isinstance(edit, Registration | Deletion)]
        withdrawn = {edit.id for edit in others if isinstance(edit, RetractionById)}
        columns = [*zip(*annotations, strict=True)] or [()] * len(Annotation.__struct_fields__)
        return cls._make([*columns, of_items, withdrawn])

    def named_items(self) -> Iterator[str]:
        return chain(self.item, (edit.item for edit in self.of_items))


class Merged(NamedTuple):
    answers_changed: Bools  # per item, like the next
    metadata_changed: Bools
    authors: Ints  # of the annotations, as `ItemColumns.answers` numbers them


def merge_edits(columns: ItemColumns, edits: Edits, withdrawn: Collection[str]) -> Merged:
    """Apply the edits, and retract the annotations whose ids are `withdrawn`."""
    places = dict(zip(columns.ids, range(len(columns.ids)), strict=True))
    redescribed = _register_and_delete(columns, edits.of_items, places)
    new = _new_rows(columns, edits, places)
    both = new.followed_by(columns.rows)
    winners, were = _latest(both, len(new.item), _ranks(columns))
    rows = both.take(winners)
    gone = _is_deleted(rows, columns)
    retracted = gone | (rows.value == 0)
    if withdrawn:
        ids = columns.dictionaries.ids.decoded()
        retracted |= np.array([is_withdrawn(withdrawn, it) for it in ids])[rows.id]
    if retracted.any():
        rows.value[retracted] = rows.id[retracted] = rows.fixed[retracted, FAMILIARITY] = 0
        rows.fixed[retracted, STATUS] = RETRACTED

    is_same = _content(rows) == np.where(were < 0, 0, _content(both)[were])
    repeats = np.flatnonzero(is_same & (winners != were) & ~retracted)
    rows.fixed[repeats, STATUS] = both.fixed[were[repeats], STATUS]  # a muted answer stays muted
    changed = np.zeros(len(places), bool)
    changed[rows.item[~is_same]] = True
    columns.rows = rows.take(np.flatnonzero(~gone)) if gone.any() else rows
    return Merged(changed, redescribed, new.annotator[new.annotator > 0] - 1)


def collect(edits: Iterable[Edit]) -> dict[str, Item]:
    """Return the items that these edits leave, with no estimates yet."""
    items, withdrawn, remaining = dict[str, Item](), set[str](), iter(edits)

    def merge(ids: list[str], edits: Edits, withdrawn: Collection[str]) -> None:
        columns = ItemColumns(ids, [items.get(name, BLANK) for name in ids])
        merge_edits(columns, edits, withdrawn)
        items.update(zip(ids, columns.items(), strict=True))

    while chunk := [*islice(remaining, _EDITS_AT_ONCE)]:
        columnar = Edits.of(chunk)
        withdrawn.update(columnar.withdrawn)
        merge([*dict.fromkeys(columnar.named_items())], columnar, ())
    if withdrawn:
        merge([*items], Edits.of([]), withdrawn)
    if of_pairs := [*_deletions_of_pairs(items)]:
        merge([*{edit.item for edit in of_pairs}], Edits.of(of_pairs), ())
    return items


def _deletions_of_pairs(items: Mapping[str, Item]) -> Iterator[Deletion]:
    """Pass each competitor's deletion on to its pairs."""
    for pair in filter(is_pair, items):
        stamps = (items.get(name, BLANK).deleted_at for name in competitors_of(pair))
        yield from (Deletion(pair, stamp) for stamp in stamps if stamp)


def _new_rows(columns: ItemColumns, edits: Edits, places: Mapping[str, int]) -> Rows:
    annotators, values, ids = columns.dictionaries
    fixed = np.zeros((len(edits.item), ROW_BYTES), np.uint8)
    stamps = b"".join(starmap(STAMP.pack, edits.stamp))
    fixed[:, : STAMP.size] = np.frombuffer(stamps, np.uint8).reshape(-1, STAMP.size)
    if any(edits.familiarity):
        fixed[:, FAMILIARITY] = [level or 0 for level in edits.familiarity]
    return Rows(
        np.fromiter(map(places.__getitem__, edits.item), np.intp),
        annotators.codes([*map(str.encode, edits.annotator)]),
        values.codes([*map(_encode, edits.value)]),
        ids.codes([id.encode() if id else b"" for id in edits.id]),
        fixed,
    )


def _ranks(columns: ItemColumns) -> Ints:
    """Return each annotator's place in order of name."""
    names = [*columns.dictionaries.annotators]
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _latest(rows: Rows, new_count: int, ranks: Ints) -> tuple[Ints, Ints]:
    """Return, for each item and annotator in order, the winning row and the stored one, or -1.

    The new rows come first, so that a stored row wins against a repeat of itself.
    """
    keys = rows.item * len(ranks) + ranks[rows.annotator]
    order = keys.argsort(kind="stable")
    keys = keys[order]
    is_last = np.ones(len(keys), bool)
    is_last[:-1] = keys[1:] != keys[:-1]
    stored = np.where(order[is_last] >= new_count, order[is_last], -1)
    if not is_last.all():
        contested = np.flatnonzero(~is_last | np.roll(~is_last, 1))
        rivals = order[contested]
        order[contested] = rivals[np.lexsort((_stamps(rows.fixed[rivals]), keys[contested]))]
    return order[is_last], stored


def _content(rows: Rows) -> Ints:
    """Return a number for what a method would see of each row: 0 if it is retracted."""
    return rows.value * 8 + rows.fixed[:, FAMILIARITY]


def _stamps(fixed: NDArray[np.uint8]) -> NDArray[np.bytes_]:
    return np.ascontiguousarray(fixed[:, : STAMP.size]).view(f"S{STAMP.size}").ravel()


def _is_deleted(rows: Rows, columns: ItemColumns) -> Bools:
    if not columns.deletions:
        return np.zeros(len(rows.item), bool)
    limits = np.zeros(len(columns.ids), f"S{STAMP.size}")
    limits[[*columns.deletions]] = [*starmap(STAMP.pack, columns.deletions.values())]
    is_deleted: Bools = np.isin(rows.item, [*columns.deletions]) & (
        _stamps(rows.fixed) <= limits[rows.item]
    )
    return is_deleted


def _register_and_delete(
    columns: ItemColumns, edits: Sequence[Registration | Deletion], places: Mapping[str, int]
) -> Bools:
    """Apply registrations and deletions. Returns, for each item, whether its metadata changed."""
    registrations, deletions = columns.registrations, columns.deletions
    before: dict[int, object] = {}
    for edit in edits:
        place, stamp = places[edit.item], edit.stamp
        if place in deletions and deletions[place] >= stamp:
            continue
        before.setdefault(place, columns.metadata(place))
        if isinstance(edit, Deletion):
            deletions[place] = stamp
        if place not in registrations or registrations[place][0] < stamp:
            registrations.pop(place, None)
            if isinstance(edit, Registration):
                registrations[place] = stamp, edit.metadata
    changed = np.zeros(len(places), bool)
    changed[[place for place, was in before.items() if columns.metadata(place) != was]] = True
    return changed
