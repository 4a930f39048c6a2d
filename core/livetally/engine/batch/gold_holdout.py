"""Calibrates confidence by cross-validation on the gold items."""

from itertools import chain
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.decisions.calibration import Calibration, fit_curve
from livetally.engine.answer_table import AnswerTable
from livetally.engine.outcomes import Outcomes
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.base import Step
from livetally.methods.block import Statistics

FEWEST_GOLD_ITEMS = 10
_FOLDS = 5


def curve_from_gold(
    table: AnswerTable, step: Step[Any], correlation: float
) -> MapReduce[tuple[float, ...] | None]:
    """Fit the calibration curve, estimating each fold from statistics without its gold."""
    model, method = table.model, table.model.method
    if (yield total(len(table.block.known))) < FEWEST_GOLD_ITEMS:
        return None
    everything = yield from method.statistics(table.block, step.contributions)
    places, pairs = table.places[table.block.is_gold], []
    ranks = yield Reduction(_ranks, take(table.items, places))
    for fold in (places[ranks % _FOLDS == number] for number in range(_FOLDS)):
        held_out = AnswerTable(model, table.in_force.on(fold), table.annotators)
        block = held_out.block
        block.shared = table.block.shared
        own = yield from method.total_of_parts(block, table.part_of(step.contributions, fold))
        others = Statistics(*map(np.subtract, everything, own))
        # Twice, since any other item has had its own say in its annotators' statistics.
        first = method.update(block, others, method.nothing(block)).contributions
        with_own = Statistics(
            *map(np.add, others, (yield from method.total_of_parts(block, first)))
        )
        second = method.update(block, with_own, first)
        guesses = Outcomes(held_out, second, Calibration(correlation)).at(np.arange(len(fold)))
        for place, guess in zip(fold.tolist(), guesses, strict=True):
            truth = model.kind.certain(table.gold[place])
            pairs.append((guess.confidence, 1 - model.kind.distance(truth, guess)))
    curve: tuple[float, ...] = yield Reduction(_curve, pairs)
    return curve


def _ranks(parts: list[list[str]]) -> list[Ints]:
    """Return each id's place among the ids of all parts."""
    ranks = {item: rank for rank, item in enumerate(sorted(chain(*parts)))}
    return [np.array([ranks[item] for item in items], np.intp) for items in parts]


def _curve(parts: list[list[tuple[float, float]]]) -> list[tuple[float, ...]]:
    return [fit_curve(*np.array(sorted(chain(*parts))).T)] * len(parts)
