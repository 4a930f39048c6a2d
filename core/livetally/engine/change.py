"""What the engine reads, what it hands back, and when subscribers are told."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from livetally.annotators import Confusion, Review
from livetally.arrays import Floats, Ints
from livetally.engine.answer_table import Sheet
from livetally.engine.answers import Answers
from livetally.engine.items import Item, Reference
from livetally.engine.model import Model
from livetally.kinds.base import Kind, Outcome
from livetally.methods.block import Contributions, Statistics
from livetally.methods.calibration import Calibration

ITEM_TOLERANCE = 1e-3

_MILLION = 1e6
_facts = attrgetter("n", "tie", "state", "gold", "set_aside")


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
        before: Answers,
        after: Answers,
        annotators: list[str],
    ) -> None:
        self._state, self._items, self._annotators = state, items, annotators
        self.sheet = Sheet(state.model, after, annotators)
        self._old_sheet = self.sheet if before is after else Sheet(state.model, before, annotators)
        self._old = self._old_sheet.read_contributions(items, state.generation)

    def starting_point(self, statistics: Statistics) -> tuple[Statistics, Contributions]:
        """What a method's `update` takes.

        What an item contributed as gold would go on vouching for that value once it is withdrawn,
        so that is left out of both.
        """
        old, contributions = self._old_sheet, self._old
        if unpinned := old.gold.keys() - self.sheet.gold.keys():
            rows = np.isin(old.places, [*unpinned])[:, None]
            own = Contributions(
                contributions.items * rows, contributions.annotations * rows[old.block.item]
            )
            statistics = Statistics(
                *map(np.subtract, statistics, old.model.method.total(old.block, own))
            )
            contributions = Contributions(*map(np.subtract, contributions, own))
        return statistics, self.sheet.carried_over(old, contributions)

    def finish(
        self, contributions: Contributions, outcomes: Sequence[Outcome], news: Collection[str] = ()
    ) -> Change:
        """The items in `news` are announced even if their outcomes are as before."""
        state, items, old, new = self._state, self._items, self._old_sheet, self.sheet
        removed = state.model.method.total(old.block, self._old)
        added = state.model.method.total(new.block, contributions)
        new.write_contributions(items, state.generation, contributions)
        announced = [
            item.state(name)
            for (name, item), outcome in zip(items.items(), outcomes, strict=True)
            if _conclude(item, outcome, state, name in news)
        ]
        return Change(
            items=items,
            annotators=self._annotators,
            answers_added=new.answers_per_annotator() - old.answers_per_annotator(),
            statistics_added=Statistics(*map(np.subtract, added, removed)),
            announced=announced,
        )


def _conclude(item: Item, outcome: Outcome, state: State, is_news: bool) -> bool:
    """Store the outcome, and say whether subscribers should hear of it.

    Small moves are added up, which bounds the distance from what was heard without storing that.
    """
    old, item.outcome = item.outcome, outcome
    if not outcome.n:
        item.contribution, item.contributions = [], []
    if not is_news and item.epoch == state.epoch:
        item.unheard += math.ceil(movement(old, outcome, state.model.kind) * _MILLION)
        if item.unheard <= ITEM_TOLERANCE * _MILLION:
            return False
    item.version, item.epoch, item.unheard = item.version + 1, state.epoch, 0
    return True


def movement(old: Outcome, new: Outcome, kind: Kind[Any]) -> float:
    """The most that any of its numbers has moved, or 1 if anything else has changed."""
    if old == new:
        return 0.0
    before, after = old.probabilities or {}, new.probabilities or {}
    if _facts(old) != _facts(new) or len(before) != len(after) or old.exists != new.exists:
        return 1.0
    exactly = new.gold or not kind.continuous
    return max(
        float(old.estimate != new.estimate) if exactly else kind.distance(old, new),
        abs(old.confidence - new.confidence),
        *[abs(before.get(label, 0.0) - share) for label, share in after.items()],
    )
