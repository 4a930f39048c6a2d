"""A simulated quiz."""

from collections.abc import Callable
from typing import Any

from livetally.kinds.simulation import ErringTask

_OPTIONS = 4


class ChoiceTask(ErringTask):
    """Simulates a quiz in which each question's options are four consecutive numbers.

    Each honest annotator errs at a rate of their own: 1/3 to 5/3 of the noise, which is 0.25 by
    default. Cheaters pick an option at random.
    """

    default_noise = 0.25

    def truth(self) -> str:
        return str(self.rng.randrange(100_000))

    def noisy(self, truth: str, error_rate: float = 0.0) -> str:
        first = int(truth) // _OPTIONS * _OPTIONS
        wrong = [it for it in map(str, range(first, first + _OPTIONS)) if it != truth]
        return self.rng.choice(wrong) if self.rng.random() < error_rate else truth

    def cheater(self) -> Callable[[Any], Any]:
        return lambda truth: self.noisy(truth, 1 - 1 / _OPTIONS)


TASK = ChoiceTask
