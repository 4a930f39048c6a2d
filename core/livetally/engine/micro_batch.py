"""One micro-batch: edit some items, and estimate them again."""

from collections.abc import Mapping, Sequence

import numpy as np

from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.items import Item, Reference, record_edits
from livetally.engine.outcomes import Outcomes
from livetally.engine.refresh import Refresh
from livetally.engine.state import Change, State
from livetally.records import GOLD, Annotation, Edit, RetractionById


def apply_edits(state: State, edits: Mapping[int, Sequence[Edit]]) -> dict[int, Change]:
    """Apply each partition's edits, and run the method once on all the items that they changed.

    The cost follows the answers on those items, whatever the project's size.
    """
    touched = {partition: _Touched(state, partition, own) for partition, own in edits.items()}
    items = _joined({partition: it.items for partition, it in touched.items()})
    index = AnnotatorIndex()
    before = Answers.of(items, index)
    metadata = {name: item.metadata for name, item in items.items() if item.registration}
    stale = {partition: it.edit(state) for partition, it in touched.items()}

    refreshed = _joined(stale)
    if len(refreshed) < len(items):
        before = before.on(np.flatnonzero([name in refreshed for name in items]))
    refresh = Refresh(state, stale, before, Answers.of(refreshed, index), index.names)
    statistics = state.statistics(refresh.table.annotators)
    step = state.model.method.update(refresh.table.block, *refresh.starting_point(statistics))
    outcomes = Outcomes(refresh.table, step, state.calibration).at(np.arange(len(refreshed)))

    # The tolerance is for resyncs. An estimate that a record has moved is always news.
    news = {
        name
        for (name, item), outcome in zip(refreshed.items(), outcomes, strict=True)
        if outcome.n != item.outcome.n
        or outcome.estimate != item.outcome.estimate
        or item.metadata != metadata.get(name)
    }
    changes = refresh.finish(step.contributions, outcomes, news)
    for partition, change in changes.items():
        own = touched[partition]
        change.items, change.references, change.approximate = own.items, own.references, own.changed
        change.share.is_live = True
        change.share.mention(own.authors)
    return changes


class _Touched:
    """The items and references that one partition's edits concern."""

    def __init__(self, state: State, partition: int, edits: Sequence[Edit]) -> None:
        annotations = [edit for edit in edits if isinstance(edit, Annotation)]
        withdrawn = [edit.id for edit in edits if isinstance(edit, RetractionById)]
        ids = {*withdrawn, *[edit.id for edit in annotations if edit.id is not None]}
        self.references: dict[str, Reference] = state.references(partition, ids)
        names = [edit.item for edit in edits if not isinstance(edit, RetractionById)]
        names += [name for withdrawal in withdrawn for name in self.references[withdrawal].items]
        self.items = state.items(partition, dict.fromkeys(names))
        self.authors = {edit.annotator for edit in annotations} - {GOLD}
        self.changed = False
        self._edits = edits

    def edit(self, state: State) -> dict[str, Item]:
        """Apply the edits and the present bans. Returns the items that need a new estimate."""
        items, banned = self.items, state.banned
        changed = record_edits(self._edits, items, self.references)
        changed |= {name for name, it in items.items() if (banned or it.muted) and it.mute(banned)}
        self.changed = bool(changed)
        if len(changed) == len(items):
            return items
        # A new item is announced even if it is already gone: a rebuild may be replaying its life.
        return {name: item for name, item in items.items() if name in changed or not item.version}


def _joined(partitions: Mapping[int, dict[str, Item]]) -> dict[str, Item]:
    items: dict[str, Item] = {}
    for own in partitions.values():
        items |= own
    return items
