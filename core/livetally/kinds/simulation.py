"""The base class of each kind's simulated crowd."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar


class Task(ABC):
    default_noise: ClassVar[float]
    default_classes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, rng: random.Random, noise: float, classes: Sequence[str]) -> None:
        self.rng, self.noise, self.classes = rng, noise, classes

    @abstractmethod
    def truth(self) -> Any: ...

    @abstractmethod
    def noisy(self, truth: Any) -> Any:
        """An answer from someone who tries."""

    def honest(self) -> Callable[[Any], Any]:
        """A new annotator: a function from the truth to their answer."""
        return self.noisy

    def cheater(self) -> Callable[[Any], Any]:
        return lambda truth: self.truth()

    def jitter(self, numbers: Sequence[float]) -> list[float]:
        return [round(self.rng.gauss(number, self.noise), 2) for number in numbers]
