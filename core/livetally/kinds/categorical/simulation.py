"""A simulated crowd for `categorical`."""

from collections.abc import Callable
from typing import Any, ClassVar

from livetally.kinds.simulation import Task


class CategoricalTask(Task):
    """Error rates are 1/3 to 5/3 of the noise. Cheaters guess, or always give one answer."""

    default_noise = 0.15
    default_classes: ClassVar[tuple[str, ...]] = ("bird", "cat", "dog", "fox")

    def truth(self) -> Any:
        return self.rng.choice(self.classes)

    def noisy(self, truth: Any, error_rate: float = 0.0) -> Any:
        if self.rng.random() < 1 - error_rate:
            return truth
        return self.rng.choice([label for label in self.classes if label != truth])

    def honest(self) -> Callable[[Any], Any]:
        error_rate = self.noise * self.rng.uniform(5 / 3, 1 / 3)
        return lambda truth: self.noisy(truth, error_rate)

    def cheater(self) -> Callable[[Any], Any]:
        constant = None if self.rng.random() < 0.5 else [self.truth()]
        return lambda truth: self.rng.choice(constant) if constant else self.truth()


TASK = CategoricalTask
