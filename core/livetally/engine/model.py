"""Settings, checked and turned into the kind and the method that do the work."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Floats
from livetally.decisions.settling import SettleRule, Settling
from livetally.errors import SettingsError
from livetally.kinds import find_kind, find_method
from livetally.methods.block import Starting, Statistics
from livetally.settings import Settings
from livetally.settings.starting import by_annotator


class Model:
    """A project's kind, method and settle rule, made from its settings."""

    def __init__(self, settings: Settings) -> None:
        self.kind = find_kind(settings.kind)(settings)
        method_type = find_method(settings.method or self.kind.default_method, self.kind)
        self.method = method_type.suited_to(self.kind)(self.kind, settings.options)
        settle = settings.settle
        self.rule = None if settle is None else SettleRule.of(settle, self.kind.class_of)
        self.settling = None if self.rule is None else Settling(self.rule)
        qualities = by_annotator(settings.starting_quality or {})
        if qualities and not self.method.takes_starting_quality:
            raise SettingsError(f"{self.method.name} takes no starting quality")
        # With every default spelled out, equal choices compare equal.
        self.settings = msgspec.structs.replace(
            self.kind.settings,
            method=self.method.name,
            options=msgspec.to_builtins(self.method.options),
            settle=msgspec.to_builtins(self.rule),
            starting_quality=qualities or None,
        )

    def starting(self, annotators: Sequence[str]) -> Starting | None:
        """Return the qualities that the user gave these annotators beforehand, or None if none."""
        if not (given := self.settings.starting_quality):
            return None
        found = [
            (it["quality"], it["worth"]) if it else (0, 0) for it in map(given.get, annotators)
        ]
        return Starting(*np.array(found, float).reshape(-1, 2).T)

    def rate(self, annotators: Sequence[str], sums: Statistics) -> tuple[Floats, Floats]:
        """Return annotators' qualities, and how many answers each rests on, from stored sums."""
        statistics = self.method.with_start(sums, self.starting(annotators))
        return self.method.quality(statistics), self.method.checked(statistics)

    def learn(self, values: Iterable[Any]) -> "Model":
        """Return this model with any undeclared classes inferred from these values."""
        return self.with_labels(self.kind.count_labels(values))

    def with_labels(self, labels: Counter[str]) -> "Model":
        """Return this model with any undeclared classes inferred from these counts of labels."""
        settings = self.kind.learn(labels)
        return self if settings == self.kind.settings else Model(settings)

    def __reduce__(self) -> tuple[type["Model"], tuple[Settings]]:
        return Model, (self.settings,)  # a custom kind's class cannot be pickled
