"""The columns that a batch needs, gathered from stored items."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import Coded, take
from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.items import Item


class Snapshot:
    """Items' answers, editions and live estimates, in order of id.

    It takes (partition, items) chunks in any order, and keeps no item.
    """

    def __init__(
        self, chunks: Iterable[tuple[int, Mapping[str, Item]]], banned: Collection[str] = ()
    ) -> None:
        index, labels = AnnotatorIndex(), _Labels()
        parts, partitions, editions, estimates = [], [], [], []
        for partition, items in chunks:
            part = Answers.of(items, index, banned)
            parts.append(part._replace(values=labels.encode(part.values)))
            partitions += [partition] * len(items)
            editions += [item.edition for item in items.values()]
            estimates += [item.outcome.estimate for item in items.values()]
        answers = Answers.joined(parts)
        places = dict(zip(answers.items, range(len(editions)), strict=True))  # a scan may repeat
        order = np.fromiter(map(places.__getitem__, sorted(places)), np.intp, len(places))
        self.answers, self.annotators = answers.on(order), index.names
        self.partitions: Ints = np.array(partitions, np.intp)[order]
        self.editions: Ints = np.array(editions, np.intp)[order]
        self.estimates = take(estimates, order)

    @classmethod
    def of(cls, items: Mapping[str, Item], banned: Collection[str] = ()) -> Self:
        return cls([(0, items)], banned)


class _Labels(dict[str, int]):
    """Dictionary-encodes values that are text, so that each label is held once."""

    def __init__(self) -> None:
        self._distinct: list[str] = []

    def __missing__(self, label: str) -> int:
        self[label] = code = len(self)
        self._distinct.append(label)
        return code

    def encode(self, values: Sequence[Any]) -> Sequence[Any]:
        if not {*map(type, values)} <= {str}:
            return values
        return Coded(self._distinct, np.fromiter(map(self.__getitem__, values), np.intp))
