"""The exact batch, and how its results replace the live ones."""

from collections.abc import Collection, Mapping
from functools import cached_property
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np

from livetally.calibration import Calibration
from livetally.engine.blind import curve_from_gold
from livetally.engine.change import Change, Refresh, State
from livetally.engine.items import Answers, Item, substance
from livetally.engine.sheet import Sheet, number_annotators
from livetally.methods.base import Solution
from livetally.methods.block import Statistics
from livetally.model import Model
from livetally.review import Confusion, Findings, Review, annotator_row, review

FIRST_RESYNC = 100


def has_outgrown(annotations: int, at_last_resync: int) -> bool:
    """Geometric growth keeps the total cost of resyncs in proportion to the data."""
    return annotations >= max(FIRST_RESYNC, at_last_resync + at_last_resync / 10)


class Fit:
    """A batch run from cold. Sorting makes it the same, bit for bit, for any order of arrival."""

    def __init__(
        self, model: Model, items: Mapping[str, Item], banned: Collection[str] = ()
    ) -> None:
        self._standing = {name: _sorted(items[name].standing(banned)) for name in sorted(items)}
        self.model, method = model, model.method
        self._annotators = number_annotators(self._standing.values())
        self._sheet = sheet = Sheet(model, self._standing, self._annotators)
        block = sheet.block
        solution = method.fit(block) if sheet.answers else Solution(method.start(block), 0, True)
        self._step = step = solution.step
        correlation = method.correlation(block, step)
        curve = curve_from_gold(sheet, self._standing, self._annotators, step, correlation)
        self.calibration = Calibration(correlation, curve)
        self.outcomes = sheet.outcomes(step, self.calibration)
        self.annotation_count = len(block.item)
        self.sweeps, self.converged = solution.sweeps, solution.converged

    @cached_property
    def findings(self) -> Findings:
        sheet, qualities = self._sheet, self.model.method.quality(self._statistics)
        outcomes = [self.outcomes[name] for name in sheet.answers]
        return review(self.model.kind, sheet.block, outcomes, qualities, self._step)

    def item_rows(self) -> list[dict[str, Any]]:
        return [{"item": name, **outcome.fields()} for name, outcome in self.outcomes.items()]

    def annotator_rows(self) -> list[dict[str, Any]]:
        qualities = self.model.method.quality(self._statistics).tolist()
        checked = self.model.method.checked(self._statistics).tolist()
        counts = self._sheet.answers_per_annotator().tolist()
        return [
            annotator_row(
                name, qualities[row], checked[row], counts[row], self.findings.reviews[row]
            )
            for name, row in sorted(self._annotators.items())
            if counts[row]
        ]

    def answer_rows(self) -> list[dict[str, Any]]:
        return self._sheet.answer_rows(self._statistics, self._step)

    def drift(self, items: Mapping[str, Item]) -> float:
        """How far these items' stored estimates are from the exact ones, from 0 to 1."""
        pairs = ((items[name].outcome, exact) for name, exact in self.outcomes.items())
        moves = [self.model.kind.distance(old, new) if old.exists else 1.0 for old, new in pairs]
        return fmean(moves) if moves else 0.0

    def rebase(self, state: State, ids: Collection[str]) -> Change:
        """Give these items their exact results, except those whose answers have changed since."""
        items = {
            name: item
            for name, item in state.items(ids).items()
            if substance(item.standing(state.banned)) == substance(self._standing.get(name, []))
        }
        before = after = {name: _sorted(item.standing()) for name, item in items.items()}
        if sum(item.mute(state.banned) for item in items.values()):
            after = {name: _sorted(item.standing()) for name, item in items.items()}
        refresh = Refresh(state, items, before, after)
        change = refresh.finish(
            self._sheet.part_of(self._step.contributions, refresh.sheet), self.outcomes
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
            reviews={name: self._review(name, state.banned) for name in annotators},
        )
        change.rate(state.model, statistics)
        return change

    @cached_property
    def _statistics(self) -> Statistics:
        return self.model.method.total(self._sheet.block, self._step.contributions)

    def _review(self, name: str, banned: Collection[str]) -> tuple[Review, Confusion]:
        if name not in self._annotators:
            return Review(banned=name in banned), {}
        row = self._annotators[name]
        return self.findings.reviews[row], self.findings.confusions[row]


def _sorted(answers: Answers) -> Answers:
    return sorted(answers, key=itemgetter(0))
