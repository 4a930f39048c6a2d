"""The exact batch, and how its results replace the live ones."""

from collections.abc import Collection, Mapping
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np

from livetally.engine.change import Change, Refresh, State
from livetally.engine.items import Answers, Item, substance
from livetally.engine.sheet import Sheet, number_annotators
from livetally.methods.base import Solution
from livetally.methods.block import Contributions, Statistics
from livetally.model import Model

FIRST_RESYNC = 100


def has_outgrown(annotations: int, at_last_resync: int) -> bool:
    """Geometric growth keeps the total cost of resyncs in proportion to the data."""
    return annotations >= max(FIRST_RESYNC, at_last_resync + at_last_resync / 10)


class Fit:
    """A batch run from cold. Sorting makes it the same, bit for bit, for any order of arrival."""

    def __init__(self, model: Model, items: Mapping[str, Item]) -> None:
        self._standing = {name: _sorted_answers(items[name]) for name in sorted(items)}
        self.model, method = model, model.method
        self._annotators = number_annotators(self._standing.values())
        self._sheet = Sheet(model, self._standing, self._annotators)
        self._rows = {name: row for row, name in enumerate(self._sheet.answers)}
        block = self._sheet.block
        solution = method.fit(block) if self._rows else Solution(method.start(block), 0, True)
        self._step = solution.step
        self.outcomes = self._sheet.outcomes(solution.step)
        self.annotation_count = len(block.item)
        self.sweeps, self.converged = solution.sweeps, solution.converged

    def item_rows(self) -> list[dict[str, Any]]:
        return [{"item": name, **outcome.fields()} for name, outcome in self.outcomes.items()]

    def annotator_rows(self) -> list[dict[str, Any]]:
        qualities = self.model.method.quality(self._statistics()).tolist()
        counts = self._sheet.answers_per_annotator().tolist()
        return [
            {"annotator": name, "quality": qualities[row], "n": counts[row]}
            for name, row in sorted(self._annotators.items())
            if counts[row]
        ]

    def answer_rows(self) -> list[dict[str, Any]]:
        weights = self.model.method.weights(self._sheet.block, self._statistics(), self._step)
        return self._sheet.answer_rows(weights)

    def drift(self, items: Mapping[str, Item]) -> float:
        """How far these items' stored estimates are from the exact ones, from 0 to 1."""
        distance = self.model.kind.distance
        moves = [distance(items[name].outcome, exact) for name, exact in self.outcomes.items()]
        return fmean(moves) if moves else 0.0

    def rebase(self, state: State, ids: Collection[str]) -> Change:
        """Give these items their exact results, except those whose answers have changed since."""
        items = {
            name: item
            for name, item in state.items(ids).items()
            if substance(item.standing()) == substance(self._standing.get(name, []))
        }
        answers = {name: _sorted_answers(item) for name, item in items.items()}
        refresh = Refresh(state, items, before=answers, after=answers)
        block, names = refresh.sheet.block, refresh.sheet.answers
        rows = np.array([self._rows[name] for name in names], np.intp)
        shift = self._sheet.block.offsets[rows] - block.offsets[:-1]
        contributions = Contributions(
            self._step.contributions.items[rows],
            self._step.contributions.annotations[np.arange(len(block.item)) + shift[block.item]],
        )
        return refresh.finish(contributions, self.outcomes)

    def _statistics(self) -> Statistics:
        return self.model.method.total(self._sheet.block, self._step.contributions)


def rescore(state: State, annotators: list[str]) -> Change:
    """Publish these annotators' qualities, once their statistics have been rebased."""
    statistics = state.statistics(annotators)
    return Change(
        items={},
        annotators=annotators,
        answers_added=np.zeros(len(annotators), np.intp),
        statistics_added=Statistics(*map(np.zeros_like, statistics)),
        qualities=state.model.method.quality(statistics),
        rescored=set(annotators),
    )


def _sorted_answers(item: Item) -> Answers:
    return sorted(item.standing(), key=itemgetter(0))
