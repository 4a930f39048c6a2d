"""The `multilabel` kind: each answer is any number of the project's classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Floats, Ints, owners, ratio
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.classes import LabelKind
from livetally.kinds.labelled import MAX_CLASSES, check_characters
from livetally.kinds.mask.runs import Runs
from livetally.kinds.sets import split_by
from livetally.kinds.values import parse_list
from livetally.methods.base import Conclusions


@dataclass(frozen=True)
class LabelSets:
    """The labels that each answer chose, as a sparse matrix."""

    label: Ints  # per chosen label, rising within an answer
    per_answer: Ints
    counts: Ints  # answers per item
    class_count: int

    @cached_property
    def answer(self) -> Ints:
        return owners(self.per_answer)

    @cached_property
    def runs(self) -> Runs:
        """The answers as masks with a pixel for each class, to reuse the voting code for masks."""
        toggles = np.column_stack([self.label, self.label + 1]).ravel()
        pixels = np.full(len(self.counts), self.class_count)
        return Runs(toggles, 2 * self.per_answer, self.counts, pixels)


class Multilabel(LabelKind[LabelSets]):
    """The kind whose answer is any number of the classes, or [] if none applies."""

    name = "multilabel"
    sort_order = 30
    fewest_classes = 1
    takes_features = True

    def parse(self, raw: object) -> list[str]:
        listed = parse_list(raw, 'a list of labels, such as ["cat", "dog"], or []', MAX_CLASSES)
        labels = sorted(set(map(self.parse_label, listed)))
        check_characters(labels)
        return labels

    def labels_in(self, value: list[str]) -> Iterable[str]:
        return value

    def column(self, values: Sequence[list[str]], counts: Ints) -> LabelSets:
        numbers = self.numbers(chain.from_iterable(values))
        chosen = [sorted({numbers[text] for text in labels}) for labels in values]
        label = np.fromiter(chain.from_iterable(chosen), np.intp)
        return LabelSets(label, np.array([*map(len, chosen)], np.intp), counts, self.class_count)

    def conclusions(
        self,
        probabilities: Floats,
        threshold: float | Floats = 0.5,
        even: float | Floats = 0.5,
    ) -> Conclusions:
        """Turn each item's label probabilities into its estimate, confidence and tie flag.

        The estimate is the labels at or above `threshold`. The item is a tie if any label's
        probability equals `even`. The confidence is the expected Jaccard index with the truth.
        """
        chosen = probabilities >= threshold - TIE_MARGIN
        common = (probabilities * chosen).sum(axis=1)
        united = np.where(chosen, 1, probabilities).sum(axis=1) * chosen.any(axis=1)
        confidences = ratio(common, united, (1 - probabilities).prod(axis=1))
        ties: Any = (np.abs(probabilities - even) <= TIE_MARGIN).any(axis=1)
        rows, numbers = chosen[:, : len(self.classes)].nonzero()
        estimates = [*map(sorted, split_by(rows, self._labels[numbers].tolist(), len(chosen)))]
        return Conclusions(
            estimates,
            confidences,
            ties,
            list_probabilities=lambda rows, as_structs, _: self.listed(
                probabilities[rows], as_structs
            ),
            table_of_probabilities=lambda _: probabilities,
            with_probabilities=lambda others: self.conclusions(others, threshold, even),
        )

    def similarity(self, first: list[str], second: list[str]) -> float:
        return len({*first} & {*second}) / len({*first, *second}) if first or second else 1.0


KIND = Multilabel
