"""Leave-one-out agreement of each answer with the others on its item, whatever the method.

The others are weighted by their annotators' qualities. On a gold item, an answer is compared with
the gold instead. For a pairwise comparison, the agreement is the probability of its result, given
the two competitors' scores.
"""

from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints, ratio, sigmoid, sum_by
from livetally.kinds import find_method
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.categorical.methods.voting import log_odds, override_with_gold
from livetally.kinds.categorical.posteriors import Cells, Posteriors
from livetally.kinds.number import Numeric
from livetally.kinds.number.grid import Grid
from livetally.kinds.number.methods import NumericCoherence
from livetally.kinds.pairwise.methods import with_gold
from livetally.methods.base import MIN_WEIGHT, Step
from livetally.methods.block import Block
from livetally.methods.coherence import SHARPNESS, LeaveOneOut

_MIN_LOG_ODDS = 0.01  # so that an item's answers still count if none of them is trusted


class _NumericScorer(NumericCoherence):
    """Scores numeric answers' agreement with the kind's own similarity, the one shown to users."""

    def coherences(self, values: Grid, weights: Floats, unit: float) -> Floats:
        return self.kind.similarities(values, values.medians_of_others(weights), unit)


def agreements(kind: Kind[Any], block: Block[Any], qualities: Floats, step: Step[Any]) -> Floats:
    """Return each answer's agreement, from 0 to 1, with its item's gold or other answers.

    The figure is meaningless for an item that has a single answer and no gold.
    """
    if isinstance(kind, Categorical):
        weights = np.maximum(log_odds(kind.class_count, qualities), _MIN_LOG_ODDS)[block.annotator]
        cells = Cells.of(block.item, block.values, kind.class_count)
        agreeing = cells.sums(weights)[cells.of_answer] - weights
        others = sum_by(block.item, weights, block.item_count)[block.item] - weights
        return override_with_gold(block, ratio(agreeing, others, 0.0).clip(0, 1))
    if kind.compares:
        assert step.logits is not None
        return with_gold(block, sigmoid(step.logits))
    weights = np.maximum(qualities**SHARPNESS, MIN_WEIGHT)[block.annotator]
    return agreement_scorer(kind).checked_coherences(block, weights, unit_of(step))


def leave_one_out_posteriors(block: Block[Ints], odds: Floats, prior: Floats) -> Floats:
    """Return the probability that each answer's label is true, given only the other answers."""
    weights, cells = odds[block.annotator], Cells.of(block.item, block.values, len(prior))
    found = Posteriors(cells, cells.sums(weights), prior)
    # 1 - p loses precision when p is nearly 1, so for such a class its rivals are summed.
    leads = found.given > 0.9
    trailing = cells.per_item(found.given * ~leads) + found.others
    rivals = np.where(leads, trailing[cells.item], 1 - found.given)
    own = found.given[cells.of_answer] * np.exp(-weights)
    return override_with_gold(block, own / (own + rivals[cells.of_answer]))


def agreement_scorer(kind: Kind[Any]) -> LeaveOneOut[Any]:
    """Return an object that scores each answer's agreement with the other answers on its item.

    It does not support kinds whose answer is a single label.
    """
    if isinstance(kind, Numeric):
        return _NumericScorer(kind, {})
    method = find_method("coherence", kind)(kind, {})
    assert isinstance(method, LeaveOneOut)
    return method


def unit_of(step: Step[Any]) -> float:
    """Return the scale by which the method divided distances between answers, or 0 if none."""
    return step.belief if isinstance(step.belief, float) else 0.0
