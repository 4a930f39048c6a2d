"""Replaces items' contributions and outcomes, and works out the change to each partition."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, compress, pairwise, repeat

import msgspec
import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import put, take
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import Answers
from livetally.engine.live.announcing import note_outcomes
from livetally.engine.live.shares import Share, share_between
from livetally.engine.live.state import PartitionChange, ProjectState
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.contributions import read_contributions, write_contributions
from livetally.engine.store.items import ABSENT, BANDS, state_of
from livetally.kinds.base import Outcome
from livetally.methods.block import Contributions, Statistics
from livetally.records.pairs import is_pair

_BAND_OF = {band: number for number, band in enumerate(BANDS)}
_encode = msgspec.msgpack.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines


class Refresh:
    """One update of the items at some places in the columns, whose answers were `before`."""

    def __init__(
        self, state: ProjectState, columns: ItemColumns, places: Ints, before: Answers | None
    ) -> None:
        self._state, self._columns, self._places = state, columns, places
        annotators = columns.annotators

        def table_of(answers: Answers) -> AnswerTable:
            chosen = answers if len(places) == len(columns.ids) else answers.on(places)
            return AnswerTable(state.model, chosen, annotators)

        self.table = table_of(columns.answers())
        self._old_table = self.table if before is None else table_of(before)
        self._old = read_contributions(columns, places, self._old_table, state.generation)

    @property
    def before(self) -> tuple[AnswerTable, Contributions]:
        """The answers as they were, and what they contributed."""
        return self._old_table, self._old

    def starting_point(self, statistics: Statistics) -> tuple[Statistics, Contributions]:
        """Return the statistics and old contributions that a method's `update` takes.

        What an item contributed as gold would go on vouching for that value once it is withdrawn,
        so that is left out of both.
        """
        old, contributions = self._old_table, self._old
        if unpinned := old.gold.keys() - self.table.gold.keys():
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
        force_emit: Bools | None = None,
    ) -> dict[int, PartitionChange]:
        """Write the results into the columns, and cut those into partitions of these sizes.

        A micro-batch gives `force_emit`, which marks the items to announce even if unchanged.
        """
        state, columns, places = self._state, self._columns, self._places
        write_contributions(columns, places, self.table, state.generation, contributions)
        is_announced = self._write_outcomes(outcomes, force_emit)
        announced = places[is_announced]
        names = take(columns.ids, announced)
        states = list(
            map(
                state_of,
                names,
                compress(outcomes, is_announced.tolist()),
                columns.headers["version"][announced].tolist(),
                repeat(state.epoch),
                map(columns.metadata, announced.tolist())
                if columns.registrations
                else repeat(None),
            )
        )
        items = columns.items()
        records, has_metadata = [*map(_encode, items)], columns.registrations or columns.deletions

        ends = [0, *accumulate(sizes.values())]
        spans = zip(pairwise(ends), pairwise(announced.searchsorted(ends).tolist()), strict=True)
        return {
            partition: PartitionChange(
                columns.ids[start:end],
                records[start:end],
                columns.headers[start:end],
                list(names[first:last]),
                _encode_lines(states[first:last]),
                columns.stored[start:end],
                {
                    columns.ids[at]: items[at].priority
                    for at in (range(start, end) if has_metadata else ())
                    if items[at].priority != columns.stored[at].priority
                },
            )
            for partition, ((start, end), (first, last)) in zip(sizes, spans, strict=True)
        }

    def share(self, contributions: Contributions, authors: Ints | None = None) -> Share:
        """Return what replacing the old contributions with these adds to the statistics."""
        return share_between(
            self.before, (self.table, contributions), self._state.generation, authors
        )

    def _write_outcomes(self, outcomes: Sequence[Outcome], force_emit: Bools | None) -> Bools:
        """Store the outcomes. Returns which to announce, and gives those a new version."""
        state, columns, places = self._state, self._columns, self._places
        headers = columns.headers if len(places) == len(columns.ids) else columns.headers[places]
        is_live, is_outdated = force_emit is not None, headers["epoch"] != state.epoch
        force_emit = is_outdated if force_emit is None else force_emit | is_outdated
        old = take(columns.outcomes, places)
        announced = note_outcomes(
            headers, old, outcomes, force_emit, state.model.kind, is_live=is_live
        )
        headers["version"] += announced
        headers["epoch"] = state.epoch
        headers["band"] = [
            _BAND_OF["gold" if outcome.gold else outcome.state]
            if outcome.estimate is not None or place in columns.registrations
            else ABSENT
            for place, outcome in zip(places.tolist(), outcomes, strict=True)
        ]
        if state.model.kind.compares:  # no reader sees a pair
            are_pairs = np.fromiter(map(is_pair, self.table.items), bool)
            headers["band"][are_pairs], announced[are_pairs] = ABSENT, False
        if headers is not columns.headers:
            columns.headers[places] = headers
        put(columns.outcomes, places, outcomes)
        return announced
