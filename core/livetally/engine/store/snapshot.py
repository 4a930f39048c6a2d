"""Gathers the answers that a batch needs from stored items."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self

import numpy as np

from livetally.arrays import Ints
from livetally.engine.answers import Answers
from livetally.engine.store.columns import ItemColumns, RowDictionaries
from livetally.engine.store.items import Item
from livetally.records import Decision


class Snapshot:
    """The answers of stored items, less those of banned annotators, in order of item id.

    It is built from chunks of items, which may come in any order, but no item may be in two. No
    chunk is kept, so a caller that needs more than the answers passes `visit`. That is called with
    each chunk's columns, and with the indices of its items that were stored under a different set
    of bans.
    """

    def __init__(
        self,
        chunks: Iterable[Mapping[str, Item]],
        banned: Collection[str] = (),
        visit: Callable[[ItemColumns, Ints], object] = lambda columns, other_bans: None,
    ) -> None:
        shared, parts = RowDictionaries.new(), []
        for items in chunks:
            dictionaries = shared._replace(ids=RowDictionaries.new().ids)
            columns = ItemColumns([*items], [*items.values()], dictionaries)
            visit(columns, columns.mute(banned))
            parts.append(columns.answers(timed=True))
        answers = Answers.joined(parts)
        ids = answers.items
        # For each place in `answers`, where that item came in the chunks.
        self.order: Ints = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.intp)
        self.answers, self.annotators = answers.on(self.order), shared.annotators.decoded()[1:]

    @classmethod
    def of(cls, items: Mapping[str, Item], banned: Collection[str] = ()) -> Self:
        return cls([items], banned)


class ItemFacts:
    """Collects stored items' settled decisions and metadata while a `Snapshot` reads the items.

    Pass an instance as the snapshot's `visit` callback.
    """

    def __init__(self) -> None:
        self.settled: dict[str, Decision] = {}
        self.metadata: dict[str, dict[str, Any]] = {}

    def __call__(self, columns: ItemColumns, other_bans: Ints) -> None:
        pairs = zip(columns.ids, columns.decisions, strict=True)
        self.settled |= {item: it for item, it in pairs if it and it.state == "settled"}
        self.metadata |= {columns.ids[at]: it for at, (_, it) in columns.registrations.items()}
