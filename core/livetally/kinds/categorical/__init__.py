"""The `categorical` kind. `binary` builds on it."""

from collections.abc import Iterable, Sequence

import numpy as np

from livetally.arrays import Floats, Ints, row_maxima
from livetally.arrays.dictionary import DictionaryColumn
from livetally.kinds.base import Conclusions
from livetally.kinds.classes import LabelKind

TIE_MARGIN = 1e-9


def top_classes(scores: Floats) -> tuple[Ints, Ints]:
    """Return each row's winning class, and how many classes tie for it. The first one wins."""
    leading = scores >= row_maxima(scores)[:, None] - TIE_MARGIN
    return leading.argmax(axis=1), leading.sum(axis=1)


class Categorical(LabelKind[Ints]):
    """One label out of several. Methods see class numbers and return class probabilities."""

    name = "categorical"
    sort_order = 20

    def parse(self, raw: object) -> str:
        return self.parse_label(raw)

    def labels_among(self, values: Iterable[str]) -> Iterable[str]:
        return values.counted() if isinstance(values, DictionaryColumn) else values

    def column(self, values: Sequence[str], counts: Ints) -> Ints:
        if isinstance(values, DictionaryColumn):
            numbers = self.numbers(values.counted())
            return np.array([numbers.get(text, -1) for text in values.distinct], np.intp)[
                values.codes
            ]
        return np.fromiter(map(self.numbers(values).__getitem__, values), np.intp, len(values))

    def conclusions(self, probabilities: Floats, confidences: Floats | None = None) -> Conclusions:
        """Pick each item's likeliest class.

        `confidences` are per class, and default to the probabilities.
        """
        winners, leading = top_classes(probabilities[:, : len(self.classes)])
        by_class = probabilities if confidences is None else confidences
        return Conclusions(
            DictionaryColumn(self.ranked, winners),
            by_class[np.arange(len(winners)), winners],
            leading > 1,
            list_probabilities=lambda rows, as_structs: self.listed(
                probabilities[rows], as_structs
            ),
        )

    def similarity(self, first: str, second: str) -> float:
        return float(first == second)


KIND = Categorical
