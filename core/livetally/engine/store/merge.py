"""Applies edits to stored items, by the rules in `last_write`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn, distinct_in, numbers_for
from livetally.engine.store.columns import ItemColumns, Rows
from livetally.engine.store.items import (
    BLANK,
    FAMILIARITY,
    MUTED,
    RETRACTED,
    ROW_BYTES,
    STATUS,
    Item,
    stamps_of,
)
from livetally.engine.store.last_write import (
    Writes,
    deletions_of_pairs,
    last_writes,
)
from livetally.records import Deletion, Edit, PastDecision, Registration
from livetally.records.edits import Edits

_EDITS_AT_ONCE = 200_000  # an edit takes several times the memory of its row in an item

_encode = msgspec.json.Encoder().encode


class Merged(NamedTuple):
    answers_changed: Bools  # per item, as the next is
    metadata_changed: Bools
    restored: list[int]  # the places of the items that got a later decision from the log
    authors: Ints  # of the annotations, as `ItemColumns.answers` numbers them


def merge_edits(columns: ItemColumns, edits: Edits, withdrawn: Collection[str]) -> Merged:
    """Apply the edits to the columns, and retract the annotations whose ids are `withdrawn`.

    A retraction keeps its row, so that an older answer which arrives later loses to its stamp.
    """
    places = dict(zip(columns.ids, range(len(columns.ids)), strict=True))
    redescribed = _register_and_delete(columns, edits.of_items, places)
    restored = _restore_decisions(columns, edits.past_decisions, places)
    new, stored = _new_rows(columns, edits, places), columns.rows
    both = new.followed_by(stored)  # in this order, a stored row wins against a repeat of itself
    ranks = _ranks(columns)
    keys = both.item * len(ranks) + ranks[both.annotator]
    ids = DictionaryColumn(columns.dictionaries.ids.decoded() if withdrawn else (), both.id)
    writes = Writes(keys, both.item, stamps_of(both.fixed), both.value != 0, ids)
    winners, stands, is_deleted = last_writes(writes, columns.deletions, withdrawn)
    rows = both.take(winners)
    changed = np.zeros(len(places), bool)
    if np.count_nonzero(stands) == len(keys):  # nothing was replaced or retracted
        changed[new.item] = True
    else:
        gone = (~stands).nonzero()[0]
        rows.value[gone] = rows.id[gone] = rows.fixed[gone, FAMILIARITY] = 0
        rows.fixed[gone, STATUS] = RETRACTED
        successors = keys[winners].searchsorted(keys[len(new.item) :])  # of each stored row
        difference = _content(rows)
        difference[successors] -= _content(stored)
        if rows.circumstances is not None:
            rows.circumstances[gone] = 0
            are_other = rows.circumstances[successors] != stored.circumstances_or_zeros()
            changed[stored.item[are_other.any(axis=1)]] = True
        changed[rows.item[difference != 0]] = True
        is_muted = (stored.fixed[:, STATUS] == MUTED) & (difference[successors] == 0)
        rows.fixed[successors[is_muted], STATUS] = MUTED  # even if the answer was sent again
    columns.rows = rows.take(np.flatnonzero(~is_deleted)) if columns.deletions else rows
    return Merged(changed, redescribed, restored, new.annotator[new.annotator > 0] - 1)


def collect(edits: Iterable[Edit]) -> dict[str, Item]:
    """Apply edits to an empty project, and return its items by id, with no estimates yet."""
    items, withdrawn, remaining = dict[str, Item](), set[str](), iter(edits)

    def merge(names: Iterable[str], edits: Edits, withdrawn: Collection[str] = ()) -> None:
        ids = [*dict.fromkeys(names)]
        columns = ItemColumns(ids, [items.get(name, BLANK) for name in ids])
        merge_edits(columns, edits, withdrawn)
        items.update(zip(ids, columns.items(), strict=True))

    while chunk := Edits.of(islice(remaining, _EDITS_AT_ONCE)):
        withdrawn |= chunk.withdrawn
        merge(chunk.named_items(), chunk)
    deleted = {name: item.deleted_at for name, item in items.items() if item.deleted_at}
    of_pairs = Edits.of(deletions_of_pairs(items, deleted))
    if withdrawn or of_pairs:
        merge(items if withdrawn else of_pairs.named_items(), of_pairs, withdrawn)
    return items


def _new_rows(columns: ItemColumns, edits: Edits, places: Mapping[str, int]) -> Rows:
    (annotators, values, ids), count = columns.dictionaries[:3], len(edits.stamps)
    rows = Rows(
        numbers_for(edits.item, places.__getitem__),
        numbers_for(edits.annotator, str.encode, annotators.__getitem__),
        numbers_for(edits.value, _encode, values.__getitem__),
        np.zeros(count, np.intp),
        np.zeros((count, ROW_BYTES), np.uint8),
        _circumstances(columns, edits) if edits.has_circumstances else None,
    )
    stamps_of(rows.fixed)[:] = edits.stamps
    if any(distinct_in(edits.id)):
        rows.id[:] = numbers_for(edits.id, lambda id: ids[id.encode()] if id else 0)
    if any(distinct_in(edits.familiarity)):
        rows.fixed[:, FAMILIARITY] = numbers_for(edits.familiarity, lambda level: level or 0)
    return rows


def _circumstances(columns: ItemColumns, edits: Edits) -> Ints:
    def text(cell: object) -> bytes:
        return b"" if cell is None else _encode(cell)

    pairs = zip((edits.seconds, edits.suggested), columns.dictionaries[3:], strict=True)
    return np.column_stack([numbers_for(cells, text, codes.__getitem__) for cells, codes in pairs])


def _ranks(columns: ItemColumns) -> Ints:
    """Return, for each annotator's code, their rank in order of name."""
    names = [*columns.dictionaries.annotators]
    return np.array(sorted(range(len(names)), key=names.__getitem__)).argsort()


def _content(rows: Rows) -> Ints:
    """Encode each answer's value and self-reported familiarity as one integer; 0 if retracted.

    Comparing these integers shows whether an answer has changed.
    """
    return rows.value * 16 + rows.fixed[:, FAMILIARITY]


def _restore_decisions(
    columns: ItemColumns, edits: Sequence[PastDecision], places: Mapping[str, int]
) -> list[int]:
    """Restore decisions from the log, where they have a higher number than the item's own.

    An item's decisions (to settle it, reopen it and so on) are numbered in sequence. If two have
    the same number, the first is kept. Returns the indices of the items whose decision was
    replaced.
    """
    restored = []
    for edit in edits:
        last = columns.decisions[place := places[edit.item]]
        if edit.decision.number > (last.number if last else 0):
            columns.decisions[place] = edit.decision
            restored.append(place)
    return restored


def _register_and_delete(
    columns: ItemColumns, edits: Sequence[Registration | Deletion], places: Mapping[str, int]
) -> Bools:
    """Apply registrations and deletions. Marks the items whose metadata or features changed."""

    def description(place: int) -> object:
        return columns.metadata(place), columns.features.get(place, (None, b""))[1]

    before = {places[edit.item]: description(places[edit.item]) for edit in edits}
    for edit in edits:
        columns.register_or_delete(edit, places[edit.item])
    changed = np.zeros(len(places), bool)
    for place, earlier in before.items():
        changed[place] = description(place) != earlier
    return changed
