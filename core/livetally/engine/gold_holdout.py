"""Gold items estimated as if their truth were unknown, to see what confidence is worth."""

from typing import Any

import numpy as np

from livetally.engine.answer_table import Sheet
from livetally.engine.outcomes import Verdicts
from livetally.methods.base import Step
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration, fit_curve

FEWEST_GOLD_ITEMS = 10
_FOLDS = 5


def curve_from_gold(sheet: Sheet, step: Step[Any], correlation: float) -> tuple[float, ...] | None:
    """A fold at a time is estimated from statistics that hold nothing of its gold."""
    model, gold = sheet.model, sheet.block.gold
    if gold is None or gold.items.sum() < FEWEST_GOLD_ITEMS:
        return None
    everything, pairs = model.method.total(sheet.block, step.contributions), []
    for fold in (sheet.places[gold.items][start::_FOLDS] for start in range(_FOLDS)):
        blind = Sheet(model, sheet.in_force.on(fold), sheet.annotators)
        block = blind.block
        own = model.method.total(block, sheet.part_of(step.contributions, fold))
        others = Statistics(*map(np.subtract, everything, own))
        # Twice, since any other item has had its own say in its annotators' statistics.
        first = model.method.update(block, others, model.method.nothing(block))
        with_own = Statistics(*map(np.add, others, model.method.total(block, first.contributions)))
        second = model.method.update(block, with_own, first.contributions)
        guesses = Verdicts(blind, second, Calibration(correlation)).at(np.arange(len(fold)))
        for place, guess in zip(fold.tolist(), guesses, strict=True):
            truth = model.kind.certain(sheet.gold[place])
            pairs.append((guess.confidence, 1 - model.kind.distance(truth, guess)))
    return fit_curve(*np.array(pairs).T)
