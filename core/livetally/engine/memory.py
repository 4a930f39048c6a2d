"""A project held in this process."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from livetally.annotators import Confusion, Review, annotator_row
from livetally.arrays import Floats
from livetally.engine.items import Item, Reference, record_edits
from livetally.engine.micro_batch import apply_edits
from livetally.engine.model import Model
from livetally.engine.resync import Resync, apply_results, has_outgrown
from livetally.engine.shares import add_up
from livetally.engine.snapshot import Snapshot
from livetally.engine.state import Change
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration
from livetally.records import Edit, values_of


def collect(edits: Iterable[Edit]) -> dict[str, Item]:
    """Return the items that these edits leave, with no estimates yet."""
    items: dict[str, Item] = defaultdict(Item)
    record_edits(edits, items, defaultdict(Reference))
    return dict(items)


def standing_values(items: Mapping[str, Item]) -> Iterator[Any]:
    return chain.from_iterable(item.values for item in items.values())


class MemoryProject:
    """The engine's `State` in dictionaries, as a single partition."""

    def __init__(self, declared: Model, *, auto_resync: bool) -> None:
        self.declared = declared
        self.generation, self.epoch = 0, 1
        self.banned: Collection[str] = ()
        self.calibration = Calibration()
        self.reviews: dict[str, tuple[Review, Confusion]] = {}
        self.stored: dict[str, Item] = {}
        self.answer_counts: Counter[str] = Counter()
        self.exact = True
        self._auto_resync = auto_resync
        self._references: dict[str, Reference] = defaultdict(Reference)
        self._annotations = self._annotations_at_resync = 0
        self._start_generation(declared)

    def items(self, partition: int, ids: Collection[str]) -> dict[str, Item]:
        return {name: self.stored.get(name) or Item() for name in ids}

    def references(self, partition: int, ids: Collection[str]) -> dict[str, Reference]:
        return {name: self._references[name] for name in ids}

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        nothing = np.zeros(self.model.method.widths.annotator)
        rows = np.array([self._annotators.get(name, nothing) for name in annotators])
        return Statistics(rows.reshape(len(annotators), len(nothing)), self._project)

    def item_states(self) -> list[dict[str, Any]]:
        return [item.state(name) for name, item in sorted(self.stored.items()) if item.exists]

    def annotator_states(self, annotators: Iterable[str]) -> list[dict[str, Any]]:
        names = sorted(name for name in annotators if self.answer_counts[name])
        method, statistics = self.model.method, self.statistics(names)
        scores = zip(
            method.quality(statistics).tolist(), method.checked(statistics).tolist(), strict=True
        )
        return [
            annotator_row(name, *score, self.answer_counts[name], self.review_of(name)[0])
            for name, score in zip(names, scores, strict=True)
        ]

    def review_of(self, annotator: str) -> tuple[Review, Confusion]:
        return self.reviews.get(annotator) or (Review(), {})

    def apply(self, edits: Sequence[Edit]) -> list[dict[str, Any]]:
        """Run one micro-batch, and any resync it calls for. Returns the states that changed."""
        values = list(values_of(edits))
        announced: list[str] = []
        if not all(map(self.model.kind.covers, values)):
            self._learn([*standing_values(self.stored), *values])
            announced += self._run_batch()
        announced += self._commit(apply_edits(self, {0: edits})[0])
        if self._auto_resync and has_outgrown(self._annotations, self._annotations_at_resync):
            announced += self._resync()
        return self._states(announced)

    def resync(self) -> list[dict[str, Any]]:
        return self._states(self._resync())

    def _states(self, names: Iterable[str]) -> list[dict[str, Any]]:
        return [self.stored[name].state(name) for name in dict.fromkeys(names)]

    def _resync(self) -> list[str]:
        self._learn(standing_values(self.stored))
        announced = self._run_batch()
        self.exact = True
        return announced

    def _learn(self, values: Iterable[Any]) -> None:
        model = self.declared.learn(values)
        if model.settings != self.model.settings:
            self._start_generation(model)

    def _start_generation(self, model: Model) -> None:
        self.model, self.exact = model, not self.stored
        self.generation += 1
        self._annotators: dict[str, Floats] = {}
        self._project: Floats = np.zeros(model.method.widths.project)

    def _run_batch(self) -> list[str]:
        self._annotations_at_resync = self._annotations
        resync = Resync(self.model, Snapshot.of(self.stored))
        self.calibration = resync.calibration
        self.reviews = {name: resync.review_of(name, self.banned) for name in self.answer_counts}
        results = resync.results(np.arange(len(self.stored)))
        return self._commit(apply_results(self, {0: [results]})[0])

    def _commit(self, change: Change) -> list[str]:
        self.stored.update(change.items)
        names, answers, added = add_up([change.share], self.generation, self.model.method.widths)
        self._project = self._project + added.project
        for name, row, count in zip(names, added.annotators, answers.tolist(), strict=True):
            self._annotators[name] = row + self._annotators.get(name, 0.0)
            self.answer_counts[name] += count
        self._annotations += int(answers.sum())
        self.exact = self.exact and not change.approximate
        return change.announced
