"""When a resync (a batch run on a live project) is due, and how its results are applied."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, starmap
from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import take
from livetally.engine.batch.part import BatchPart
from livetally.engine.leaderboard.batch import Correction
from livetally.engine.live.refresh import Refresh
from livetally.engine.live.state import ProjectState, Update
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.contributions import pack_contributions
from livetally.engine.store.items import HEADER, NO_OUTCOME, Item, headers_of
from livetally.engine.store.snapshot import Snapshot
from livetally.kinds.base import Outcome
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Method
from livetally.methods.block import Contributions
from livetally.records.pairs import is_pair

FIRST_RESYNC = 100  # annotations

_ITEMS_AT_ONCE = 5000


def has_outgrown(annotations: int, at_last_resync: int) -> bool:
    """Return whether a resync is due: the annotations have grown by a tenth since the last.

    A resync recomputes the whole project. Waiting for growth by a fixed fraction keeps the total
    cost of resyncs linear.
    """
    return annotations >= max(FIRST_RESYNC, at_last_resync + at_last_resync / 10)


class ResultChunk(msgspec.Struct, array_like=True):
    """The batch's results for some items of one partition."""

    items: list[str]
    editions: list[int]  # as the batch read them
    outcomes: list[Outcome]
    item_contributions: bytes  # an array of `Method.stored_as`, as the next is
    answer_contributions: bytes
    banned: set[str]  # the annotators of these items whom the batch left out
    competitors: dict[str, Correction] = {}


class _Estimate(msgspec.Struct, array_like=True, gc=False):
    """The first field of an `Outcome`. Decoding as this type skips the other fields."""

    estimate: Any


_decode_estimate = msgspec.msgpack.Decoder(_Estimate).decode
_encode = msgspec.msgpack.Encoder().encode


class ResyncPart(BatchPart):
    """Some stored items, read for a full recomputation (a resync) and compared with its results."""

    def __init__(self, chunks: Iterable[Mapping[str, Item]], banned: Collection[str] = ()) -> None:
        headers, fingerprints = bytearray(), [np.zeros(0, np.int64)]
        estimates, labels = list[Any](), dict[str, str]()  # items share one string for each label
        self._muted: dict[str, list[str]] = {}  # the banned annotators of each item that has any

        def note_stored_results(columns: ItemColumns, other_bans: Ints) -> None:
            headers.extend(columns.headers.tobytes())
            outcomes = [*map(bytes, columns.outcomes)]
            fingerprints.append(
                _fingerprints(outcomes, columns.contribution, columns.contributions)
            )
            fingerprints[-1][other_bans] = _MATCHES_NOTHING
            found = [it.estimate for it in map(_decode_estimate, outcomes)]
            estimates.extend([labels.setdefault(it, it) if type(it) is str else it for it in found])
            self._muted |= columns.muted()

        snapshot = Snapshot(chunks, banned, note_stored_results)
        super().__init__(snapshot.answers, snapshot.annotators)
        self._headers = np.frombuffer(headers, HEADER).take(snapshot.order)
        self._fingerprints = np.concatenate(fingerprints)[snapshot.order]
        self._stored_estimates = take(estimates, snapshot.order)

    def drift(self) -> MapReduce[float]:
        """Return how far the stored estimates were from the fully recomputed ones, from 0 to 1."""
        if self.leaderboard:
            corrections = self._corrections(np.arange(len(self._headers))).values()
            scores = [(it.score, it.exact.estimate) for it in corrections if it.exact.exists]
            own = len(scores) - sum(starmap(self.table.model.kind.similarity, scores)), len(scores)
        else:
            own = self.outcomes.distance_from(self._stored_estimates)
        distance, items = yield total(own)
        return float(distance / max(items, 1))

    def moved(self, epoch: int, generation: int) -> Ints:
        """Return the indices of the items whose stored results differ from the batch's.

        An item is always included if it was stored under another `epoch` (which rises when Redis
        may have lost writes), or under another `generation` (version of the method and classes). So
        is every competitor of a leaderboard.
        """
        table, headers = self.table, self._headers
        is_moved = (headers["epoch"] != epoch) | (headers["generation"] != generation)
        is_moved |= headers["awaits_decision"] > 0
        # Under a method that learns, nearly every confidence moves, and no closer look is needed.
        is_moved[table.places] |= headers["confidence"][table.places] != self.outcomes.confidences()
        if self.leaderboard:
            is_moved |= ~np.fromiter(map(is_pair, table.items), bool, len(headers))
        undecided, stored_as = np.flatnonzero(~is_moved), table.model.method.stored_as
        for start in range(0, len(undecided), _ITEMS_AT_ONCE):
            places = undecided[start : start + _ITEMS_AT_ONCE]
            contributions = table.part_of(self.step.contributions, places)
            is_moved[places] = self._fingerprints[places] != _fingerprints(
                map(_encode, self.outcomes.to_encode(places)),
                *pack_contributions(contributions, table.in_force.counts[places], stored_as),
            )
        return np.flatnonzero(is_moved)

    def results(self, places: Ints) -> ResultChunk:
        """Pack the batch's results for the items at these indices, for `apply_results`."""
        table = self.table
        if corrections := self._corrections(places):
            places = places[[name not in corrections for name in take(table.items, places)]]
        items = list(take(table.items, places))
        of_items, of_answers = (
            array.astype(table.model.method.stored_as).tobytes()
            for array in table.part_of(self.step.contributions, places)
        )
        return ResultChunk(
            items,
            self._headers["edition"][places].tolist(),
            self.outcomes.to_encode(places),
            of_items,
            of_answers,
            {name for item in self._muted.keys() & items for name in self._muted[item]},
            corrections,
        )

    def _corrections(self, places: Ints) -> dict[str, Correction]:
        if not self.leaderboard:
            return {}
        exact, names = self.leaderboard.outcomes, self.table.items
        editions, counts = (self._headers[field][places].tolist() for field in ("edition", "n"))
        return {
            names[at]: Correction(
                exact.get(names[at], NO_OUTCOME), edition, self._stored_estimates[at], count
            )
            for at, edition, count in zip(places.tolist(), editions, counts, strict=True)
            if not is_pair(names[at])
        }


_MATCHES_NOTHING = -1  # Python's `hash` never returns it


def _fingerprints(*packed_fields: Iterable[bytes]) -> np.typing.NDArray[np.int64]:
    """Hash each item's packed results into 64 bits, to detect changes without keeping the results.

    Python's hash differs between processes, but these hashes never leave the process that made
    them.
    """
    return np.fromiter(map(hash, zip(*packed_fields, strict=True)), np.int64)


def apply_results(state: ProjectState, results: Mapping[int, Sequence[ResultChunk]]) -> Update:
    """Build the update that stores a full recomputation's (resync's) results in each partition.

    An item that was edited after the batch read it is skipped. The items are stored with the list
    of banned annotators that the batch used. If someone has been banned since, that ban triggers
    another recomputation.
    """
    ids, items, outcomes = list[str](), list[Item](), list[Outcome]()
    sizes, is_unedited = dict[int, int](), list[bool]()
    for partition, chunks in results.items():
        start, names = len(ids), [name for chunk in chunks for name in chunk.items]
        stored = state.items(partition, names)
        editions = [edition for chunk in chunks for edition in chunk.editions]
        kept = (headers_of(stored)["edition"] == editions).tolist()
        is_unedited += kept
        ids += compress(names, kept)
        items += compress(stored, kept)
        outcomes += compress([it for chunk in chunks for it in chunk.outcomes], kept)
        if corrections := {name: it for chunk in chunks for name, it in chunk.competitors.items()}:
            ids += corrections
            items += (competitors := state.items(partition, [*corrections]))
            pairs = zip(corrections.values(), competitors, strict=True)
            outcomes += (correction.applied_to(item, state.model) for correction, item in pairs)
        sizes[partition] = len(ids) - start

    every_chunk = [chunk for chunks in results.values() for chunk in chunks]
    columns = ItemColumns(ids, items)
    before = columns.last_counted(state.model.kind)
    has_other_bans = len(columns.mute({name for it in every_chunk for name in it.banned})) > 0
    set_aside = {name: it.set_aside for name, it in zip(ids, outcomes, strict=True) if it.set_aside}
    # Nearly always the same answers count as before, and then one table serves as old and new.
    is_same = not has_other_bans and set_aside == (before.set_aside or {})
    refresh = Refresh(state, columns, np.arange(len(ids)), None if is_same else before, set_aside)
    contributions = _contributions(state.model.method, every_chunk, np.array(is_unedited, bool))
    return refresh.finish(contributions, outcomes, sizes)


def _contributions(
    method: Method[Any, Any], chunks: Sequence[ResultChunk], is_kept: Bools
) -> Contributions:
    """Unpack what items add to the method's statistics, for the items where `is_kept` is true."""
    counts = np.array([outcome.n for chunk in chunks for outcome in chunk.outcomes], np.intp)

    def rows(packed: list[bytes], width: int, wanted: Bools) -> Any:
        table = np.frombuffer(b"".join(packed), method.stored_as).reshape(len(wanted), width)
        return table.compress(wanted, axis=0).astype(float)

    widths = method.widths
    return Contributions(
        rows([it.item_contributions for it in chunks], widths.item, is_kept[counts > 0]),
        rows([it.answer_contributions for it in chunks], widths.annotation, is_kept.repeat(counts)),
    )
