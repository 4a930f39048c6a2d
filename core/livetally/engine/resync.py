"""When a resync is due, and how its results replace the live ones."""

import numpy as np

from livetally.engine.answers import Answers, Roster
from livetally.engine.batch import Fit, Snapshot
from livetally.engine.change import Change, Refresh, State
from livetally.engine.model import Model
from livetally.methods.block import Statistics

FIRST_RESYNC = 100


def has_outgrown(annotations: int, at_last_resync: int) -> bool:
    """Geometric growth keeps the total cost of resyncs in proportion to the data."""
    return annotations >= max(FIRST_RESYNC, at_last_resync + at_last_resync / 10)


class Resync(Fit):
    """A batch on stored items, whose results can then be written over theirs."""

    def __init__(self, model: Model, snapshot: Snapshot) -> None:
        super().__init__(model, snapshot.answers, snapshot.annotators)
        self._editions, self._live = snapshot.editions, snapshot.estimates

    def drift(self) -> float:
        """How far the snapshot's estimates are from the exact ones, from 0 to 1."""
        return self.verdicts.distance_from(self._live)

    def rebase(self, state: State, places: range) -> Change:
        """Give these items their exact results, except those whose answers have changed since."""
        names = self.sheet.items
        read = state.items([names[at] for at in places])
        kept = [at for at in places if read[names[at]].edition == self._editions[at]]
        items, roster = {names[at]: read[names[at]] for at in kept}, Roster()
        before = after = Answers.of(items, roster)
        if sum(item.mute(state.banned) for item in items.values()):
            after = Answers.of(items, roster)
        unchanged = np.array(kept, np.intp)
        change = Refresh(state, items, before, after, roster.names).finish(
            self.sheet.part_of(self._step.contributions, unchanged), self.verdicts.at(unchanged)
        )
        change.calibration = self.calibration
        return change

    def rescore(self, state: State, annotators: list[str]) -> Change:
        """Publish these annotators' qualities and reviews, once their items have been rebased."""
        statistics = state.statistics(annotators)
        change = Change(
            items={},
            annotators=annotators,
            answers_added=np.zeros(len(annotators), np.intp),
            statistics_added=Statistics(*map(np.zeros_like, statistics)),
            rescored=set(annotators),
            reviews={name: self.review_of(name, state.banned) for name in annotators},
        )
        change.rate(state.model, statistics)
        return change
