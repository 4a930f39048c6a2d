"""The columns that a batch needs, gathered from stored items."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answers import Answers
from livetally.engine.store.columns import ItemColumns, RowDictionaries
from livetally.engine.store.items import Item


class _Estimate(msgspec.Struct, array_like=True, gc=False):
    """The start of an `Outcome`."""

    estimate: Any


_decode_estimate = msgspec.msgpack.Decoder(_Estimate).decode


class Snapshot:
    """Items' answers, editions and live estimates, in order of id.

    It takes chunks of different items in any order, and keeps no item.
    """

    def __init__(self, chunks: Iterable[Mapping[str, Item]], banned: Collection[str] = ()) -> None:
        shared, parts = RowDictionaries.new(), []
        editions, counts, estimates = list[int](), list[int](), list[Any]()
        labels: dict[str, str] = {}
        self.muted: dict[str, list[str]] = {}  # the banned annotators of each item that has any
        for items in chunks:
            dictionaries = shared._replace(ids=RowDictionaries.new().ids)
            columns = ItemColumns([*items], [*items.values()], dictionaries)
            columns.mute(banned)
            self.muted |= columns.muted()
            parts.append(columns.answers(timed=True))
            editions += columns.headers["edition"].tolist()
            counts += columns.headers["n"].tolist()
            found = (_decode_estimate(outcome).estimate for outcome in columns.outcomes)
            estimates += [labels.setdefault(it, it) if type(it) is str else it for it in found]
        answers = Answers.joined(parts)
        order = np.array(sorted(range(len(editions)), key=answers.items.__getitem__), np.intp)
        self.answers, self.annotators = answers.on(order), shared.annotators.decoded()[1:]
        self.editions: Ints = np.array(editions, np.intp)[order]
        self.counts: Ints = np.array(counts, np.intp)[order]  # as the live outcomes have them
        self.estimates: Sequence[Any] = take(estimates, order)

    @classmethod
    def of(cls, items: Mapping[str, Item], banned: Collection[str] = ()) -> Self:
        return cls([items], banned)
