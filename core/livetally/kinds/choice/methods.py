"""The methods for multiple-choice items. They store nothing per label, so labels are unlimited."""

from typing import Any, ClassVar

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of
from livetally.decisions.calibration import independent_answers
from livetally.kinds.categorical.probabilities import moved_to
from livetally.kinds.choice import Choice
from livetally.kinds.choice.options import ItemOptions
from livetally.kinds.sets import LabelledSets, leaders
from livetally.methods.base import Conclusions, Options, Step
from livetally.methods.block import Block
from livetally.methods.coherence import LeaveOneOut

_ACCURACY = 0.7  # of a usual answer, until gold calibrates the confidence


class ChoiceCoherence(LeaveOneOut[LabelledSets]):
    """A vote among an item's K options, weighted by how well each annotator agrees with others.

    An answer of usual weight multiplies its option's odds by 0.7 · (K − 1) / 0.3, as if the
    annotator were right 70% of the time. So a vote is stronger evidence on an item with more
    options. The confidence is the winning option's probability.
    """

    kind: Choice
    options_type: ClassVar[type[Options]] = Options

    def coherences(self, values: LabelledSets, weights: Floats, unit: float) -> Floats:
        return values.agreements(weights)

    def conclude(
        self, block: Block[LabelledSets], step: Step[float], correlation: float
    ) -> Conclusions:
        assert step.weights is not None
        values, options = block.values, ItemOptions(self.kind, block)
        given, unchosen = _probabilities(values, step.weights, options, correlation)
        winners, ties = leaders(values.element_item, given)
        estimates, listed = [values.names[at] for at in winners.tolist()], values.listed(given)
        for row, option_of in options.by_key.items():
            shares = {option_of[self.kind.key_of(it)]: p for it, p in listed[row].items()}
            listed[row] = dict.fromkeys(option_of.values(), float(unchosen[row])) | shares
            estimates[row] = option_of[self.kind.key_of(estimates[row])]

        def list_rows(rows: Ints, as_structs: bool, calibrated: Floats | None) -> list[Any]:
            if calibrated is None:
                return [listed[row] for row in rows.tolist()]
            pairs = zip(rows.tolist(), calibrated, strict=True)
            return [_moved(listed[at], estimates[at], it, options.counts[at]) for at, it in pairs]

        return Conclusions(estimates, given[winners], ties, 0, list_rows, None, 1 / options.counts)


def _moved(
    shares: dict[str, float], estimate: str, confidence: float, options: int
) -> dict[str, float]:
    row, winner = np.array([[*shares.values()]]), np.array([[*shares].index(estimate)])
    [moved] = moved_to(row, winner, np.array([confidence]), 1 / options).tolist()
    return dict(zip(shares, moved, strict=True))


def _probabilities(
    values: LabelledSets, weights: Floats, options: ItemOptions, correlation: float
) -> tuple[Floats, Floats]:
    """Return the probabilities that multiple-choice options are right, as two arrays.

    The first has one for each option that someone chose. The second has one for each item, which
    applies to each of its options that nobody chose.
    """
    item = values.element_item
    log_odds = np.log(_ACCURACY * np.maximum(options.counts - 1, 1) / (1 - _ACCURACY))
    answers = independent_answers(values.effective_answers(weights), correlation)
    logits = values.support(weights) * (answers * log_odds)[item]
    best = np.maximum.reduceat(logits, offsets_of(options.chosen)[:-1])
    odds, of_others = np.exp(logits - best[item]), np.exp(-best)
    sums = values.per_item(odds) + (options.counts - options.chosen) * of_others
    return odds / sums[item], of_others / sums


class ChoiceMajority(ChoiceCoherence):
    name = "majority"
    weighted = False


METHODS = (ChoiceCoherence, ChoiceMajority)
