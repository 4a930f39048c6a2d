"""Predicts items' values from their features, and combines the predictions with their answers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Bools, Floats, Ints
from livetally.arrays.dictionary import take
from livetally.content.model import Predictor
from livetally.decisions.calibration import Calibration, Content
from livetally.decisions.settling import State
from livetally.engine.answer_table import AnswerTable
from livetally.kinds.base import Outcome
from livetally.methods.base import Conclusions, Step

PREDICTED, CONTESTED = {"predicted": True}, {"contested": True}


class Predictions:
    """Predicts the values of an `AnswerTable`'s items from their features, such as embeddings."""

    def __init__(self, table: AnswerTable, content: Content) -> None:
        self._table, self._content = table, content
        predictor = Predictor(content, table.model.kind)
        self._prior = predictor.prior
        self._values, self.exist = predictor.predict(table.items, table.in_force.features)

    @cached_property
    def unanswered(self) -> Ints:
        """The indices of the items that have a prediction, but no answers and no gold."""
        places = np.flatnonzero(self.exist & (self._table.rows < 0))
        return places[~np.isin(places, [*self._table.gold])] if self._table.gold else places

    def combined_with(self, found: Conclusions, step: Step[Any]) -> Conclusions:
        """Combine the estimates `found` from answers alone with the predictions from features."""
        table, prior = self._table, self._prior
        confidences = self._content.of_answers.corrected(found.confidences, found.chance)
        found, own = found._replace(confidences=confidences), self._values[table.places]
        evidence = prior.evidence(table.block, step, found)
        combined = prior.combined(found, evidence, own)
        if not (has_any := self.exist[table.places]).all():
            combined = _only_where(has_any, combined, found)
        is_contested = prior.contests(evidence, own) & has_any
        return combined._replace(
            details=[CONTESTED if it else None for it in is_contested.tolist()]
        )

    def alone(self, places: Ints) -> Conclusions:
        """Return uncalibrated estimates for the items at these indices, from features alone."""
        return self._prior.alone(self._values[places])

    def outcomes(self, places: Ints, calibration: Calibration, as_structs: bool) -> list[Outcome]:
        """Return the results that the items at these indices would have from features alone."""
        found, rows = self.alone(places), np.arange(len(places))
        confidences = calibration.corrected(found.confidences, found.chance)
        estimates, settling = take(found.estimates, rows), self._table.model.settling
        states: list[State] = ["open"] * len(rows)
        if settling and calibration.audited:
            states = [
                *settling.judge(calibration, estimates, confidences.tolist(), [0] * len(rows))
            ]
        listed = found.list_probabilities
        probabilities = listed(rows, as_structs, confidences) if listed else [None] * len(rows)
        columns = (estimates, confidences.tolist(), found.ties.tolist(), probabilities, states)
        return [
            Outcome(estimate, confidence, 0, tie, shares, state, found.spread, details=PREDICTED)
            for estimate, confidence, tie, shares, state in zip(*columns, strict=True)
        ]


def _only_where(is_taken: Bools, new: Conclusions, old: Conclusions) -> Conclusions:
    """Merge two sets of estimates and confidences: `new` where `is_taken`, and otherwise `old`."""

    def either(rows: Ints, ours: Iterable[Any], theirs: Iterable[Any]) -> list[Any]:
        return [
            a if it else b for it, a, b in zip(is_taken[rows].tolist(), ours, theirs, strict=True)
        ]

    def listed(rows: Ints, as_structs: bool, calibrated: Floats | None) -> list[Any]:
        assert new.list_probabilities
        assert old.list_probabilities
        own = old.confidences[rows] if calibrated is None else calibrated
        ours = new.list_probabilities(rows, as_structs, calibrated)
        return either(rows, ours, old.list_probabilities(rows, as_structs, own))

    return new._replace(
        estimates=either(np.arange(len(is_taken)), new.estimates, old.estimates),
        confidences=np.where(is_taken, new.confidences, old.confidences),
        ties=np.where(is_taken, new.ties, old.ties),
        list_probabilities=new.list_probabilities and listed,
    )
