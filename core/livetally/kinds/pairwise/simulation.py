"""A simulated crowd for `pairwise`."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from livetally.errors import SettingsError
from livetally.kinds.simulation import Task
from livetally.records.comparisons import TIE

_LEFT_BIAS = 0.2
_TIE_WIDTH = 0.1


class PairwiseTask(Task):
    """Simulates comparisons of each item with a random other. True scores are normal.

    Honest annotators see the difference in scores through logistic noise, of scale 1 by default,
    and with a bias of 0.2 for the left. Cheaters toss a coin, or always pick the left.
    """

    default_noise = 1.0

    def truth(self) -> float:
        return round(self.rng.gauss(0, 1.5), 2)

    def ask(self, item: str, items: Sequence[str], truth: Mapping[str, Any]) -> tuple[Any, Any]:
        if len(items) < 2:
            raise SettingsError("comparisons need two items or more")
        other = next(it for it in self.rng.sample(items, 2) if it != item)
        left, right = self.rng.sample([item, other], 2)
        return {"left": left, "right": right}, (left, right, truth[left] - truth[right])

    def noisy(self, truth: tuple[str, str, float]) -> str:
        left, right, margin = truth
        draw = self.rng.uniform(1e-9, 1 - 1e-9)
        seen = margin + _LEFT_BIAS + self.noise * math.log(draw / (1 - draw))
        return TIE if abs(seen) < _TIE_WIDTH else left if seen > 0 else right

    def cheater(self) -> Callable[[Any], Any]:
        sides = self.rng.choice((1, 2))
        return lambda truth: self.rng.choice(truth[:sides])


TASK = PairwiseTask
