"""The methods for a custom kind, through its `aggregate` and its `similarity`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from livetally.arrays import Floats, offsets_of
from livetally.kinds.custom import Custom, Values
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus

MOST_ANSWERS_LEFT_OUT = 50  # leaving each out in turn costs the square of their number


class CustomCoherence(Coherence[Values]):
    kind: Custom

    def coherences(self, values: Values, weights: Floats, unit: float) -> Floats:
        kind, found = self.kind, []
        for answers, shares in _items(values, weights):
            if 1 < len(answers) <= MOST_ANSWERS_LEFT_OUT:
                others = [
                    kind.aggregate(answers[:at] + answers[at + 1 :], shares[:at] + shares[at + 1 :])
                    for at in range(len(answers))
                ]
            else:
                others = [kind.aggregate(answers, shares)] * len(answers)
            found += [*map(kind.similarity, answers, others)]
        return np.array(found)

    def consensus(self, values: Values, weights: Floats, unit: float) -> Consensus:
        estimates, similarities = [], []
        for answers, shares in _items(values, weights):
            estimates.append(self.kind.aggregate(answers, shares))
            similarities += [self.kind.similarity(answer, estimates[-1]) for answer in answers]
        return Consensus(estimates, np.array(similarities))


class Unweighted(CustomCoherence):
    name = "unweighted"
    weighted = False
    options_type = Options


def _items(values: Values, weights: Floats) -> Iterator[tuple[list[Any], list[float]]]:
    for start, end in pairwise(offsets_of(values.counts).tolist()):
        yield [*values.packed[start:end]], weights[start:end].tolist()


METHODS = (CustomCoherence, Unweighted)
