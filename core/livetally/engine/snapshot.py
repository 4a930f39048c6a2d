"""The columns that a batch needs, gathered from stored items."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answers import Answers
from livetally.engine.columns import Dictionaries, ItemColumns
from livetally.engine.items import Item


class _Estimate(msgspec.Struct, array_like=True, gc=False):
    """The start of an `Outcome`."""

    estimate: Any


_decode_estimate = msgspec.msgpack.Decoder(_Estimate).decode


class Snapshot:
    """Items' answers, editions and live estimates, in order of id.

    It takes (partition, items) chunks in any order, and keeps no item.
    """

    def __init__(
        self, chunks: Iterable[tuple[int, Mapping[str, Item]]], banned: Collection[str] = ()
    ) -> None:
        shared, parts = Dictionaries.new(), []
        partitions, editions, estimates = list[int](), list[int](), list[Any]()
        for partition, items in chunks:
            dictionaries = shared._replace(ids=Dictionaries.new().ids)
            columns = ItemColumns([*items], [*items.values()], dictionaries)
            columns.mute(banned)
            parts.append(columns.answers())
            partitions += [partition] * len(items)
            editions += columns.headers["edition"].tolist()
            estimates += [_decode_estimate(outcome).estimate for outcome in columns.outcomes]
        answers = Answers.joined(parts)
        places = dict(zip(answers.items, range(len(editions)), strict=True))  # a scan may repeat
        order = np.fromiter(map(places.__getitem__, sorted(places)), np.intp, len(places))
        self.answers, self.annotators = answers.on(order), shared.annotators.decoded()[1:]
        self.partitions: Ints = np.array(partitions, np.intp)[order]
        self.editions: Ints = np.array(editions, np.intp)[order]
        self.estimates: Sequence[Any] = take(estimates, order)

    @classmethod
    def of(cls, items: Mapping[str, Item], banned: Collection[str] = ()) -> Self:
        return cls([(0, items)], banned)
