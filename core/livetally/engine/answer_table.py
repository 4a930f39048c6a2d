"""Lays out the answers that count as a method's input, and maps its results back to items."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import to_builtins
from propcache.api import cached_property

from livetally.annotators.agreement import agreements
from livetally.arrays import Ints, spans
from livetally.arrays.dictionary import DictionaryColumn
from livetally.engine.answers import Answers
from livetally.engine.in_force import in_force
from livetally.engine.model import Model
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Statistics


class AnswerTable:
    """The answers that count on some items, as the flat arrays (a `Block`) that a method takes.

    Gold and answers that are set aside are split off first. An item left with no answers is not in
    the block. So an item has two indices: its *place* among all the items, and its *row* in the
    block.
    """

    def __init__(
        self,
        model: Model,
        standing: Answers,
        annotators: Sequence[str],
        repeat_weights: Mapping[str, float] = {},
    ) -> None:
        self.model, self.items, self.annotators = model, standing.items, annotators
        found = in_force(model.kind, standing, annotators, repeat_weights)
        self.in_force, self.gold, self.set_aside, self.audited = found
        counts = self.in_force.counts
        self.places = counts.nonzero()[0]  # by row
        self.block: Block[Any] = Block(
            model.kind,
            ids=DictionaryColumn(self.items, self.places),
            counts=counts[self.places],
            annotator=self.in_force.annotator,
            annotator_count=len(annotators),
            packed=self.in_force.values,
            familiarity=self.in_force.familiarity,
            known={int(self.rows[at]): value for at, value in self.gold.items() if counts[at]},
            starting=model.starting(annotators),
            arrival=self.in_force.arrival,
        )
        self.block.options = self.in_force.options
        self.block.seconds, self.block.suggested = self.in_force.seconds, self.in_force.suggested
        self.block.unanswered_gold = {
            self.items[at]: value for at, value in self.gold.items() if not counts[at]
        }

    @cached_property
    def rows(self) -> Ints:
        """For each item, its index in the method's input (`block`), or -1 if it has no answers."""
        rows = np.full(len(self.items), -1)
        rows[self.places] = np.arange(len(self.places))
        return rows

    def answer_rows(self, statistics: Statistics, step: Step[Any]) -> Iterator[dict[str, Any]]:
        """Yield a dict for each answer: its item, annotator, value, weight and agreement.

        The agreement is None if the item has no gold and no other answer.
        """
        method, block = self.model.method, self.block
        agreed = agreements(self.model.kind, block, method.quality(statistics), step)
        weights, checkable = method.weights(block, statistics, step), block.checkable[block.item]
        columns = (self.places[block.item], block.annotator, weights, agreed, checkable)
        names = list(self.annotators)
        for value, place, annotator, weight, agreement, is_checkable in zip(
            block.packed, *(column.tolist() for column in columns), strict=True
        ):
            yield {
                "item": self.items[place],
                "annotator": names[annotator],
                "value": to_builtins(value),
                "weight": float(weight),
                "agreement": float(agreement) if is_checkable else None,
            }

    def part_of(self, contributions: Contributions, places: Ints) -> Contributions:
        """Return what only the items at the indices `places` add to the method's statistics."""
        rows = self.rows[places]
        rows = rows[rows >= 0]
        answers = spans(self.block.offsets[rows], self.block.counts[rows])
        return Contributions(contributions.items[rows], contributions.annotations[answers])

    def carried_over(self, earlier: "AnswerTable", contributions: Contributions) -> Contributions:
        """Rearrange an earlier table's contributions to line up with this table's answers.

        Contributions are what each item and answer adds to the method's statistics. Both tables
        must have the same items. New answers get zeros.
        """
        method, (of_items, of_answers) = self.model.method, contributions
        if not len(self.places) == len(earlier.places) == len(self.items):
            by_place = np.zeros((len(self.items), of_items.shape[1]))
            by_place[earlier.places] = of_items
            of_items = by_place.take(self.places, 0)
        carried = np.zeros((len(self.block.item), of_answers.shape[1]))
        if method.reads_old_annotations and of_answers.size:
            _, ours, theirs = np.intersect1d(self._keys(), earlier._keys(), True, True)
            carried[ours] = of_answers.take(theirs, 0)
        return Contributions(of_items, carried)

    def answers_per_annotator(self) -> Ints:
        return np.bincount(self.block.annotator, None, self.block.annotator_count)

    def _keys(self) -> Ints:
        return self.places[self.block.item] * len(self.annotators) + self.block.annotator
