"""The `categorical` and `binary` kinds."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from livetally.arrays import Floats, Ints, row_maxima
from livetally.arrays.dictionary import Coded
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Conclusions
from livetally.kinds.classes import LabelKind, setting_label
from livetally.kinds.spelling import commonest_spellings
from livetally.records.yes_no import truth_of

TIE_MARGIN = 1e-9


def leaders(scores: Floats) -> tuple[Ints, Ints]:
    """Each row's winning class, and how many classes share the lead. Ties go to the first."""
    leading = scores >= row_maxima(scores)[:, None] - TIE_MARGIN
    return leading.argmax(axis=1), leading.sum(axis=1)


class Categorical(LabelKind[Ints]):
    """One label out of several. Methods see class numbers and return class probabilities."""

    name = "categorical"

    def parse(self, raw: object) -> str:
        return self.parse_label(raw)

    def labels_among(self, values: Iterable[str]) -> Iterable[str]:
        return values.counted() if isinstance(values, Coded) else values

    def column(self, values: Sequence[str], counts: Ints) -> Ints:
        if isinstance(values, Coded):
            numbers = self.numbers(values.counted())
            return np.array([numbers.get(text, -1) for text in values.distinct], np.intp)[
                values.codes
            ]
        return np.fromiter(map(self.numbers(values).__getitem__, values), np.intp, len(values))

    def conclusions(self, probabilities: Floats, confidences: Floats | None = None) -> Conclusions:
        """The confidences are per class, and by default the probabilities themselves."""
        winners, leading = leaders(probabilities[:, : len(self.classes)])
        sureness = probabilities if confidences is None else confidences
        return Conclusions(
            Coded(self.ranked, winners),
            sureness[np.arange(len(winners)), winners],
            leading > 1,
            list_probabilities=lambda rows: self.listed(probabilities[rows]),
        )

    def similarity(self, first: str, second: str) -> float:
        return float(first == second)


class Binary(Categorical):
    """One label out of two, of which one may be the positive class. That one is number 0."""

    name = "binary"

    def spellings(self, labels: Iterable[str]) -> list[str]:
        """Where all of them spell yes or no, the commonest of each stands for the rest."""
        counts = Counter(labels)
        if {*map(truth_of, counts)} != {True, False}:
            return commonest_spellings(counts)
        chosen = {truth_of(text): text for text in sorted(counts, key=lambda it: (counts[it], it))}
        return commonest_spellings(chosen.values())

    def _class_of(self, text: str) -> str | None:
        if known := super()._class_of(text):
            return known
        by_truth = {truth_of(label): label for label in self.classes}
        return by_truth.get(truth_of(text)) if by_truth.keys() == {True, False} else None

    def _checked_classes(self, raw: Sequence[object] | None) -> tuple[str, ...]:
        classes = super()._checked_classes(raw)
        if len(classes) > 2:
            raise SettingsError(
                f"the binary kind takes two classes, not {quoted([*classes])}; "
                "name the two that count, or use the categorical kind"
            )
        return classes

    def _checked_positive(self, raw: object) -> str | None:
        if raw is None:
            return next(filter(truth_of, sorted(self.classes)), None)
        try:
            return self.parse(setting_label(raw, "positive"))
        except InputError as error:
            raise SettingsError(f"positive: {error}") from None
