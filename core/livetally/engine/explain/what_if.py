"""Estimates items from only some of their answers, with annotators' qualities held fixed."""

from collections.abc import Mapping, Sequence

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import take
from livetally.decisions.calibration import Calibration
from livetally.engine.answer_table import AnswerTable
from livetally.engine.explain.weighing import table_of
from livetally.engine.live.state import Parameters
from livetally.engine.outcomes import Outcomes
from livetally.engine.store.items import Item
from livetally.kinds.base import Outcome
from livetally.methods.block import Contributions

_MOST_REPLAYED = 30  # of an item's answers
_MOST_HELD_OUT = 10  # groups of an item's answers


class WhatIf:
    """Estimates stored items from subsets of their answers, with annotators' qualities fixed.

    Every item must have answers that count, and no gold.
    """

    def __init__(
        self, project: Parameters, calibration: Calibration, items: Mapping[str, Item]
    ) -> None:
        self._model, self._calibration = project.model, calibration
        self.table, self._old = table_of(project, items, timed=True)
        sums = project.statistics(self.table.annotators)
        self._statistics = self._model.method.with_start(sums, self.table.block.starting)

    def weights(self) -> Floats:
        method, block = self._model.method, self.table.block
        step = method.update(block, self._statistics, self._old)
        return method.weights(block, self._statistics, step)

    def outcomes(self, subsets: Sequence[Ints]) -> list[Outcome]:
        """Estimate an item from each subset, which lists rows of that item's answers in `table`."""
        if not subsets:
            return []
        answers, block, rows = self.table.in_force, self.table.block, np.concatenate(subsets)
        owners = block.item[[subset[0] for subset in subsets]]
        copies = answers.taking(take(block.ids, owners), np.array([*map(len, subsets)]), rows)
        copies = copies._replace(arrival=None)
        table = AnswerTable(self._model, copies, self.table.annotators)
        old = Contributions(self._old.items[owners], self._old.annotations[rows])
        step = self._model.method.update(table.block, self._statistics, old)
        return Outcomes(table, step, self._calibration).at(np.arange(len(subsets)))

    def held_out_outcomes(self) -> dict[tuple[str, str], Outcome]:
        """Estimate each answer's item without that answer. The keys are (item, annotator).

        Every item must have at least two answers. If an item has over ten, a tenth of them are left
        out together each time, so that the cost is not quadratic in the number of answers.
        """
        block, names = self.table.block, self.table.annotators
        kept, held_out = list[Ints](), list[Ints]()
        for start, count in zip(block.offsets.tolist(), block.counts.tolist(), strict=False):
            rows = np.arange(start, start + count)
            groups = np.arange(count) % _MOST_HELD_OUT
            for group in range(min(count, _MOST_HELD_OUT)):
                kept.append(rows[groups != group])
                held_out.append(rows[groups == group])
        return {
            (block.ids[block.item[row]], names[block.annotator[row]]): outcome
            for rows, outcome in zip(held_out, self.outcomes(kept), strict=True)
            for row in rows.tolist()
        }

    def earlier_closings(self) -> dict[str, int]:
        """Return, by item, the fewest answers that would have settled it or made it disputed.

        Each item's answers are replayed in order of arrival. Items that needed them all are left
        out.
        """
        block, subsets = self.table.block, list[Ints]()
        assert block.arrival is not None
        order = np.lexsort((*block.arrival.T[::-1], block.item))
        for start, count in zip(block.offsets, block.counts, strict=False):
            subsets += (
                np.sort(order[start : start + n]) for n in range(1, min(count, _MOST_REPLAYED))
            )
        found: dict[str, int] = {}
        for subset, outcome in zip(subsets, self.outcomes(subsets), strict=True):
            if outcome.state != "open":
                found.setdefault(block.ids[block.item[subset[0]]], len(subset))
        return found
