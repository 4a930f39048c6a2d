"""The base class of each kind's simulated crowd."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar


class Task(ABC):
    """Draws true values of one kind, and annotators' answers to them."""

    default_noise: ClassVar[float]
    default_classes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, rng: random.Random, noise: float, classes: Sequence[str]) -> None:
        self.rng, self.noise, self.classes = rng, noise, classes

    @abstractmethod
    def truth(self) -> Any:
        """Draw an item's true value."""

    @abstractmethod
    def noisy(self, truth: Any) -> Any:
        """Draw an honest annotator's answer."""

    def ask(self, item: str, items: Sequence[str], truth: Mapping[str, Any]) -> tuple[Any, Any]:
        """Pose a simulated question on an item, and return (fields, true answer).

        The fields say what an answer's record is about, such as `{"item": item}`.
        """
        return {"item": item}, truth[item]

    def honest(self) -> Callable[[Any], Any]:
        """Create an honest annotator: a function from the truth to their answer."""
        return self.noisy

    def cheater(self) -> Callable[[Any], Any]:
        """Create an annotator whose answers ignore the truth."""
        return lambda truth: self.truth()

    def jitter(self, numbers: Sequence[float]) -> list[float]:
        """Add Gaussian noise to each number."""
        return [round(self.rng.gauss(number, self.noise), 2) for number in numbers]


class ErringTask(Task):
    """A simulation in which each honest annotator errs at their own rate.

    The rate is drawn from 1/3 to 5/3 of the `noise`.
    """

    default_noise = 0.15

    @abstractmethod
    def noisy(self, truth: Any, error_rate: float = 0.0) -> Any: ...

    def honest(self) -> Callable[[Any], Any]:
        error_rate = self.noise * self.rng.uniform(5 / 3, 1 / 3)
        return lambda truth: self.noisy(truth, error_rate)
