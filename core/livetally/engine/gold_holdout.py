"""Calibrates confidence by cross-validation on the gold items."""

from typing import Any

import numpy as np

from livetally.engine.answer_table import AnswerTable
from livetally.engine.outcomes import Outcomes
from livetally.methods.base import Step
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration, fit_curve

FEWEST_GOLD_ITEMS = 10
_FOLDS = 5


def curve_from_gold(
    table: AnswerTable, step: Step[Any], correlation: float
) -> tuple[float, ...] | None:
    """Fit the calibration curve, estimating each fold from statistics without its gold."""
    model, gold = table.model, table.block.gold
    if gold is None or gold.items.sum() < FEWEST_GOLD_ITEMS:
        return None
    everything, pairs = model.method.total(table.block, step.contributions), []
    for fold in (table.places[gold.items][start::_FOLDS] for start in range(_FOLDS)):
        held_out = AnswerTable(model, table.in_force.on(fold), table.annotators)
        block = held_out.block
        own = model.method.total(block, table.part_of(step.contributions, fold))
        others = Statistics(*map(np.subtract, everything, own))
        # Twice, since any other item has had its own say in its annotators' statistics.
        first = model.method.update(block, others, model.method.nothing(block))
        with_own = Statistics(*map(np.add, others, model.method.total(block, first.contributions)))
        second = model.method.update(block, with_own, first.contributions)
        guesses = Outcomes(held_out, second, Calibration(correlation)).at(np.arange(len(fold)))
        for place, guess in zip(fold.tolist(), guesses, strict=True):
            truth = model.kind.certain(table.gold[place])
            pairs.append((guess.confidence, 1 - model.kind.distance(truth, guess)))
    return fit_curve(*np.array(pairs).T)
