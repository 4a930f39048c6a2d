"""A simulated crowd for `categorical`."""

from collections.abc import Callable
from typing import Any, ClassVar

from livetally.kinds.simulation import ErringTask


class CategoricalTask(ErringTask):
    """Simulates single labels, with the true class drawn uniformly.

    Each honest annotator errs at a rate of their own: 1/3 to 5/3 of the noise, which is 0.15 by
    default. Half of the cheaters guess at random, and half always give the same label.
    """

    default_classes: ClassVar[tuple[str, ...]] = ("bird", "cat", "dog", "fox")

    def truth(self) -> Any:
        return self.rng.choice(self.classes)

    def noisy(self, truth: Any, error_rate: float = 0.0) -> Any:
        if self.rng.random() < 1 - error_rate:
            return truth
        return self.rng.choice([label for label in self.classes if label != truth])

    def cheater(self) -> Callable[[Any], Any]:
        constant = None if self.rng.random() < 0.5 else [self.truth()]
        return lambda truth: self.rng.choice(constant) if constant else self.truth()


TASK = CategoricalTask
