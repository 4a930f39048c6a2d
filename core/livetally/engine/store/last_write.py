"""Last write wins: of all the edits to one thing, the edit with the latest stamp counts.

So applying an edit twice changes nothing, and the order in which edits arrive does not matter.
`merge` applies these rules to stored items, and `standing` to a whole file or table.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn
from livetally.records import Deletion, Registration, Stamp
from livetally.records.annotation_ids import is_withdrawn
from livetally.records.pairs import competitors_of
from livetally.records.stamps import PACKED_STAMP, STAMP_FIELDS, Stamps, pack_stamps, stamp_fields

Key = TypeVar("Key")  # stands for an item

_EARLIEST = (0, 0, 0, 0)
_WORTH_PACKING = 1000  # keys


class Writes(NamedTuple):
    """Annotations, gold and retractions as parallel arrays, for `last_writes` to choose among."""

    key: Ints  # the same for the rows of one item and annotator; gold is an annotator's answer
    item: Ints
    stamps: Stamps
    is_answer: Bools  # and not a retraction
    id: DictionaryColumn


class LastWrites(NamedTuple):
    """The latest write for each item and annotator, and whether it still counts as an answer."""

    rows: Ints
    stands: Bools  # it is an answer, and is neither withdrawn by id nor deleted
    is_deleted: Bools


def last_writes(
    writes: Writes, deletions: Mapping[int, Stamp], withdrawn: Collection[str]
) -> LastWrites:
    """Find each annotator's latest write to each item, and whether it is a current answer.

    Of two rows with the same stamp (time and log position), the later row wins. If a winner's id is
    `withdrawn`, the winner becomes a retraction: the answers that it replaced do not come back.
    """
    rows = _latest(writes.key, writes.stamps)
    stands, is_deleted = writes.is_answer[rows], np.zeros(len(rows), bool)
    if withdrawn:
        stands &= ~writes.id.take(rows).test(partial(is_withdrawn, withdrawn))
    if deletions:
        items, deleted = writes.item[rows], np.fromiter(deletions, np.intp)
        limits = np.zeros(deleted.max() + 1, PACKED_STAMP)
        limits[deleted] = pack_stamps(deletions.values())
        at_risk = np.flatnonzero(np.isin(items, deleted))
        is_deleted[at_risk] = writes.stamps[rows[at_risk]] <= limits[items[at_risk]]
        stands &= ~is_deleted
    return LastWrites(rows, stands, is_deleted)


class Descriptions(Generic[Key]):
    """Some items' latest metadata, features and deletions, each with its stamp."""

    def __init__(self) -> None:
        self.registrations: dict[Key, tuple[Stamp, dict[str, Any]]] = {}
        self.features: dict[Key, tuple[Stamp, bytes]] = {}
        self.deletions: dict[Key, Stamp] = {}

    def register_or_delete(self, edit: Registration | Deletion, item: Key) -> None:
        """Apply one edit. A deletion removes older metadata and features."""
        if item in self.deletions and self.deletions[item] >= edit.stamp:
            return
        if isinstance(edit, Deletion):
            self.deletions[item] = edit.stamp
        if isinstance(edit, Deletion) or edit.metadata is not None:
            _replace(self.registrations, item, edit.stamp, getattr(edit, "metadata", None))
        if isinstance(edit, Deletion) or edit.features is not None:
            _replace(self.features, item, edit.stamp, getattr(edit, "features", None))
        if item in self.features:  # features make the item known, so that it can be asked about
            self.registrations.setdefault(item, (_EARLIEST, {}))


def _replace(stamped: dict[Key, tuple[Stamp, Any]], item: Key, stamp: Stamp, value: Any) -> None:
    """Set an item's (stamp, value), unless it has a later one. A value of None removes it."""
    if item not in stamped or stamped[item][0] <= stamp:
        stamped.pop(item, None)
        if value is not None:
            stamped[item] = stamp, value


def deletions_of_pairs(items: Iterable[str], deletions: Mapping[str, Stamp]) -> Iterator[Deletion]:
    """Yield a deletion for each pair among `items` that has a deleted competitor.

    A pair is the hidden item that stores the comparisons of two competitors.
    """
    for pair in items if deletions else ():
        yield from (Deletion(pair, deletions[it]) for it in competitors_of(pair) if it in deletions)


def _latest(keys: Ints, stamps: Stamps) -> Ints:
    """Return the row with the latest stamp for each key, in order of key."""
    keys, rows = _sorted(keys)
    has_next = keys[:-1] == keys[1:]
    if not (loser_count := np.count_nonzero(has_next)):
        return rows
    wins = np.ones(len(keys), bool)
    wins[:-1][has_next] = wins[1:][has_next] = False
    rivals = (~wins).nonzero()[0]
    contest, contest_count = keys[rivals], len(rivals) - loser_count
    contest = contest.searchsorted(contest)  # numbered by its first rival
    # Compare the stamps' fields in turn, and last the row, and drop the rivals that are behind.
    # That is several times faster than sorting by stamp.
    fields = stamp_fields(stamps)
    for field in (*STAMP_FIELDS, None):
        scores = fields[field][rows[rivals]].astype(np.intp) if field else rivals
        best = np.zeros(contest[-1] + 1, np.intp)
        np.maximum.at(best, contest, scores)
        is_ahead = scores == best[contest]
        rivals, contest = rivals[is_ahead], contest[is_ahead]
        if len(rivals) == contest_count:
            break
    wins[rivals] = True
    return rows[wins]


def _sorted(keys: Ints) -> tuple[Ints, Ints]:
    """Sort the keys stably. Also returns the row that each key came from."""
    shift = len(keys).bit_length()
    if len(keys) < _WORTH_PACKING or int(keys.max()).bit_length() + shift > 63:
        rows = keys.argsort(kind="stable")
        return keys[rows], rows
    packed = np.sort(keys << shift | np.arange(len(keys)))  # several times quicker than argsort
    return packed >> shift, packed & ((1 << shift) - 1)
