"""A method's conclusions, calibrated and judged, except where gold overrules them."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answer_table import Sheet
from livetally.engine.items import GONE
from livetally.kinds.base import Conclusions, Outcome
from livetally.methods.base import Step
from livetally.methods.calibration import Calibration


class Verdicts:
    """Kept as columns: an object for each item costs more than a whole batch does."""

    def __init__(self, sheet: Sheet, step: Step[Any], calibration: Calibration) -> None:
        self._sheet, block = sheet, sheet.block
        found = Conclusions([], np.zeros(0), np.zeros(0, bool))
        if block.item_count:
            found = sheet.model.method.conclude(block, step, calibration.correlation)
        self._found = found._replace(confidences=calibration.corrected(found.confidences))

    def at(self, places: Ints) -> list[Outcome]:
        sheet, rows = self._sheet, self._sheet.rows[places]
        outcomes = self._of_rows(rows[rows >= 0])
        if len(outcomes) < len(rows):
            answered = iter(outcomes)
            outcomes = [next(answered) if row >= 0 else GONE for row in rows.tolist()]
        for at, place in enumerate(places.tolist() if sheet.gold or sheet.set_aside else ()):
            if place in sheet.gold:
                certain = sheet.model.kind.certain(sheet.gold[place])
                outcomes[at] = replace(certain, n=outcomes[at].n, state="settled", gold=True)
            if place in sheet.set_aside:
                outcomes[at] = replace(outcomes[at], set_aside=sheet.set_aside[place])
        return outcomes

    def by_item(self) -> dict[str, Outcome]:
        """Of the items that have an estimate."""
        pairs = zip(self._sheet.items, self.at(np.arange(len(self._sheet.items))), strict=True)
        return {name: outcome for name, outcome in pairs if outcome is not GONE}

    def estimates(self) -> list[Any]:
        """By row."""
        estimates, sheet = list(self._found.estimates), self._sheet
        for row, value in sheet.block.known.items():
            estimates[row] = sheet.model.kind.certain(value).estimate
        return estimates

    def distance_from(self, estimates: Sequence[Any]) -> float:
        """The mean dissimilarity to other estimates, given by place, from 0 to 1."""
        sheet, kind = self._sheet, self._sheet.model.kind
        ours = dict(zip(sheet.places.tolist(), self._found.estimates, strict=True))
        ours |= {at: kind.certain(value).estimate for at, value in sheet.gold.items()}

        def apart(theirs: Any, own: Any) -> float:
            if theirs is None:
                return 1.0
            old, new = (
                Outcome(it, 0.0, 0, False, spread=self._found.spread) for it in (theirs, own)
            )
            return kind.distance(old, new)

        moves = (apart(estimates[at], own) for at, own in ours.items() if estimates[at] != own)
        return sum(moves) / max(len(ours), 1)

    def columns(self) -> dict[str, Any] | None:
        """The table of results, unless gold calls for it to be made row by row."""
        sheet, found = self._sheet, self._found
        if sheet.gold or len(sheet.places) < len(sheet.items):
            return None
        return {
            "item": sheet.items,
            "estimate": found.estimates,
            "confidence": found.confidences,
            "n": sheet.block.counts,
            "tie": found.ties,
        }

    def _of_rows(self, rows: Ints) -> list[Outcome]:
        model, found = self._sheet.model, self._found
        confidences, counts = (
            found.confidences[rows].tolist(),
            self._sheet.block.counts[rows].tolist(),
        )
        return list(
            map(
                Outcome,
                take(found.estimates, rows),
                confidences,
                counts,
                found.ties[rows].tolist(),
                found.list_probabilities(rows) if found.list_probabilities else repeat(None),
                map(model.rule.judge, confidences, counts) if model.rule else repeat("open"),
                repeat(found.spread),
            )
        )
