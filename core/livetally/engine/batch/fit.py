"""`Fit`: one run of a method to convergence on all of a project's answers, and its results."""

import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any, Self

from propcache.api import cached_property

from livetally.annotators import Review
from livetally.annotators.confusion import Confusion, Confusions
from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.kinds.base import Outcome
from livetally.mapreduce.parts import Parts
from livetally.records.comparisons import with_sides


class Fit:
    """One run of the batch: fits a method to all of a project's answers, and holds the results.

    The items are split into parts, whose results are merged. Each part is held in this process or
    on a Dask worker. The result is the same, bit for bit, for any order of arrival; only the flag
    `declined`, for annotators who got worse, depends on the answers' times. Between one split of
    the items and another it differs only by rounding.
    """

    def __init__(self, declared: Model, parts: Parts) -> None:
        self.declared, self.parts = declared, parts
        found = parts.reduce(BatchPart.fit, declared)[0]
        self.model, self.calibration = found.model, found.calibration
        self.annotation_count, self.has_gold = found.annotation_count, found.gold_count > 0
        self.sweeps, self.converged, self.choice = found.sweeps, found.converged, found.choice
        self.overview = found.overview
        self._reviewed: tuple[dict[str, Review], float | None] | None = None

    @classmethod
    def of(cls, declared: Model, part: BatchPart) -> Self:
        """Run the batch in this process, without splitting it: `part` must hold every item."""
        return cls(declared, Parts.in_process([part]))

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return dict(self._merged(BatchPart.item_outcomes, 0))

    @property
    def agreement(self) -> float | None:
        """The mean agreement of the answers on items that have several answers, or gold."""
        return self._review()[1]

    def item_rows(self) -> Iterator[dict[str, Any]]:
        return self._with_marks(self._merged(BatchPart.item_rows, "item"))

    def table_rows(self) -> Iterator[dict[str, Any]]:
        return self._with_marks(self._merged(BatchPart.table_rows, "item"))

    def rows_with_states(self) -> Iterator[dict[str, Any]]:
        outcomes = self._merged(BatchPart.item_outcomes, 0)
        return self._with_marks(it.row(name) | {"state": it.state} for name, it in outcomes)

    def answers(self) -> tuple[Answers, Sequence[str]]:
        """Gather the answers that count, on all the batch's items, with their annotators' names."""
        index, parts = AnnotatorIndex(), self.parts.map(BatchPart.answers)
        own = [it._replace(annotator=index.rows(names)[it.annotator]) for it, names in parts]
        return Answers.joined(own), index.names

    def annotator_rows(self) -> Iterator[dict[str, Any]]:
        self._review()
        return self._merged(BatchPart.annotator_rows, "annotator")

    def answer_rows(self) -> Iterator[dict[str, Any]]:
        self._review()
        return map(with_sides, self._merged(BatchPart.answer_rows, "item"))

    def set_aside(self) -> dict[str, dict[str, str]]:
        return dict(
            sorted(pair for own in self.parts.map(BatchPart.set_aside) for pair in own.items())
        )

    def review_of(self, name: str, banned: Collection[str]) -> tuple[Review, Confusion]:
        found = self._review()[0].get(name) or Review(banned=name in banned)
        return found, self._confusions.of(name)

    def _review(self) -> tuple[dict[str, Review], float | None]:
        if self._reviewed is None:
            found = self.parts.reduce(BatchPart.review)
            self._reviewed = {name: it for own, _ in found for name, it in own.items()}, found[0][1]
        return self._reviewed

    @cached_property
    def _confusions(self) -> Confusions:
        return Confusions(self.model.kind, self.parts.map(BatchPart.confusion_cells))

    def _with_marks(self, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """If features are used, give every row the keys `predicted` and `contested`."""
        if not self.calibration.used_content:
            return rows
        return (row | {it: row.get(it, False) for it in ("predicted", "contested")} for row in rows)

    def _merged(self, rows: Callable[[BatchPart], Iterator[Any]], by: str | int) -> Iterator[Any]:
        return iter(heapq.merge(*self.parts.streams(rows), key=itemgetter(by)))
