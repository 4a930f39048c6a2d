"""Between stored items and the flat arrays of a method."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.engine.items import Answers, Item
from livetally.methods.base import Block, Contributions
from livetally.model import Model


def number_annotators(*groups: Iterable[Answers], also: Iterable[str] = ()) -> dict[str, int]:
    """Give each annotator a row of statistics."""
    names = dict.fromkeys(name for group in groups for answers in group for name, _ in answers)
    return {name: row for row, name in enumerate(names | dict.fromkeys(also))}


class Sheet:
    """The answers in force on some items, laid out as a block. Items with none are left out."""

    def __init__(
        self, model: Model, answers: Mapping[str, Answers], annotators: Mapping[str, int]
    ) -> None:
        self._widths = model.method.widths
        self.answers = {item_id: pairs for item_id, pairs in answers.items() if pairs}
        flat = [pair for pairs in self.answers.values() for pair in pairs]
        counts = np.array([len(pairs) for pairs in self.answers.values()], np.intp)
        offsets = np.zeros(len(counts) + 1, np.intp)
        counts.cumsum(out=offsets[1:])
        self.block: Block[Any] = Block(
            offsets=offsets,
            counts=counts,
            item=np.arange(len(counts)).repeat(counts),
            annotator=np.array([annotators[name] for name, _ in flat], np.intp),
            values=model.kind.column([answer.value for _, answer in flat]),
            annotator_count=len(annotators),
        )

    def answers_per_annotator(self) -> Ints:
        return np.bincount(self.block.annotator, minlength=self.block.annotator_count)

    def read_contributions(self, items: Mapping[str, Item], generation: int) -> Contributions:
        """Those made under earlier settings are not in today's statistics, and read as nothing."""
        current = {name for name in self.answers if items[name].generation == generation}
        of_items = [items[name].contribution if name in current else () for name in self.answers]
        if self._widths.annotation:
            rows = [
                answer.contribution if name in current else ()
                for name, pairs in self.answers.items()
                for _, answer in pairs
            ]
            of_annotations = _matrix(rows, self._widths.annotation)
        else:
            of_annotations = np.zeros((len(self.block.item), 0))
        return Contributions(_matrix(of_items, self._widths.item), of_annotations)

    def write_contributions(
        self, items: Mapping[str, Item], generation: int, contributions: Contributions
    ) -> None:
        of_annotations = iter(contributions.annotations.tolist())
        for (name, pairs), row in zip(
            self.answers.items(), contributions.items.tolist(), strict=True
        ):
            items[name].generation, items[name].contribution = generation, tuple(row)
            for _, answer in pairs:
                answer.contribution = tuple(next(of_annotations))


def _matrix(rows: Sequence[tuple[float, ...]], width: int) -> Floats:
    nothing = (0.0,) * width
    return np.array([row or nothing for row in rows], np.float64).reshape(len(rows), width)
