"""The base class of the kinds whose values are made of class labels."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct, defstruct
from msgspec.structs import replace
from propcache.api import cached_property

from livetally.arrays import Floats, Ints
from livetally.errors import SettingsError
from livetally.kinds.base import Outcome
from livetally.kinds.labelled import Labelled
from livetally.kinds.spelling import commonest_spellings, label_key
from livetally.methods.block import Column
from livetally.settings import Settings

MAX_LISTED = 100  # probabilities in a state; more would bloat every record and event


class LabelKind(Labelled[Column]):
    """The base of the kinds with a fixed list of classes, declared or learned from the data.

    If only one class is known, aggregation methods assume an unseen second class, and give it some
    probability. So a single answer never makes an item's estimate certain.
    """

    default_method = "dawid-skene"
    fewest_classes: ClassVar[int] = 2

    def checked(self, settings: Settings) -> Settings:
        settings = super().checked(settings)
        positive = settings.positive
        # Numbered in the order that breaks ties, so the order of declaration changes nothing.
        self.ranked = sorted(
            self.classes, key=lambda text: (text == positive, label_key(text), text), reverse=True
        )
        self._numbers = {text: number for number, text in enumerate(self.ranked)}
        # With one class known, an unseen second one keeps a lone answer from being certain.
        self.class_count = max(len(self.classes), self.fewest_classes)
        return settings

    @property
    def may_set_aside(self) -> bool:
        return False  # a project has its classes from the start, and never loses a class

    def labels_among(self, values: Iterable[Any]) -> Iterable[str]:
        """Return the labels in these values: an iterable with repeats, or a Counter of them."""
        return chain.from_iterable(map(self.labels_in, values))

    def numbers(self, labels: Iterable[str]) -> dict[str, int]:
        """Map each of these spellings to its class number."""
        return {text: self._numbers[self.parse_label(text)] for text in set(labels)}

    def listed(self, probabilities: Floats, as_structs: bool = False) -> list[Any]:
        """Turn rows of probabilities by class number into the dicts by label that users see.

        If there are over `MAX_LISTED` classes, each dict has only that many of the likeliest.
        `as_structs` allows msgspec structs in place of dicts: they encode to the same bytes, and
        take a quarter of the time to make.
        """
        if len(self.classes) <= MAX_LISTED:
            ordered = probabilities.take(self._declared_order, 1)
            if as_structs and self.classes and self._struct:
                return list(map(self._struct, *ordered.T.tolist()))
            return list(map(dict, map(zip, repeat(self.classes), ordered.tolist())))
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :MAX_LISTED]
        return self.listed_by_rank(likeliest, np.take_along_axis(probabilities, likeliest, axis=1))

    def listed_by_rank(self, classes: Ints, probabilities: Floats) -> list[Any]:
        """Build a dict of label to probability from each row of class numbers and probabilities."""
        return list(map(dict, map(zip, self._labels[classes].tolist(), probabilities.tolist())))

    def certain(self, value: Any) -> Outcome:
        labels = sorted({*map(self.parse_label, self.labels_in(value))})
        estimate = labels if isinstance(value, list) else labels[0]
        return Outcome(estimate, 1.0, 0, False, self.listed(self.indicator(value))[0])

    def indicator(self, value: Any) -> Floats:
        """Return a row of probabilities: 1 for the value's labels, and 0 for the rest."""
        row = np.zeros((1, self.class_count))
        row[0, [*self.numbers(self.labels_in(value)).values()]] = 1
        return row

    def spellings(self, labels: Iterable[str]) -> list[str]:
        """Reduce labels to a list of classes, taking the commonest spelling of each."""
        return commonest_spellings(labels)

    def count_labels(self, values: Iterable[Any]) -> Counter[str]:
        return Counter(() if self._declared else self.labels_among(values))

    def learn(self, labels: Counter[str]) -> Settings:
        if self._declared:
            return self.settings
        classes = self.spellings(labels)
        ruled = map(self.parse_label, (self.settings.settle or {}).get("classes", ()))
        for named in filter(None, [self.settings.positive, *self._aliases.values(), *ruled]):
            if len(self.spellings([*classes, named])) > len(classes):
                classes.append(named)
        return replace(self.settings, classes=tuple(classes) or None)

    def covers(self, value: Any) -> bool:
        return not self.unknown_labels(self.labels_in(value))

    def check_complete(self) -> None:
        if len(self.classes) < self.fewest_classes:
            fewest = "two labels" if self.fewest_classes == 2 else "one label"
            raise SettingsError(f"the {self.name} kind needs classes: list {fewest} or more")

    @cached_property
    def _declared_order(self) -> Ints:
        return np.array([self._numbers[text] for text in self.classes], np.intp)

    @cached_property
    def _labels(self) -> Any:
        return np.array(self.ranked, object)

    @cached_property
    def _struct(self) -> type[Struct] | None:
        fields = {f"class{number}": text for number, text in enumerate(self.classes)}
        try:
            return defstruct("Probabilities", [*fields], rename=fields, gc=False)
        except ValueError:  # a label that JSON would escape cannot name a field
            return None
