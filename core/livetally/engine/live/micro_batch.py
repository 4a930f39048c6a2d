"""One micro-batch: edit some items, and estimate them again."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import distinct_in
from livetally.engine.live.refresh import Refresh
from livetally.engine.live.state import ProjectState, References, Update
from livetally.engine.outcomes import Outcomes
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.merge import merge_edits
from livetally.kinds.base import Outcome
from livetally.methods.base import Step
from livetally.methods.block import Contributions
from livetally.records.annotation_ids import withdrawing_ids
from livetally.records.edits import Edits


class MicroBatch:
    """Applies edits to the state's partitions, and runs the method once on the items they changed.

    The cost is proportional to the number of answers on those items, whatever the project's size.
    """

    def __init__(self, state: ProjectState, edits: Edits) -> None:
        self.state, self._edits = state, edits

    def run(self) -> Update:
        """Load the items, merge the edits, estimate the changed items, and return the update."""
        state, edits = self.state, self._edits
        references, withdrawn = _new_references(state, edits.withdrawn, self.listings())
        losing = (state.items_using(home, own.withdrawn) for home, own in references.items())
        named = dict.fromkeys(self.affected(chain(edits.named_items(), *losing)))
        touched = {partition: list[str]() for partition in references} | state.by_home(named)
        items = [*chain.from_iterable(state.items(*it) for it in touched.items())]
        columns = ItemColumns([*chain.from_iterable(touched.values())], items)

        before = columns.last_counted(state.model.kind)
        merged = merge_edits(columns, edits, withdrawn)
        changed = merged.answers_changed | merged.metadata_changed
        changed[columns.mute(state.banned)] = True
        changed[merged.restored] = True
        changed = self.changed_with(columns, changed)
        editions = columns.headers["edition"]
        editions += changed.astype(editions.dtype)
        # A new item is announced even if it is already gone: a rebuild may be replaying its life.
        is_due = changed | np.logical_not(columns.headers["version"])
        if edits.past_decisions:
            is_due &= ~self._awaiting_records(columns)
        places = is_due.nonzero()[0]

        refresh = Refresh(state, columns, places, before)
        contributions, outcomes = self.estimate(refresh, columns, places)
        sizes = {partition: len(ids) for partition, ids in touched.items()}
        update = refresh.finish(contributions, outcomes, sizes, merged)
        for partition, own in references.items():
            update.changes[partition].references = own
        update.approximate = bool(np.count_nonzero(changed))
        return update

    def listings(self) -> Iterator[tuple[str, str]]:
        """Yield (key, item) entries for the index by which a retraction by id finds its items."""
        edits = self._edits
        for item, id in (
            zip(edits.item, edits.id, strict=True) if any(distinct_in(edits.id)) else ()
        ):
            yield from ((key, item) for key in (withdrawing_ids(id) if id else ()))

    def affected(self, items: Iterable[str]) -> Iterable[str]:
        """Return the items to load, given those that the edits name. A subclass may add more."""
        return items

    def changed_with(self, columns: ItemColumns, changed: Bools) -> Bools:
        """Mark the items to re-estimate, given those that changed. A subclass may add more."""
        return changed

    def estimate(
        self, refresh: Refresh, columns: ItemColumns, places: Ints
    ) -> tuple[Contributions, list[Outcome]]:
        """Re-estimate the items at these indices.

        Returns what they now add to the method's statistics, and each item's result.
        """
        step, outcomes = self.update(refresh)
        return step.contributions, outcomes

    def update(self, refresh: Refresh) -> tuple[Step[Any], list[Outcome]]:
        """Run the method once on the changed items. Returns its raw output, and their results."""
        state, table = self.state, refresh.table
        statistics = state.statistics(table.annotators)
        step = state.model.method.update(table.block, *refresh.starting_point(statistics))
        return step, Outcomes(table, step, state.calibration).to_encode(np.arange(len(table.items)))

    def _awaiting_records(self, columns: ItemColumns) -> Bools:
        """Mark the new items for which replaying the log has restored a decision, but no records.

        They are not estimated yet, since with no answers they would be announced as deleted.
        """
        edits = self._edits
        recorded = self.affected(chain(edits.item, (edit.item for edit in edits.of_items)))
        restored = {edit.item for edit in edits.past_decisions}.difference(recorded)
        is_restored = np.fromiter(map(restored.__contains__, columns.ids), bool, len(columns.ids))
        is_restored[columns.headers["version"] > 0] = False
        return is_restored


def _new_references(
    state: ProjectState, retracted: set[str], listings: Iterable[tuple[str, str]]
) -> tuple[dict[int, References], set[str]]:
    """Return each partition's new entries for the index from annotation ids to items.

    Also returns the retracted ids: those in `retracted`, and any in `listings` that were retracted
    earlier. A retraction by id does not say which item it concerns, and may arrive before its
    annotation, so it is recorded in every partition.
    """
    used = dict[str, list[str]]()
    for key, item in listings:
        used.setdefault(item, []).append(key)
    if not (retracted or used):
        return {}, retracted
    homes, references, withdrawn = state.by_home(used), {}, {*retracted}
    for partition in state.partitions if retracted else homes:
        uses = {(id, item) for item in homes.get(partition, ()) for id in used[item]}
        earlier = state.withdrawn(partition, {*retracted, *(id for id, _ in uses)})
        references[partition] = References(uses, retracted.difference(earlier))
        withdrawn.update(earlier)
    return references, withdrawn
