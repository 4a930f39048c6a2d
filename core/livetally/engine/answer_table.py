"""Lays the answers in force out as a method's block, and maps its results back to items."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from msgspec import to_builtins

from livetally.annotators.agreement import agreements
from livetally.arrays import STEPS_PER_UNIT, Floats, Ints, spans
from livetally.arrays.dictionary import take
from livetally.engine.answers import Answers
from livetally.engine.in_force import in_force
from livetally.engine.items import Item
from livetally.engine.model import Model
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Statistics


class AnswerTable:
    """The answers in force on some items, laid out as a block. Items with none are not in it.

    An item's *place* is among all the items, and its *row* among the block's.
    """

    def __init__(self, model: Model, standing: Answers, annotators: Sequence[str]) -> None:
        self.model, self.items, self.annotators = model, standing.items, annotators
        self.in_force, self.gold, self.set_aside = in_force(model.kind, standing, annotators)
        counts = self.in_force.counts
        self.places = counts.nonzero()[0]  # by row
        self.rows = np.where(counts, (counts > 0).cumsum() - 1, -1)  # by place
        self.block: Block[Any] = Block(
            model.kind,
            counts=counts[self.places],
            annotator=self.in_force.annotator,
            annotator_count=len(annotators),
            packed=self.in_force.values,
            familiarity=self.in_force.familiarity,
            known={int(self.rows[at]): value for at, value in self.gold.items() if counts[at]},
        )

    def answer_rows(self, statistics: Statistics, step: Step[Any]) -> list[dict[str, Any]]:
        """List each answer with its weight and its agreement, if any, by item and annotator."""
        method, block = self.model.method, self.block
        agreed = agreements(self.model.kind, block, method.quality(statistics), step)
        weights, checkable = method.weights(block, statistics, step), block.checkable[block.item]
        columns = (self.places[block.item], block.annotator, weights, agreed, checkable)
        rows = (
            {
                "item": self.items[place],
                "annotator": self.annotators[annotator],
                "value": to_builtins(value),
                "weight": float(weight),
                "agreement": float(agreement) if is_checkable else None,
            }
            for value, place, annotator, weight, agreement, is_checkable in zip(
                block.packed, *(column.tolist() for column in columns), strict=True
            )
        )
        return sorted(rows, key=lambda row: row["item"])

    def part_of(self, contributions: Contributions, places: Ints) -> Contributions:
        """Return the contributions that belong to the items at these places."""
        rows = self.rows[places]
        rows = rows[rows >= 0]
        answers = spans(self.block.offsets[rows], self.block.counts[rows])
        return Contributions(contributions.items[rows], contributions.annotations[answers])

    def carried_over(self, earlier: "AnswerTable", contributions: Contributions) -> Contributions:
        """Lay out an earlier table's contributions, on the same items, for this table's answers."""
        carried = self.model.method.nothing(self.block)
        rows = earlier.rows[self.places]
        carried.items[rows >= 0] = contributions.items[rows[rows >= 0]]
        if contributions.annotations.size:
            _, ours, theirs = np.intersect1d(self._keys(), earlier._keys(), True, True)
            carried.annotations[ours] = contributions.annotations[theirs]
        return carried

    def answers_per_annotator(self) -> Ints:
        return np.bincount(self.block.annotator, minlength=self.block.annotator_count)

    def read_contributions(self, items: Sequence[Item], generation: int) -> Contributions:
        """Collect the items' stored contributions. Those of an earlier generation read as zeros."""
        widths, block = self.model.method.widths, self.block
        answered, nothing = self._answered(items), [0] * widths.item
        own = [it.contribution if it.generation == generation else nothing for it in answered]
        of_answers = (
            it.contributions if it.generation == generation else [0] * (count * widths.annotation)
            for it, count in zip(answered, block.counts.tolist(), strict=True)
        )
        return Contributions(
            _matrix(own, block.item_count, widths.item),
            _matrix(of_answers if widths.annotation else (), len(block.item), widths.annotation),
        )

    def write_contributions(
        self, items: Sequence[Item], generation: int, contributions: Contributions
    ) -> None:
        answered, width = self._answered(items), self.model.method.widths.annotation
        for item, row in zip(answered, _steps(contributions.items).tolist(), strict=True):
            item.generation, item.contribution, item.contributions = generation, row, []
        if width:
            flat = _steps(contributions.annotations).ravel().tolist()
            ends = pairwise((self.block.offsets * width).tolist())
            for item, (start, end) in zip(answered, ends, strict=True):
                item.contributions = flat[start:end]

    def _answered(self, items: Sequence[Item]) -> Sequence[Item]:
        return items if len(self.places) == len(items) else take(items, self.places)

    def _keys(self) -> Ints:
        return self.places[self.block.item] * len(self.annotators) + self.block.annotator


def _steps(contributions: Floats) -> Ints:
    return (contributions * STEPS_PER_UNIT).astype(np.intp)


def _matrix(parts: Iterable[list[int]], height: int, width: int) -> Floats:
    return np.fromiter(chain.from_iterable(parts), np.intp).reshape(height, width) / STEPS_PER_UNIT
