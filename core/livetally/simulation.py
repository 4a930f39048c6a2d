"""Synthetic crowds with a known truth."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from livetally.errors import SettingsError
from livetally.kinds import find_kind
from livetally.model import Model
from livetally.settings import Settings


@dataclass(frozen=True)
class Crowd:
    annotations: list[dict[str, Any]]  # item by item
    truth: dict[str, Any]
    cheaters: frozenset[str]


class Task(Protocol):
    """How the values of one kind come about."""

    def truth(self) -> Any: ...

    def honest(self) -> Callable[[Any], Any]:
        """A new annotator who tries: a function from the truth to their answer."""

    def cheater(self) -> Callable[[Any], Any]: ...


class LabelTask:
    """The honest are right 75% to 95% of the time. Cheaters guess, or always press one button."""

    def __init__(self, classes: Sequence[str], rng: random.Random) -> None:
        self._classes, self._rng = classes, rng

    def truth(self) -> str:
        return self._rng.choice(self._classes)

    def honest(self) -> Callable[[str], str]:
        skill = self._rng.uniform(0.75, 0.95)

        def answer(truth: str) -> str:
            if self._rng.random() < skill:
                return truth
            return self._rng.choice([label for label in self._classes if label != truth])

        return answer

    def cheater(self) -> Callable[[str], str]:
        repertoire = self._classes if self._rng.random() < 0.5 else [self.truth()]
        return lambda truth: self._rng.choice(repertoire)


_DEFAULT_CLASSES = {"binary": ("no", "yes"), "categorical": ("bird", "cat", "dog", "fox")}


def simulate(
    kind: str,
    *,
    items: int = 1000,
    annotators: int = 100,
    answers: int = 5,
    cheaters: float = 0.3,
    classes: Sequence[str] | None = None,
    seed: int = 0,
) -> Crowd:
    """Have `answers` annotators, drawn at random, answer each item."""
    if answers > annotators:
        raise SettingsError(f"{answers} answers an item need at least {answers} annotators")
    if not 0 <= cheaters <= 1:
        raise SettingsError(f"the share of cheaters must be from 0 to 1, not {cheaters}")
    rng = random.Random(seed)
    task = _task(kind, classes, rng)
    names = [f"player-{number}" for number in range(1, annotators + 1)]
    cheating = frozenset(rng.sample(names, round(cheaters * annotators)))
    answer_of = {name: task.cheater() if name in cheating else task.honest() for name in names}
    truth = {f"item-{number}": task.truth() for number in range(1, items + 1)}
    annotations = [
        {"item": item, "annotator": name, "value": answer_of[name](value)}
        for item, value in truth.items()
        for name in rng.sample(names, answers)
    ]
    return Crowd(annotations, truth, cheating)


def _task(kind: str, classes: Sequence[str] | None, rng: random.Random) -> Task:
    labels = tuple(classes or _DEFAULT_CLASSES[find_kind(kind).name])
    model = Model(Settings(kind, classes=labels))
    model.kind.check_complete()
    return LabelTask(model.settings.classes or (), rng)
