"""The methods for `choice`. They keep nothing for each label, so there can be any number."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, offsets_of
from livetally.decisions.calibration import independent_answers
from livetally.kinds.choice import Choice
from livetally.kinds.choice.options import ItemOptions
from livetally.kinds.sets import LabelledSets, leaders
from livetally.methods.base import Conclusions, Options, Step
from livetally.methods.block import Block
from livetally.methods.coherence import LeaveOneOut, listing_of

_ACCURACY = 0.7  # of a usual answer, until gold calibrates the confidence


class ChoiceCoherence(LeaveOneOut[LabelledSets]):
    """A weighted vote among an item's K options.

    A usual answer multiplies its option's odds by 0.7 · (K − 1) / 0.3, so a vote tells more the
    more options there were.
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
        return Conclusions(estimates, given[winners], ties, list_probabilities=listing_of(listed))


def _probabilities(
    values: LabelledSets, weights: Floats, options: ItemOptions, correlation: float
) -> tuple[Floats, Floats]:
    """Return the probability of each option that was chosen, and of each item's other ones."""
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
