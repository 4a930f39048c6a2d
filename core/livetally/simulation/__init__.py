"""Synthetic crowds with a known truth."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from livetally.engine.model import Model
from livetally.errors import SettingsError, quoted
from livetally.kinds import KINDS, kind_module
from livetally.kinds.simulation import Task
from livetally.settings import Settings

MAX_NOISE = 10_000

TASKS: dict[str, type[Task]] = {
    name: kind_module(kind, "simulation").TASK for name, kind in KINDS.items()
}


@dataclass(frozen=True)
class Crowd:
    annotations: list[dict[str, Any]]  # item by item
    truth: dict[str, Any]
    cheaters: frozenset[str]


def simulate(
    kind: str,
    *,
    items: int = 1000,
    annotators: int = 100,
    answers: int = 5,
    cheaters: float = 0.3,
    noise: float | None = None,
    assignment: Literal["random", "regular"] = "random",
    classes: Sequence[str] | None = None,
    seed: int = 0,
) -> Crowd:
    """Simulate a crowd with a known truth, in which `answers` annotators answer each item.

    `cheaters` is the share of annotators who ignore the truth. With `assignment="regular"`, all
    annotators get equally many items. Each kind's `simulation.py` says what `noise` means for it.
    """
    if answers > annotators:
        raise SettingsError(f"{answers} answers an item need at least {answers} annotators")
    if not 0 <= cheaters <= 1:
        raise SettingsError(f"the share of cheaters must be from 0 to 1, not {cheaters}")
    if not 0 <= (noise or 0) <= MAX_NOISE:
        raise SettingsError(f"the noise must be from 0 to {MAX_NOISE:,}, not {noise}")
    rng = random.Random(seed)
    task = _task(kind, classes, noise, rng)
    names = [f"player-{number}" for number in range(1, annotators + 1)]
    cheating = frozenset(rng.sample(names, round(cheaters * annotators)))
    answer_of = {name: task.cheater() if name in cheating else task.honest() for name in names}
    truth = {f"item-{number}": task.truth() for number in range(1, items + 1)}
    panels = (_regular_panels if assignment == "regular" else _random_panels)(names, answers, rng)
    ids, annotations = [*truth], []
    for item in ids:
        for name in next(panels):
            asked, value = task.ask(item, ids, truth)
            annotations.append({**asked, "annotator": name, "value": answer_of[name](value)})
    return Crowd(annotations, truth, cheating)


def _task(
    kind: str, classes: Sequence[str] | None, noise: float | None, rng: random.Random
) -> Task:
    if kind not in TASKS:
        raise SettingsError(f"there is no crowd for {quoted(kind)}; choose from {', '.join(TASKS)}")
    task = TASKS[kind]
    model = Model(Settings(kind, classes=tuple(classes or task.default_classes) or None))
    model.kind.check_complete()
    return task(rng, task.default_noise if noise is None else noise, model.settings.classes or ())


def _random_panels(names: list[str], size: int, rng: random.Random) -> Iterator[list[str]]:
    while True:
        yield rng.sample(names, size)


def _regular_panels(names: list[str], size: int, rng: random.Random) -> Iterator[list[str]]:
    """Yield each item's annotators, dealt from a reshuffled deck so that all get equal work."""
    deck: list[str] = []
    while True:
        if len(deck) < size:
            left = set(deck)
            fresh = rng.sample(names, len(names))
            # The next panel takes what is left of the old deck, so those names go to the back.
            deck = sorted(fresh, key=left.__contains__, reverse=True) + deck
        yield [deck.pop() for _ in range(size)]
