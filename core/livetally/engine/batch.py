"""The exact batch."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from livetally.annotators import Confusion, Findings, Review, annotator_row, review
from livetally.engine.answer_table import Sheet
from livetally.engine.answers import GOLD_ROW, Answers, Roster
from livetally.engine.gold_holdout import curve_from_gold
from livetally.engine.items import Item
from livetally.engine.model import Model
from livetally.engine.outcomes import Verdicts
from livetally.kinds.base import Outcome
from livetally.methods.base import Solution
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration


class Snapshot:
    """What a batch needs of some stored items. They must come in order of id."""

    def __init__(self, chunks: Iterable[Mapping[str, Item]], banned: Collection[str] = ()) -> None:
        roster, parts, labels = Roster(), [], dict[str, str]()
        self.editions: list[int] = []
        self.estimates: list[Any] = []
        for items in chunks:
            part = Answers.of(items, roster, banned)
            if part.values and all(isinstance(value, str) for value in part.values):
                part = part._replace(values=[*map(labels.setdefault, part.values, part.values)])
            parts.append(part)
            self.editions += (item.edition for item in items.values())
            self.estimates += (item.outcome.estimate for item in items.values())
        self.answers, self.annotators = Answers.joined(parts), roster.names

    @classmethod
    def of(cls, items: Mapping[str, Item], banned: Collection[str] = ()) -> Self:
        return cls([{name: items[name] for name in sorted(items)}], banned)


class Fit:
    """A batch run from cold. It is the same, bit for bit, for any order of arrival.

    The items must be in order of id.
    """

    def __init__(self, model: Model, answers: Answers, annotators: Sequence[str]) -> None:
        self.model, method = model, model.method
        self.sheet = sheet = Sheet(model, *_in_order_of_appearance(answers, annotators))
        block = sheet.block
        solution = method.fit(block) if block.item_count else Solution(method.start(block), 0, True)
        self._step = step = solution.step
        correlation = method.correlation(block, step)
        self.calibration = Calibration(correlation, curve_from_gold(sheet, step, correlation))
        self.verdicts = Verdicts(sheet, step, self.calibration)
        self.annotation_count = len(block.item)
        self.sweeps, self.converged = solution.sweeps, solution.converged

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return self.verdicts.by_item()

    @cached_property
    def findings(self) -> Findings:
        qualities, estimates = (
            self.model.method.quality(self._statistics),
            self.verdicts.estimates(),
        )
        return review(self.model.kind, self.sheet.block, estimates, qualities, self._step)

    def item_rows(self) -> list[dict[str, Any]]:
        return [outcome.row(name) for name, outcome in self.outcomes.items()]

    def annotator_rows(self) -> list[dict[str, Any]]:
        qualities = self.model.method.quality(self._statistics).tolist()
        checked = self.model.method.checked(self._statistics).tolist()
        counts = self.sheet.answers_per_annotator().tolist()
        rows = zip(
            self.sheet.annotators, qualities, checked, counts, self.findings.reviews, strict=True
        )
        return [annotator_row(*row) for row in sorted(rows) if row[3]]

    def answer_rows(self) -> list[dict[str, Any]]:
        return self.sheet.answer_rows(self._statistics, self._step)

    def set_aside(self) -> dict[str, dict[str, str]]:
        return {self.sheet.items[at]: why for at, why in self.sheet.set_aside.items()}

    def review_of(self, name: str, banned: Collection[str]) -> tuple[Review, Confusion]:
        if name not in self._rows:
            return Review(banned=name in banned), {}
        return self.findings.reviews[self._rows[name]], self.findings.confusions[self._rows[name]]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.sheet.annotators)}

    @cached_property
    def _statistics(self) -> Statistics:
        return self.model.method.total(self.sheet.block, self._step.contributions)


def _in_order_of_appearance(answers: Answers, names: Sequence[str]) -> tuple[Answers, list[str]]:
    """However the annotators were numbered, and whoever else was, the batch sees the same."""
    total = len(answers.annotator)
    first = np.full(len(names) + 1, total)  # the last is the gold's
    np.minimum.at(first, answers.annotator, np.arange(total))
    order = first[:-1].argsort()[: np.count_nonzero(first[:-1] < total)]
    rows = np.full(len(names) + 1, GOLD_ROW)
    rows[order] = np.arange(len(order))
    return answers._replace(annotator=rows[answers.annotator]), [names[at] for at in order.tolist()]
