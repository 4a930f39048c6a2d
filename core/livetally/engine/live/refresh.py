"""Stores re-estimated items' results, and works out the change to each partition and statistic."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, repeat

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import put, take
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import Answers
from livetally.engine.live.announcing import note_outcomes
from livetally.engine.live.deciding import Change, as_last_decided, decide, is_unchanged
from livetally.engine.live.payouts import payouts_of
from livetally.engine.live.shares import share_between
from livetally.engine.live.state import PartitionChange, ProjectState, Update
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.contributions import read_contributions, write_contributions
from livetally.engine.store.items import ABSENT, BANDS, Item, ItemState, state_of
from livetally.engine.store.merge import Merged
from livetally.kinds.base import Outcome
from livetally.methods.block import Contributions, Statistics
from livetally.records.pairs import is_pair

_BAND_OF = {band: number for number, band in enumerate(BANDS)}
_encode = msgspec.msgpack.Encoder().encode


class Refresh:
    """Gives some edited items their new results and statistics, and builds the `Update` to commit.

    `places` are the items' indices in `columns`. `before` has their answers as they were when last
    estimated, or is None if those are unchanged. A resync (a full recomputation) passes
    `set_aside`, since it has already decided which answers do not count.
    """

    def __init__(
        self,
        state: ProjectState,
        columns: ItemColumns,
        places: Ints,
        before: Answers | None,
        set_aside: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        self._state, self._columns, self._places = state, columns, places
        annotators = columns.annotators

        def table_of(answers: Answers, repeat_weights: Mapping[str, float]) -> AnswerTable:
            chosen = answers if len(places) == len(columns.ids) else answers.on(places)
            return AnswerTable(state.model, chosen, annotators, repeat_weights)

        now = columns.answers()
        now = now if set_aside is None else now._replace(set_aside=set_aside)
        self.table = table_of(now, state.calibration.repeat_weights)
        self._old_table = self.table if before is None else table_of(before, {})
        self._old = read_contributions(columns, places, self._old_table, state.generation)

    @property
    def before(self) -> tuple[AnswerTable, Contributions]:
        """The items' answers when last estimated, and what those then added to the statistics."""
        return self._old_table, self._old

    def starting_point(self, statistics: Statistics) -> tuple[Statistics, Contributions]:
        """Return the inputs of a method's `update`: statistics, and what the items last added.

        If an item's gold has been withdrawn, its old contribution still credits the annotators who
        matched that gold, which would bias the new estimate. So that contribution is removed from
        both returned values.
        """
        old, contributions = self._old_table, self._old
        if old.gold and (unpinned := old.gold.keys() - self.table.gold.keys()):
            rows = np.isin(old.places, [*unpinned])[:, None]
            own = Contributions(
                contributions.items * rows, contributions.annotations * rows[old.block.item]
            )
            statistics = Statistics(
                *map(np.subtract, statistics, old.model.method.total(old.block, own))
            )
            contributions = Contributions(*map(np.subtract, contributions, own))
        statistics = old.model.method.with_start(statistics, self.table.block.starting)
        return statistics, self.table.carried_over(old, contributions)

    def finish(
        self,
        contributions: Contributions,
        outcomes: Sequence[Outcome],
        sizes: Mapping[int, int],
        merged: Merged | None = None,
    ) -> Update:
        """Write the items' new results into the columns, and return the `Update` to commit.

        The columns' items are grouped by partition, and `sizes` says how many each partition has. A
        micro-batch also passes `merged`, the result of applying its edits; a resync (a full
        recomputation) has no edits.
        """
        state, columns, places = self._state, self._columns, self._places
        write_contributions(columns, places, self.table, state.generation, contributions)
        force_emit = merged and merged.metadata_changed[places]
        outcomes, changes = self._decide(outcomes)
        announced = places[self._write_outcomes(outcomes, force_emit, [*changes])].tolist()
        decisions = [*self._states(places[[*changes]].tolist())] if changes else []
        for decision, change in zip(decisions, changes.values(), strict=True):
            decision.change = change
        new = self.table, contributions
        share = share_between(self.before, new, state.generation, merged and merged.authors)
        if state.credits:
            share.payouts = payouts_of(state, columns, state.credits)
        names = [*map(columns.ids.__getitem__, announced)]
        return Update(_changes(columns, sizes), names, self._states(announced), share, decisions)

    def _decide(self, outcomes: Sequence[Outcome]) -> tuple[Sequence[Outcome], dict[int, Change]]:
        """Make the decisions (settle, reopen, correct and so on) that the new results call for.

        Returns the results with their final states, and each decision's type of change by item
        index.
        """
        state, columns, changes = self._state, self._columns, dict[int, Change]()
        model, lasts, is_held = state.model, columns.decisions, state.holds_decisions
        columns.headers["awaits_decision"][self._places] = is_held
        if not (model.rule or self.table.gold or any(lasts)):
            return outcomes, changes
        final, compares = [*outcomes], model.kind.compares
        for at, (place, outcome) in enumerate(zip(self._places.tolist(), outcomes, strict=True)):
            last = lasts[place]
            if is_unchanged(outcome, last) or (compares and is_pair(columns.ids[place])):
                continue
            if is_held:
                final[at] = as_last_decided(model.kind, outcome, last)
                continue
            final[at], decision, change = decide(model, outcome, last)
            if change:
                lasts[place], changes[at] = decision, change
        return final, changes

    def _states(self, places: list[int]) -> Iterator[ItemState]:
        columns = self._columns
        return map(
            state_of,
            [*map(columns.ids.__getitem__, places)],
            [*map(columns.outcomes.__getitem__, places)],
            columns.headers["version"][places].tolist(),
            repeat(self._state.epoch),
            [*map(columns.metadata, places)] if columns.registrations else repeat(None),
            [*map(columns.decisions.__getitem__, places)],
        )

    def _write_outcomes(
        self, outcomes: Sequence[Outcome], force_emit: Bools | None, decided: list[int]
    ) -> Bools:
        """Store the items' results, and return a mask of those to announce to subscribers.

        Each announced item's version number is raised. A micro-batch passes `force_emit`, which
        marks the items to announce even if unchanged.
        """
        state, columns, places = self._state, self._columns, self._places
        is_all = len(places) == len(columns.ids)
        headers = columns.headers if is_all else columns.headers[places]
        old = columns.outcomes if is_all else take(columns.outcomes, places)
        is_live, is_outdated = force_emit is not None, headers["epoch"] != state.epoch
        force_emit = is_outdated if force_emit is None else force_emit | is_outdated
        force_emit[decided] = True
        kind = state.model.kind
        announced = note_outcomes(headers, old, outcomes, force_emit, kind, is_live=is_live)
        versions = headers["version"]
        versions += announced.astype(versions.dtype)
        headers["epoch"] = state.epoch
        headers["band"] = [
            _BAND_OF["gold" if outcome.gold else outcome.state]
            if outcome.estimate is not None or place in columns.registrations
            else ABSENT
            for place, outcome in zip(places.tolist(), outcomes, strict=True)
        ]
        if kind.compares:  # no reader sees a pair
            are_pairs = np.fromiter(map(is_pair, self.table.items), bool)
            headers["band"][are_pairs], announced[are_pairs] = ABSENT, False
        if not is_all:
            columns.headers[places] = headers
        put(columns.outcomes, places, outcomes)
        return announced


def _changes(columns: ItemColumns, sizes: Mapping[int, int]) -> dict[int, PartitionChange]:
    """Encode the columns' items, and split them into a change for each partition by `sizes`."""
    items, changes, start = columns.items(), {}, 0
    for partition, size in sizes.items():
        span, start = slice(start, start + size), start + size
        ids, previous = columns.ids[span], columns.stored[span]
        own: Iterable[Item] = islice(items, size)
        priorities = {}
        if columns.registrations or columns.deletions:
            pairs = zip(ids, previous, own := [*own], strict=True)
            priorities = {id: it.priority for id, was, it in pairs if it.priority != was.priority}
        records = [*map(_encode, own)]
        changes[partition] = PartitionChange(
            ids, records, columns.headers[span], previous, priorities
        )
    return changes
