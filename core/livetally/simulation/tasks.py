"""How the values of each kind come about. Boxes, masks and rankings follow Bernaschina (2014)."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np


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
        repertoire = None if self.rng.random() < 0.5 else [self.truth()]
        return lambda truth: self.rng.choice(repertoire) if repertoire else self.truth()


class BinaryTask(CategoricalTask):
    default_classes = ("no", "yes")


class MultilabelTask(CategoricalTask):
    """A label applies to 30% of items. The honest miss one thrice as often as they invent one."""

    default_classes = ("beach", "city", "forest", "night", "people", "snow")

    def truth(self) -> list[str]:
        return [label for label in self.classes if self.rng.random() < 0.3]

    def noisy(self, truth: list[str], error_rate: float = 0.0) -> list[str]:
        return [
            label
            for label in self.classes
            if self.rng.random() < (1 - 1.5 * error_rate if label in truth else error_rate / 2)
        ]


class NumberTask(Task):
    default_noise = 5.0

    def truth(self) -> float:
        return round(self.rng.uniform(0, 100), 2)

    def noisy(self, truth: float) -> float:
        return self.jitter([truth])[0]


class VectorTask(Task):
    default_noise = 5.0

    def truth(self) -> list[float]:
        return [round(self.rng.uniform(0, 100), 2) for _ in range(4)]

    def noisy(self, truth: list[float]) -> list[float]:
        return self.jitter(truth)


class BoxTask(Task):
    default_noise = 20.0
    sides: ClassVar[tuple[int, int]] = (100, 500)
    canvas = 1000

    def truth(self) -> Any:
        width, height = (self.rng.uniform(*self.sides) for _ in range(2))
        left, top = (self.rng.uniform(0, self.canvas - side) for side in (width, height))
        return [round(edge, 2) for edge in (left, top, left + width, top + height)]

    def noisy(self, truth: Any) -> Any:
        return self.jitter(truth)


class BoxesTask(BoxTask):
    """Up to four objects. The honest miss 15% of them, and invent one on 10% of images."""

    default_noise = 10.0
    sides = (100, 300)

    def truth(self) -> list[list[float]]:
        return [BoxTask.truth(self) for _ in range(self.rng.randint(0, 4))]

    def noisy(self, truth: list[list[float]]) -> list[list[float]]:
        invented = [BoxTask.truth(self)] if self.rng.random() < 0.1 else []
        return [self.jitter(box) for box in truth if self.rng.random() >= 0.15] + invented


class MaskTask(Task):
    """Rectangles, ellipses and stars. The honest trace the contour with noise, then smooth it."""

    default_noise = 4.0
    canvas, points, smoothing = 64, 48, 5

    def truth(self) -> dict[str, Any]:
        angles = np.linspace(0, 2 * math.pi, self.points, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        shapes = (
            circle / np.abs(circle).max(axis=1, keepdims=True),
            circle,
            circle * (0.75 + 0.25 * np.cos(5 * angles))[:, None],
        )
        radius = self.rng.uniform(8, 18)
        centre = [self.rng.uniform(radius, self.canvas - radius) for _ in range(2)]
        return self._mask(self.rng.choice(shapes) * radius + centre)

    def noisy(self, truth: dict[str, Any]) -> dict[str, Any]:
        track = np.reshape(self.jitter(truth["polygons"][0]), (-1, 2))
        shifts = range(-(self.smoothing // 2), self.smoothing // 2 + 1)
        return self._mask(np.mean([np.roll(track, shift, axis=0) for shift in shifts], axis=0))

    def _mask(self, contour: Any) -> dict[str, Any]:
        return {"size": [self.canvas] * 2, "polygons": [contour.round(2).ravel().tolist()]}


class RankingTask(Task):
    """Ten options. The honest swap from none to `noise` pairs of neighbours."""

    default_noise = 1.0

    def truth(self) -> list[str]:
        return self.rng.sample("abcdefghij", 10)

    def noisy(self, truth: list[str]) -> list[str]:
        ranking = truth.copy()
        for _ in range(self.rng.randint(0, round(self.noise))):
            at = self.rng.randrange(len(ranking) - 1)
            ranking[at], ranking[at + 1] = ranking[at + 1], ranking[at]
        return ranking


TASKS: dict[str, type[Task]] = {
    "binary": BinaryTask,
    "categorical": CategoricalTask,
    "multilabel": MultilabelTask,
    "number": NumberTask,
    "vector": VectorTask,
    "box": BoxTask,
    "boxes": BoxesTask,
    "mask": MaskTask,
    "ranking": RankingTask,
}
