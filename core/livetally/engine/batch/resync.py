"""When a resync is due, and how its results replace the live ones."""

from collections.abc import Mapping, Sequence
from itertools import compress, starmap

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.batch.part import Part
from livetally.engine.leaderboard.batch import Correction
from livetally.engine.live.refresh import Refresh
from livetally.engine.live.state import ProjectState, Update
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.items import NO_OUTCOME, Item, headers_of
from livetally.engine.store.snapshot import Snapshot
from livetally.kinds.base import Outcome
from livetally.mapreduce import MapReduce, total
from livetally.methods.block import Contributions, Widths
from livetally.records.pairs import is_pair

FIRST_RESYNC = 100


def has_outgrown(annotations: int, at_last_resync: int) -> bool:
    """Whether the annotations have grown by a tenth, which keeps resyncs' total cost linear."""
    return annotations >= max(FIRST_RESYNC, at_last_resync + at_last_resync / 10)


class Results(msgspec.Struct, array_like=True):
    """The batch's results for some items of one partition."""

    items: list[str]
    editions: list[int]  # as the batch read them
    outcomes: list[Outcome]
    of_items: bytes  # the contributions, as doubles
    of_annotations: bytes
    banned: set[str]  # those of their annotators whom the batch left out
    competitors: dict[str, Correction] = {}

    def contributions(self, widths: Widths, kept: Sequence[bool]) -> Contributions:
        """Unpack the contributions of the items that are kept."""
        counts = np.array([outcome.n for outcome in self.outcomes], np.intp)
        mask = np.array(kept, bool)
        items, annotations = mask[counts > 0], mask.repeat(counts)
        return Contributions(
            np.frombuffer(self.of_items, "<f8").reshape(len(items), widths.item)[items],
            np.frombuffer(self.of_annotations, "<f8").reshape(len(annotations), widths.annotation)[
                annotations
            ],
        )


class SnapshotPart(Part):
    """A batch's part that was read from stored items, whose results can then replace theirs."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.answers, snapshot.annotators)
        self._editions, self._live = snapshot.editions, snapshot.estimates
        self._muted, self._counts = snapshot.muted, snapshot.counts

    def drift(self) -> MapReduce[float]:
        """Return how far the project's stored estimates were from the exact ones, from 0 to 1."""
        if self.leaderboard:
            corrections = self._corrections(np.arange(len(self._editions))).values()
            scores = [(it.score, it.exact.estimate) for it in corrections if it.exact.exists]
            own = len(scores) - sum(starmap(self.table.model.kind.similarity, scores)), len(scores)
        else:
            own = self.outcomes.distance_from(self._live)
        distance, items = yield total(own)
        return float(distance / max(items, 1))

    def results(self, places: Ints) -> Results:
        """Pack the results for the items at these places in the snapshot."""
        if corrections := self._corrections(places):
            places = places[[name not in corrections for name in take(self.table.items, places)]]
        contributions = self.table.part_of(self.step.contributions, places)
        items = list(take(self.table.items, places))
        of_items, of_annotations = (part.astype("<f8").tobytes() for part in contributions)
        return Results(
            items,
            self._editions[places].tolist(),
            self.outcomes.to_encode(places),
            of_items,
            of_annotations,
            {name for item in self._muted.keys() & items for name in self._muted[item]},
            corrections,
        )

    def _corrections(self, places: Ints) -> dict[str, Correction]:
        if not self.leaderboard:
            return {}
        exact, names = self.leaderboard.outcomes, self.table.items
        return {
            names[at]: Correction(
                exact.get(names[at], NO_OUTCOME),
                int(self._editions[at]),
                self._live[at],
                int(self._counts[at]),
            )
            for at in places.tolist()
            if not is_pair(names[at])
        }


def apply_results(state: ProjectState, results: Mapping[int, Sequence[Results]]) -> Update:
    """Give each partition's items their exact results, unless they have been edited since.

    The items take the bans that the batch ran under. Any since then bring another resync.
    """
    ids, items, outcomes = list[str](), list[Item](), list[Outcome]()
    sizes, parts, banned = dict.fromkeys(results, 0), [], set[str]()
    for partition, chunks in results.items():
        for chunk in chunks:
            read = state.items(partition, chunk.items)
            kept = (headers_of(read)["edition"] == chunk.editions).tolist()
            ids += compress(chunk.items, kept)
            items += compress(read, kept)
            outcomes += compress(chunk.outcomes, kept)
            parts.append(chunk.contributions(state.model.method.widths, kept))
            sizes[partition] += sum(kept)
            banned |= chunk.banned
            read = state.items(partition, [*chunk.competitors]) if chunk.competitors else ()
            ids += chunk.competitors
            items += read
            pairs = zip(chunk.competitors.values(), read, strict=True)
            outcomes += (correction.applied_to(item, state.model) for correction, item in pairs)
            sizes[partition] += len(read)
    columns = ItemColumns(ids, items)
    before = columns.last_counted(state.model.kind)
    may_differ = len(columns.mute(banned)) > 0 or state.model.kind.may_set_aside
    refresh = Refresh(state, columns, np.arange(len(ids)), before if may_differ else None)
    contributions = Contributions(*map(np.concatenate, zip(*parts, strict=True)))
    changes = refresh.finish(contributions, outcomes, sizes)
    return Update(changes, refresh.share(contributions), approximate=False)
