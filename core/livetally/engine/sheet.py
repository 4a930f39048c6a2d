"""Between stored items and the flat arrays of a method."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from livetally.arrays import Floats, Ints
from livetally.calibration import Calibration
from livetally.engine.items import Answers, Item
from livetally.engine.sifting import sift
from livetally.kinds.base import Outcome
from livetally.methods.base import Step
from livetally.methods.block import Block, Contributions, Statistics
from livetally.model import Model
from livetally.records import GOLD
from livetally.review.agreement import agreements


def number_annotators(*groups: Iterable[Answers], also: Iterable[str] = ()) -> dict[str, int]:
    """Give each annotator a row of statistics."""
    names = dict.fromkeys(name for group in groups for answers in group for name, _ in answers)
    names.pop(GOLD, None)
    return {name: row for row, name in enumerate(names | dict.fromkeys(also))}


class Sheet:
    """The answers in force on some items, laid out as a block. Items with none are left out."""

    def __init__(
        self, model: Model, standing: Mapping[str, Answers], annotators: Mapping[str, int]
    ) -> None:
        self.model, self._widths = model, model.method.widths
        self._sifted = {name: sift(model.kind, pairs) for name, pairs in standing.items() if pairs}
        self.answers = {name: it.in_force for name, it in self._sifted.items() if it.in_force}
        flat = [pair for pairs in self.answers.values() for pair in pairs]
        self.block: Block[Any] = Block(
            model.kind,
            counts=np.array([len(pairs) for pairs in self.answers.values()], np.intp),
            annotator=np.array([annotators[name] for name, _ in flat], np.intp),
            annotator_count=len(annotators),
            packed=[answer.value for _, answer in flat],
            familiarity=[answer.familiarity for _, answer in flat],
            known=[self._sifted[name].gold for name in self.answers],
        )

    def outcomes(self, step: Step[Any], calibration: Calibration) -> dict[str, Outcome]:
        """The method's conclusions, calibrated and judged, except where gold overrules them."""
        model, found = self.model, {}
        if self.answers:
            concluded = model.method.conclude(self.block, step, calibration.correlation)
            if calibration.curve or model.rule:
                confidences = calibration.corrected([outcome.confidence for outcome in concluded])
                concluded = [*map(self._judged, concluded, confidences)]
            found = dict(zip(self.answers, concluded, strict=True))
        outcomes = {}
        for name, sifted in self._sifted.items():
            if sifted.gold is None:
                outcome = found[name]
            else:
                certain = model.kind.certain(sifted.gold)
                outcome = replace(certain, n=len(sifted.in_force), state="settled", gold=True)
            outcomes[name] = replace(outcome, set_aside=sifted.reasons) if sifted.odd else outcome
        return outcomes

    def answer_rows(self, statistics: Statistics, step: Step[Any]) -> list[dict[str, Any]]:
        """Sorted by item and annotator. An answer with nothing to agree with has None."""
        method, block = self.model.method, self.block
        agreed = agreements(self.model.kind, block, method.quality(statistics), step)
        flat = ((item, *pair) for item, pairs in self.answers.items() for pair in pairs)
        weights, checkable = method.weights(block, statistics, step), block.checkable[block.item]
        rows = (
            {
                "item": item,
                "annotator": name,
                "value": to_builtins(answer.value),
                "weight": float(weights[row]),
                "agreement": float(agreed[row]) if checkable[row] else None,
            }
            for row, (item, name, answer) in enumerate(flat)
        )
        return sorted(rows, key=itemgetter("item", "annotator"))

    def part_of(self, contributions: Contributions, part: "Sheet") -> Contributions:
        """Those of this sheet's contributions that belong to a sheet of some of its items."""
        rows = np.array([self._rows[name] for name in part.answers], np.intp)
        shift = (self.block.offsets[rows] - part.block.offsets[:-1])[part.block.item]
        return Contributions(
            contributions.items[rows], contributions.annotations[np.arange(len(shift)) + shift]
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
        for sifted in self._sifted.values():
            for _, answer in sifted.odd:
                answer.contribution = ()

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.answers)}

    def _judged(self, outcome: Outcome, confidence: float) -> Outcome:
        rule = self.model.rule
        state = rule.judge(confidence, outcome.n) if rule else "open"
        return replace(outcome, confidence=confidence, state=state)


def _matrix(rows: Sequence[tuple[float, ...]], width: int) -> Floats:
    nothing = (0.0,) * width
    return np.array([row or nothing for row in rows], np.float64).reshape(len(rows), width)
