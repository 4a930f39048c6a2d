"""The exact batch: a method run to convergence on every answer."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from livetally.annotators import Confusion, Findings, Review, annotator_row, review
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import GOLD_ROW, Answers
from livetally.engine.gold_holdout import curve_from_gold
from livetally.engine.model import Model
from livetally.engine.outcomes import Outcomes
from livetally.kinds.base import Outcome
from livetally.methods.base import Solution
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration


class Fit:
    """Runs the batch from cold. The result is the same, bit for bit, for any order of arrival.

    The items must be in order of id.
    """

    def __init__(self, model: Model, answers: Answers, annotators: Sequence[str]) -> None:
        self.model, method = model, model.method
        self.table = table = AnswerTable(model, *_in_order_of_appearance(answers, annotators))
        block = table.block
        solution = method.fit(block) if block.item_count else Solution(method.start(block), 0, True)
        self.step = step = solution.step
        correlation = method.correlation(block, step)
        self.calibration = Calibration(correlation, curve_from_gold(table, step, correlation))
        self.outcome_columns = Outcomes(table, step, self.calibration)
        self.annotation_count = len(block.item)
        self.sweeps, self.converged = solution.sweeps, solution.converged

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return self.outcome_columns.by_item()

    @cached_property
    def findings(self) -> Findings:
        qualities, estimates = (
            self.model.method.quality(self._statistics),
            self.outcome_columns.estimates(),
        )
        return review(self.model.kind, self.table.block, estimates, qualities, self.step)

    def item_rows(self) -> list[dict[str, Any]]:
        return [outcome.row(name) for name, outcome in self.outcomes.items()]

    def annotator_rows(self) -> list[dict[str, Any]]:
        qualities = self.model.method.quality(self._statistics).tolist()
        checked = self.model.method.checked(self._statistics).tolist()
        counts = self.table.answers_per_annotator().tolist()
        rows = zip(
            self.table.annotators, qualities, checked, counts, self.findings.reviews, strict=True
        )
        return [annotator_row(*row) for row in sorted(rows) if row[3]]

    def answer_rows(self) -> list[dict[str, Any]]:
        return self.table.answer_rows(self._statistics, self.step)

    def set_aside(self) -> dict[str, dict[str, str]]:
        return {self.table.items[at]: why for at, why in self.table.set_aside.items()}

    def review_of(self, name: str, banned: Collection[str]) -> tuple[Review, Confusion]:
        if name not in self._rows:
            return Review(banned=name in banned), {}
        return self.findings.reviews[self._rows[name]], self.findings.confusions[self._rows[name]]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.table.annotators)}

    @cached_property
    def _statistics(self) -> Statistics:
        return self.model.method.total(self.table.block, self.step.contributions)


def _in_order_of_appearance(answers: Answers, names: Sequence[str]) -> tuple[Answers, list[str]]:
    """Renumber the annotators by their first answer, so that the old numbers have no effect."""
    total = len(answers.annotator)
    first = np.full(len(names) + 1, total)  # the last is the gold's
    np.minimum.at(first, answers.annotator, np.arange(total))
    order = first[:-1].argsort()[: np.count_nonzero(first[:-1] < total)]
    rows = np.full(len(names) + 1, GOLD_ROW)
    rows[order] = np.arange(len(order))
    return answers._replace(annotator=rows[answers.annotator]), [names[at] for at in order.tolist()]
