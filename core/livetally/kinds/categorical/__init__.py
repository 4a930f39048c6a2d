"""The `categorical` kind: each answer is one label out of several. `binary` builds on it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Floats, Ints, row_maxima
from livetally.arrays.dictionary import DictionaryColumn
from livetally.kinds.base import Outcome
from livetally.kinds.categorical.probabilities import (
    Probabilities,
    are_probabilities,
    moved_to,
    parse_probabilities,
    vote_shares,
)
from livetally.kinds.classes import LabelKind
from livetally.methods.base import Conclusions
from livetally.records.decoding import decode_json

TIE_MARGIN = 1e-9


def top_classes(scores: Floats) -> tuple[Ints, Ints]:
    """Return each row's top class, and how many classes tie for it. A tie goes to the first."""
    leading = scores >= row_maxima(scores)[:, None] - TIE_MARGIN
    winners = leading.argmax(axis=1)
    if np.count_nonzero(leading) == len(winners):  # counting each row is slow
        return winners, np.ones(len(winners), np.intp)
    return winners, leading.sum(axis=1)


class Categorical(LabelKind[Ints]):
    """The kind whose answer is one label out of several, or probabilities for some labels.

    Its methods see each answer's likeliest class as a number, and return class probabilities.
    """

    name = "categorical"
    sort_order = 20
    default_method = "auto"
    takes_confidence = takes_features = True

    def parse(self, raw: object) -> str | Probabilities:
        if isinstance(raw, str):
            if raw in self._exact:
                return raw
            may_be_json = raw.lstrip().startswith("{") and not self.is_verbatim
            if may_be_json and are_probabilities(found := decode_json(raw)):
                raw = found
        if isinstance(raw, Mapping):
            return parse_probabilities(raw, self.parse_label)
        return self.parse_label(raw)

    def with_confidence(self, value: str | Probabilities, confidence: float) -> Any:
        is_hedged = self.settings.use_confidence and isinstance(value, str) and confidence < 1
        return {value: confidence} if is_hedged else value

    def class_of(self, label: str) -> str:
        return self.parse_label(label)

    def labels_in(self, value: str | Probabilities) -> Iterable[str]:
        return (value,) if isinstance(value, str) else value

    def labels_among(self, values: Iterable[str | Probabilities]) -> Iterable[str]:
        if not isinstance(values, DictionaryColumn):
            return super().labels_among(values)
        column, counts = values.compact(), Counter[str]()
        for value, count in zip(column.distinct, np.bincount(column.codes).tolist(), strict=True):
            counts.update(dict.fromkeys(self.labels_in(value), count))
        return counts

    def column(self, values: Sequence[str | Probabilities], counts: Ints) -> Ints:
        if not isinstance(values, DictionaryColumn):
            return np.fromiter(map(self._likeliest, values), np.intp, len(values))
        try:
            numbers = [*map(self._exact_numbers.__getitem__, values.distinct)]
        except (KeyError, TypeError):  # the dictionary may hold unused values that are of no class
            uses = zip(values.distinct, np.bincount(values.codes).tolist(), strict=False)
            numbers = [count and self._likeliest(it) for it, count in uses]
        return np.array(numbers, np.intp)[values.codes]

    def votes(self, value: str | Probabilities) -> dict[int, float]:
        """Return an answer as shares of a vote by class number, with its likeliest class first."""
        by_class: dict[int, float] = defaultdict(float)
        for label, share in ({value: 1.0} if isinstance(value, str) else value).items():
            by_class[self._numbers[self.parse_label(label)]] += share
        return vote_shares(by_class, self.class_count)

    def certain(self, value: str | Probabilities) -> Outcome:
        label = value if isinstance(value, str) else self.ranked[next(iter(self.votes(value)))]
        return super().certain(label)

    def conclusions(
        self,
        probabilities: Floats,
        confidences: Floats | None = None,
        chosen: tuple[Ints, Ints] | None = None,
        logits: Floats | None = None,
    ) -> Conclusions:
        """Turn each item's class probabilities into its estimate, confidence and tie flag.

        The estimate is the likeliest class, unless `chosen` gives the winners and how many classes
        tie for each. `confidences` has a number for each item and class, and the winner's is
        reported. It defaults to the probabilities. A class whose `logits` are −∞ gains no
        probability when the confidences are later calibrated.
        """
        winners, leading = chosen or top_classes(probabilities[:, : len(self.classes)])
        by_class = probabilities if confidences is None else confidences
        is_possible = np.ones(self.class_count) if logits is None else logits[0] > -np.inf
        chance = 1 / np.count_nonzero(is_possible)

        def listed(rows: Ints, as_structs: bool, calibrated: Floats | None) -> list[Any]:
            own = moved_to(
                probabilities.take(rows, 0), winners[rows], calibrated, chance * is_possible
            )
            return self.listed(own, as_structs)

        return Conclusions(
            DictionaryColumn(self.ranked, winners),
            by_class[np.arange(len(winners)), winners],
            leading > 1,
            list_probabilities=listed,
            chance=chance,
            table_of_probabilities=lambda calibrated: moved_to(
                probabilities, winners, calibrated, chance * is_possible
            ),
        )

    def similarity(self, first: str, second: str) -> float:
        return float(first == second)

    @cached_property
    def _exact_numbers(self) -> dict[str | None, int]:
        """A map from each class's exact label to its number.

        None maps to 0, since a dictionary-encoded column may list None although no row uses it.
        """
        return {None: 0, **self._numbers}  # type: ignore[dict-item]

    def _likeliest(self, value: str | Probabilities) -> int:
        """Return the number of the class that an answer makes likeliest."""
        if isinstance(value, str):
            return self._numbers[self.parse_label(value)]
        return next(iter(self.votes(value)))


KIND = Categorical
