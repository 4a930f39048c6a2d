"""What the engine reads, what it hands back, and when subscribers are told."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.calibration import Calibration
from livetally.engine.items import GONE, Answers, Item, Reference
from livetally.engine.sheet import Sheet, number_annotators
from livetally.kinds.base import Kind, Outcome
from livetally.methods.block import Contributions, Statistics
from livetally.model import Model
from livetally.review import Confusion, Review

ITEM_TOLERANCE = 1e-3


class State(Protocol):
    """A project as the engine reads it. The engine edits the objects that it is given."""

    model: Model
    generation: int  # rises when the method or the classes change; statistics then start from zero
    epoch: int
    banned: Collection[str]
    calibration: Calibration

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        """Every item asked for: a blank one where none is stored."""

    def references(self, ids: Collection[str]) -> dict[str, Reference]:
        """Every reference asked for: a blank one where none is stored."""

    def statistics(self, annotators: Sequence[str]) -> Statistics: ...


@dataclass(slots=True)
class Change:
    """Items and references to overwrite, and amounts to add, all or nothing."""

    items: dict[str, Item]
    annotators: list[str]
    answers_added: Ints  # per annotator
    statistics_added: Statistics
    qualities: Floats | None = None  # per annotator, if they are to be published
    checked: Floats | None = None  # the answers that those rest on
    reviews: dict[str, tuple[Review, Confusion]] = field(default_factory=dict)
    calibration: Calibration | None = None
    rescored: Collection[str] = ()  # annotators to publish even if nothing is added to them
    references: dict[str, Reference] = field(default_factory=dict)
    announced: list[dict[str, Any]] = field(default_factory=list)
    approximate: bool = False  # whether it leaves the estimates in need of a resync

    def rate(self, model: Model, statistics: Statistics) -> None:
        """Publish the annotators' qualities, from their statistics as they will be."""
        self.qualities = model.method.quality(statistics)
        self.checked = model.method.checked(statistics)


class Refresh:
    """Swaps some items' contributions and outcomes for new ones, and works out the difference."""

    def __init__(
        self,
        state: State,
        items: dict[str, Item],
        before: Mapping[str, Answers],
        after: Mapping[str, Answers],
        also: Iterable[str] = (),
    ) -> None:
        self._state, self._items = state, items
        rows = number_annotators(before.values(), after.values(), also=also)
        self.annotators = list(rows)
        self.sheet = Sheet(state.model, after, rows)
        self._old_sheet = self.sheet if before is after else Sheet(state.model, before, rows)
        self._refreshed = list(after)

    def finish(
        self,
        contributions: Contributions,
        outcomes: Mapping[str, Outcome],
        news: Collection[str] = (),
    ) -> Change:
        """The items in `news` are announced even if their outcomes are as before."""
        state, items, old, new = self._state, self._items, self._old_sheet, self.sheet
        method = state.model.method
        removed = method.total(old.block, old.read_contributions(items, state.generation))
        added = method.total(new.block, contributions)
        new.write_contributions(items, state.generation, contributions)
        announced = [
            items[name].state(name)
            for name in self._refreshed
            if _conclude(items[name], outcomes.get(name, GONE), state, name in news)
        ]
        return Change(
            items=items,
            annotators=self.annotators,
            answers_added=new.answers_per_annotator() - old.answers_per_annotator(),
            statistics_added=Statistics(*map(np.subtract, added, removed)),
            announced=announced,
        )


def _conclude(item: Item, outcome: Outcome, state: State, is_news: bool) -> bool:
    """Store the outcome, and say whether subscribers should hear of it."""
    heard = item.announced or item.outcome
    item.outcome = outcome
    if not outcome.n:
        item.contribution = ()
    for name in item.muted:
        item.answers[name].contribution = ()
    is_news = is_news or item.epoch != state.epoch
    if not is_news and not differs(heard, outcome, state.model.kind, ITEM_TOLERANCE):
        item.announced = None if heard == outcome else heard
        return False
    item.version, item.epoch, item.announced = item.version + 1, state.epoch, None
    return True


def differs(heard: Outcome, outcome: Outcome, kind: Kind[Any], tolerance: float) -> bool:
    old, new = heard.probabilities or {}, outcome.probabilities or {}
    if _facts(heard) != _facts(outcome) or len(old) != len(new):
        return True
    if not outcome.exists:
        return False
    exactly = outcome.gold or not kind.continuous
    moves = [
        float(heard.estimate != outcome.estimate) if exactly else kind.distance(heard, outcome),
        abs(heard.confidence - outcome.confidence),
        *(abs(old.get(label, 0.0) - new[label]) for label in new),
    ]
    return max(moves) > tolerance


def _facts(outcome: Outcome) -> tuple[object, ...]:
    return outcome.exists, outcome.n, outcome.tie, outcome.state, outcome.gold, outcome.set_aside
