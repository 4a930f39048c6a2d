"""Gold items estimated as if their truth were unknown, to see what confidence is worth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from livetally.calibration import Calibration, fit_curve
from livetally.engine.items import Answers
from livetally.engine.sheet import Sheet
from livetally.methods.base import Step
from livetally.methods.block import Statistics
from livetally.records import GOLD

FEWEST_GOLD_ITEMS = 10
_FOLDS = 5


def curve_from_gold(
    sheet: Sheet,
    standing: Mapping[str, Answers],
    annotators: Mapping[str, int],
    step: Step[Any],
    correlation: float,
) -> tuple[float, ...] | None:
    """A fold at a time is estimated from statistics that hold nothing of its gold."""
    model, gold = sheet.model, sheet.block.gold
    if gold is None or gold.items.sum() < FEWEST_GOLD_ITEMS:
        return None
    names = [name for name, known in zip(sheet.answers, gold.items, strict=True) if known]
    everything, pairs = model.method.total(sheet.block, step.contributions), []
    for fold in (names[start::_FOLDS] for start in range(_FOLDS)):
        blind = Sheet(model, {name: sheet.answers[name] for name in fold}, annotators)
        block = blind.block
        own = model.method.total(block, sheet.part_of(step.contributions, blind))
        others = Statistics(*map(np.subtract, everything, own))
        # Twice, since any other item has had its own say in its annotators' statistics.
        first = model.method.update(block, others, model.method.nothing(block))
        with_own = Statistics(*map(np.add, others, model.method.total(block, first.contributions)))
        second = model.method.update(block, with_own, first.contributions)
        for name, guess in blind.outcomes(second, Calibration(correlation)).items():
            truth = model.kind.certain(dict(standing[name])[GOLD].value)
            pairs.append((guess.confidence, 1 - model.kind.distance(truth, guess)))
    return fit_curve(*np.array(pairs).T)
