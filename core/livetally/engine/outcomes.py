"""Turns a method's estimates into items' final results, applying calibration, settling and gold."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import repeat
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import put, take
from livetally.decisions.calibration import Calibration
from livetally.decisions.settling import State
from livetally.engine.answer_table import AnswerTable
from livetally.engine.predictions import CONTESTED, PREDICTED, Predictions
from livetally.engine.store.items import NO_OUTCOME
from livetally.kinds.base import Outcome
from livetally.methods.base import Conclusions, Step


class Outcomes:
    """Holds many items' results as columns, and builds an item's `Outcome` object only on demand.

    Making one for every item would take longer than fitting the batch.
    """

    def __init__(self, table: AnswerTable, step: Step[Any], calibration: Calibration) -> None:
        self._table, block = table, table.block
        if block.item_count:
            found = table.model.method.conclude(block, step, calibration.correlation)
        else:
            found = Conclusions([], np.zeros(0), np.zeros(0, bool))
        self.of_answers = found  # uncalibrated, and without the features
        self.predictions: Predictions | None = None
        if content := calibration.used_content:
            self.predictions = Predictions(table, content)
            found = self.predictions.combined_with(found, step) if block.item_count else found
        self._found = self._uncalibrated = found
        self.calibrate(calibration)

    def calibrate(self, calibration: Calibration) -> None:
        """Correct the items' confidences by another calibration's curve.

        The new calibration must match the present one in its correlation of annotators' errors, and
        in its model that predicts items from their features.
        """
        self._calibration, self._found = calibration, (found := self._uncalibrated)
        if calibration.curve:
            confidences = calibration.corrected(found.confidences, found.chance)
            self._found = found._replace(confidences=confidences)

    def uncalibrated(self) -> Self:
        """Return a copy whose confidences are not corrected by the calibration's curve."""
        plain = copy(self)
        plain.calibrate(self._calibration.plain())
        return plain

    def to_encode(self, places: Ints) -> list[Outcome]:
        """Return these items' results in a form that is faster to build, but only for serialising.

        Their probabilities may be msgspec structs and not dicts.
        """
        return self.at(places, as_structs=True)

    def at(self, places: Ints, *, as_structs: bool = False) -> list[Outcome]:
        """Return the results (estimate, confidence and so on) of the items at these indices."""
        table = self._table
        if len(table.places) == len(table.items):
            outcomes = self._of_rows(places, as_structs)
        else:
            rows = table.rows[places]
            answered = iter(self._of_rows(rows[rows >= 0], as_structs))
            outcomes = [next(answered) if row >= 0 else NO_OUTCOME for row in rows.tolist()]
            if self.predictions and (content := self._calibration.content):
                at_alone = np.flatnonzero(self.predictions.exist[places] & (rows < 0))
                alone = self.predictions.outcomes(
                    places[at_alone], content.of_predictions, as_structs
                )
                put(outcomes, at_alone, alone)
        for at, place in enumerate(places.tolist() if table.gold or table.set_aside else ()):
            if place in table.gold:
                certain = table.model.kind.certain(table.gold[place])
                own = outcomes[at]
                outcomes[at] = replace(
                    certain,
                    n=own.n,
                    state="settled",
                    spread=own.spread,
                    gold=True,
                    audit=place in table.audited,
                )
            if place in table.set_aside:
                outcomes[at] = replace(outcomes[at], set_aside=table.set_aside[place])
        return outcomes

    def estimates(self) -> Sequence[Any]:
        """Return the estimate of each item that has answers, with gold overruling the method."""
        if not self._table.block.known:
            return self._found.estimates
        estimates, table = list(self._found.estimates), self._table
        for row, value in table.block.known.items():
            estimates[row] = table.model.kind.certain(value).estimate
        return estimates

    def confidences(self) -> Floats:
        """Return the confidence of each item that has answers, which is 1 for gold."""
        confidences = self._found.confidences.copy()
        confidences[[*self._table.block.known]] = 1.0
        return confidences

    def contested_rows(self) -> Ints:
        """Find the non-gold items whose prediction from features contradicts their answers.

        Returns their indices among the items that have answers.
        """
        is_contested = np.array([it is CONTESTED for it in self._found.details or ()], bool)
        return np.flatnonzero(is_contested & ~self._table.block.is_gold)

    def probabilities(self, rows: Ints, *, as_structs: bool = False) -> list[Any]:
        """Return the method's class probabilities, if any, for the answered items at `rows`."""
        found = self._found
        if not found.list_probabilities:
            return [None] * len(rows)
        calibrated = found.confidences[rows] if self._calibration.curve else None
        return found.list_probabilities(rows, as_structs, calibrated)

    def states(self, rows: Ints) -> Iterable[State]:
        """Return open, settled or disputed for the answered items at the indices `rows`.

        Only the settle rule is applied: gold and earlier decisions are ignored.
        """
        found, settling = self._found, self._table.model.settling
        if found.is_settled is not None:
            return ("settled" if it else "open" for it in found.is_settled[rows].tolist())
        if not settling:
            return repeat("open", len(rows))
        estimates = take(found.estimates, rows) if len(settling.rules) > 1 else ()
        confidences, counts = found.confidences[rows], self._table.block.counts[rows]
        return settling.judge(self._calibration, estimates, confidences.tolist(), counts.tolist())

    def distance_from(self, estimates: Sequence[Any]) -> tuple[float, int]:
        """Return the summed distance to other `estimates`, and the number of items compared.

        `estimates` has an entry for each of the table's items, which is None if it has no estimate.
        """
        table, kind = self._table, self._table.model.kind
        ours = dict(zip(table.places.tolist(), self._found.estimates, strict=True))
        ours |= {at: kind.certain(value).estimate for at, value in table.gold.items()}

        def apart(theirs: Any, own: Any) -> float:
            if theirs is None:
                return 1.0
            old, new = (
                Outcome(it, 0.0, 0, False, spread=self._found.spread) for it in (theirs, own)
            )
            return kind.distance(old, new)

        moves = (apart(estimates[at], own) for at, own in ours.items() if estimates[at] != own)
        return sum(moves), len(ours)

    def columns(self) -> dict[str, Any] | None:
        """Return the results as a dict of columns, or None if they must be built row by row."""
        table, found = self._table, self._found
        is_predicted = self.predictions and len(self.predictions.unanswered)
        if table.model.kind.detail_columns or table.block.unanswered_gold or is_predicted:
            return None
        marks = {}
        if self.predictions:
            marks = {it: np.zeros(table.block.item_count, bool) for it in (*PREDICTED, *CONTESTED)}
            marks["contested"][self.contested_rows()] = True
        ties = found.ties.copy()
        ties[[*table.block.known]] = False
        is_all = len(table.places) == len(table.items)
        return {
            "item": table.items if is_all else table.block.ids,
            "estimate": self.estimates(),
            "confidence": self.confidences(),
            "n": table.block.counts,
            "tie": ties,
            **marks,
        }

    def _of_rows(self, rows: Ints, as_structs: bool) -> list[Outcome]:
        found = self._found
        outcomes = list(
            map(
                Outcome,
                take(found.estimates, rows),
                found.confidences[rows].tolist(),
                self._table.block.counts[rows].tolist(),
                found.ties[rows].tolist(),
                self.probabilities(rows, as_structs=as_structs),
                self.states(rows),
                repeat(found.spread),
            )
        )
        if found.details is None:
            return outcomes
        pairs = zip(outcomes, take(found.details, rows), strict=True)
        return [replace(it, details=details) if details else it for it, details in pairs]
