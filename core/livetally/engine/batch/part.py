"""One part of a batch: some of the items, each with all its answers.

Parts exchange little but annotators' statistics and a few totals, and each part receives the
statistics of only the annotators who appear in it. The sums are exact, and random choices are
seeded by an item's id, so the way that items are split changes results only by rounding. The other
data exchanged is small: the ids and results of gold items, samples of bounded size, and for
comparisons the sums for each pair of competitors.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from livetally.annotators import Review, annotator_row, review
from livetally.annotators.confusion import ConfusionCells, count_cells
from livetally.annotators.copying import measure_copying
from livetally.arrays.dictionary import DictionaryColumn
from livetally.decisions.calibration import Calibration
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import GOLD_ROW, AnnotatorIndex, Answers
from livetally.engine.batch.calibrating import FEWEST_KNOWN_ITEMS, blind_results, calibrate
from livetally.engine.leaderboard.batch import Leaderboard, Overview, leaderboard_of
from livetally.engine.model import Model
from livetally.engine.store.items import NO_OUTCOME
from livetally.kinds.base import Outcome
from livetally.mapreduce import MapReduce, Reduction, gathered, total
from livetally.methods.base import Choice, Solution
from livetally.methods.block import AnnotatorKeys

_ITEMS_AT_ONCE = 5000
_CLEAR_GAIN = 2.0  # standard errors


class BatchSummary(NamedTuple):
    """A batch's project-wide results, as opposed to its results for each item."""

    model: Model
    calibration: Calibration
    annotation_count: int
    gold_count: int
    sweeps: int
    converged: bool
    choice: Choice | None
    overview: Overview | None  # of a leaderboard


class BatchPart:
    """Some of a batch's items with their answers, sorted by id; after `fit`, also their results."""

    def __init__(self, answers: Answers, annotators: Sequence[str]) -> None:
        self._answers, self._annotators = _in_order_of_appearance(answers, annotators)

    def fit(self, declared: Model) -> MapReduce[BatchSummary]:
        """Learn any undeclared classes, fit the method from scratch, and calibrate it."""
        labels = yield total(declared.kind.count_labels(self._answers.values))
        model = declared.with_labels(labels)
        self._with_copies = table = AnswerTable(model, self._answers, self._annotators)
        table.block.shared = yield Reduction(_annotator_keys, table.annotators)
        self._copying = yield from measure_copying(model.kind, table.block)
        repeat_weights = {}
        if self._copying:
            own = self._copying.weights(table.annotators)
            repeat_weights = dict(sorted((yield gathered([*own.items()]))))
        if repeat_weights:
            table = AnswerTable(model, self._answers, self._annotators, repeat_weights)
            table.block.shared = self._with_copies.block.shared
        del self._answers
        solution = yield from _solve(table)
        if repeat_weights and (better := (yield from self._if_copies_help(table, solution))):
            table, solution, repeat_weights = self._with_copies, better, {}
        self.table = table
        count, gold_count = yield total((len(table.block.item), len(table.gold)))
        self.step = step = solution.step
        self.outcomes, self.calibrated = yield from calibrate(table, step)
        self.leaderboard: Leaderboard | None = None
        calibration = replace(self.calibrated.calibration, repeat_weights=repeat_weights)
        if model.kind.compares:
            self.leaderboard = yield from leaderboard_of(table, step)
            calibration = replace(calibration, effects=self.leaderboard.effects)
        return BatchSummary(
            model,
            calibration,
            count,
            gold_count,
            solution.sweeps,
            solution.converged,
            solution.choice,
            self.leaderboard.overview if self.leaderboard else None,
        )

    def _if_copies_help(
        self, discounted: AnswerTable, solution: Solution[Any]
    ) -> MapReduce[Solution[Any] | None]:
        """Refit with every answer that copies a suggestion; return that fit if gold favours it.

        Returns None unless the items of known value clearly favour it. Copies of a model that is
        far better than the crowd improve the estimates. The answers alone cannot show that, since
        the model then looks wrong wherever the crowd is.
        """
        known_count = yield total(len(discounted.block.known))
        if known_count < FEWEST_KNOWN_ITEMS or discounted.model.kind.compares:
            return None
        rival = yield from _solve(self._with_copies)
        without = yield from blind_results(discounted, solution.step)
        gains = (yield from blind_results(self._with_copies, rival.step)) - without
        gain, squares = yield total((gains.sum(), (gains**2).sum()))
        return rival if gain > _CLEAR_GAIN * np.sqrt(squares) else None

    def review(self) -> MapReduce[tuple[dict[str, Review], float | None]]:
        """Rate and flag the annotators. Run it before `annotator_rows` or `answer_rows`.

        Returns the annotators' reviews, and the project's mean agreement. An annotator who appears
        in several of the batch's parts (subsets of its items) is reported only by the first.
        """
        model, block, names = self.table.model, self.table.block, self.table.annotators
        self._statistics = yield from model.method.statistics(block, self.step.contributions)
        [self._answer_counts] = yield from block.sums_by_annotator(np.ones(len(block.item)))
        qualities = model.method.quality(self._statistics)
        is_audited = np.isin(self.table.places, [*self.table.audited])
        found = yield from review(
            model.method,
            block,
            self._estimates,
            qualities,
            self.step,
            is_audited,
            self._with_copies.block,
            self._copying,
        )
        is_first = block.shared.is_first
        self._reviews = {names[row]: it for row, it in found.reviews.items() if is_first[row]}
        return self._reviews, found.agreement

    def confusion_cells(self) -> tuple[Sequence[str], ConfusionCells]:
        table = self.table
        return table.annotators, count_cells(table.model.kind, table.block, self._estimates)

    def item_outcomes(self) -> Iterator[tuple[str, Outcome]]:
        """Yield the id and the result of each item that has an estimate."""
        if self.leaderboard:
            yield from self.leaderboard.outcomes.items() if self.leaderboard.is_reported else ()
            return
        items = self.table.items
        for start in range(0, len(items), _ITEMS_AT_ONCE):
            names = items[start : start + _ITEMS_AT_ONCE]
            outcomes = self.outcomes.at(np.arange(start, start + len(names)))
            yield from (it for it in zip(names, outcomes, strict=True) if it[1] is not NO_OUTCOME)

    def item_rows(self) -> Iterator[dict[str, Any]]:
        return (outcome.row(name) for name, outcome in self.item_outcomes())

    def table_rows(self) -> Iterator[dict[str, Any]]:
        """Yield rows with just the usual columns of a results table, faster than `item_rows`."""
        if not (columns := self.outcomes.columns()):
            return self.item_rows()
        cells = (it.tolist() if isinstance(it, np.ndarray) else it for it in columns.values())
        return map(dict, map(zip, repeat([*columns]), zip(*cells, strict=True)))

    def answers(self) -> tuple[Answers, Sequence[str]]:
        """Return the answers that count, those set aside as copies, and the annotators' names.

        A copy is an answer that repeats the value suggested to its annotator.
        """
        return self._with_copies.in_force, self.table.annotators

    def annotator_rows(self) -> Iterator[dict[str, Any]]:
        """Yield a dict of results for each annotator, in order of name.

        An annotator who appears in several subsets of the batch's items is yielded only by the
        first.
        """
        method, names, usual = self.table.model.method, self.table.annotators, Review()
        qualities = method.quality(self._statistics).tolist()
        checked = method.checked(self._statistics).tolist()
        counts = self._answer_counts.astype(np.intp).tolist()
        rows = np.flatnonzero(self.table.block.shared.is_first & (self._answer_counts > 0))
        for row in sorted(rows.tolist(), key=names.__getitem__):
            found = self._reviews.get(names[row], usual)
            yield annotator_row(names[row], qualities[row], checked[row], counts[row], found)

    def answer_rows(self) -> Iterator[dict[str, Any]]:
        return self.table.answer_rows(self._statistics, self.step)

    def set_aside(self) -> dict[str, dict[str, str]]:
        return {self.table.items[at]: why for at, why in self.table.set_aside.items()}

    @property
    def _estimates(self) -> Sequence[Any]:
        return self.outcomes.estimates()


def _solve(table: AnswerTable) -> MapReduce[Solution[Any]]:
    method, block = table.model.method, table.block
    if (yield total(len(block.item))):
        return (yield from method.fit(block))
    return Solution(method.start(block), 0, converged=True)


def _in_order_of_appearance(
    answers: Answers, names: Sequence[str]
) -> tuple[Answers, Sequence[str]]:
    """Renumber the annotators in order of their first answer, so old numbers have no effect."""
    count = len(answers.annotator)
    first = np.full(len(names) + 1, count)  # the last is the gold's
    np.minimum.at(first, answers.annotator, np.arange(count))
    order = first[:-1].argsort()[: np.count_nonzero(first[:-1] < count)]
    rows = np.full(len(names) + 1, GOLD_ROW)
    rows[order] = np.arange(len(order))
    return answers._replace(annotator=rows[answers.annotator]), DictionaryColumn(names, order)


def _annotator_keys(parts: list[Sequence[str]]) -> list[AnnotatorKeys]:
    """Give each annotator one number that is the same in all these lists of annotators' names."""
    if len(parts) == 1:
        return [AnnotatorKeys(np.arange(len(parts[0])), np.ones(len(parts[0]), bool))]
    index, numbered = AnnotatorIndex(), []
    for names in parts:
        earlier = len(index) - 1  # less the gold's entry
        keys = index.rows(names)
        numbered.append(AnnotatorKeys(keys, keys >= earlier))
    return numbered
