"""When a resync is due, and how its results replace the live ones."""

from collections.abc import Mapping, Sequence
from itertools import compress

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.batch import Fit
from livetally.engine.items import Item
from livetally.engine.model import Model
from livetally.engine.refresh import Refresh
from livetally.engine.snapshot import Snapshot
from livetally.engine.state import Change, State
from livetally.kinds.base import Outcome
from livetally.methods.block import Contributions, Widths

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


class Resync(Fit):
    """A batch on a snapshot of stored items, whose results can then replace theirs."""

    def __init__(self, model: Model, snapshot: Snapshot) -> None:
        super().__init__(model, snapshot.answers, snapshot.annotators)
        self._editions, self._live = snapshot.editions, snapshot.estimates

    def drift(self) -> float:
        """Return how far the snapshot's estimates are from the exact ones, from 0 to 1."""
        return self.outcome_columns.distance_from(self._live)

    def results(self, places: Ints) -> Results:
        """Pack the results for the items at these places in the snapshot."""
        contributions = self.table.part_of(self.step.contributions, places)
        return Results(
            list(take(self.table.items, places)),
            self._editions[places].tolist(),
            self.outcome_columns.at(places),
            *(part.astype("<f8").tobytes() for part in contributions),
        )


def apply_results(state: State, results: Mapping[int, Sequence[Results]]) -> dict[int, Change]:
    """Give each partition's items their exact results, unless they have been edited since."""
    widths = state.model.method.widths
    partitions: dict[int, dict[str, Item]] = {}
    items: dict[str, Item] = {}
    outcomes: list[Outcome] = []
    parts = []
    for partition, chunks in results.items():
        own = partitions[partition] = {}
        for chunk in chunks:
            read = state.items(partition, chunk.items)
            kept = [
                it.edition == was for it, was in zip(read.values(), chunk.editions, strict=True)
            ]
            own.update(compress(read.items(), kept))
            outcomes += compress(chunk.outcomes, kept)
            parts.append(chunk.contributions(widths, kept))
        items |= own
    index, banned = AnnotatorIndex(), state.banned
    before = after = Answers.of(items, index)
    if sum([item.mute(banned) for item in items.values() if banned or item.muted]):
        after = Answers.of(items, index)
    contributions = Contributions(*map(np.concatenate, zip(*parts, strict=True)))
    return Refresh(state, partitions, before, after, index.names).finish(contributions, outcomes)
