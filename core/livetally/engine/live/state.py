"""What the live engine reads of a project, and the update that it returns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from livetally.decisions.calibration import Calibration
from livetally.engine.live.shares import Share
from livetally.engine.live.shuffling import Credits
from livetally.engine.model import Model
from livetally.engine.store.items import Item, ItemHeaders, ItemState
from livetally.methods.block import Statistics


class Parameters(Protocol):
    """The model and the statistics by which all of a project's items are estimated."""

    model: Model
    generation: int  # rises when the method or the classes change; statistics then start from zero

    @property
    def calibration(self) -> Calibration: ...

    def statistics(self, annotators: Sequence[str]) -> Statistics: ...


class ProjectState(Parameters, Protocol):
    """The live engine's view of a project, which is stored in memory or in Redis.

    It covers only the partitions that this writer owns.
    """

    epoch: int
    banned: Collection[str]
    partitions: Collection[int]  # those that this writer owns

    @property
    def holds_decisions(self) -> bool:
        """Whether settling and reopening items is suspended, as while the log is being replayed.

        At such times the estimates may not yet include every answer.
        """

    @property
    def credits(self) -> Credits | None:
        """The object that scores answers for players' points, or None if there are no points."""

    def by_home(self, ids: Iterable[str]) -> dict[int, list[str]]:
        """Group items by the partition that each belongs to."""

    def items(self, partition: int, ids: Sequence[str]) -> Sequence[Item]:
        """Return the stored item for each id, or `BLANK` where none is stored."""

    def withdrawn(self, partition: int, ids: Collection[str]) -> Collection[str]:
        """Return those of these annotation ids that have been retracted."""

    def items_using(self, partition: int, ids: Collection[str]) -> Iterable[str]:
        """Return the items on which any of these annotation ids has been used."""


class References(NamedTuple):
    """New entries for a partition's index of annotation ids: their uses, and their retractions."""

    uses: Collection[tuple[str, str]] = ()  # an id and an item
    withdrawn: Collection[str] = ()


_NO_REFERENCES = References()


@dataclass(slots=True)
class PartitionChange:
    """The items to write to one partition: each one's id, record, header and previous version."""

    ids: list[str]
    records: list[bytes]  # each an encoded `Item`
    headers: ItemHeaders
    previous: Sequence[Item]
    priorities: Mapping[str, float]  # of the items whose priority has changed
    references: References = _NO_REFERENCES


@dataclass(slots=True)
class Update:
    """All the changes to commit together, from a micro-batch or part of a full recomputation."""

    changes: dict[int, PartitionChange]  # by partition
    announced: list[str]  # the items whose states subscribers should get
    states: Iterator[ItemState]  # of those items, made on demand and only fit to encode
    share: Share
    decisions: list[ItemState]  # each with its `change`, and likewise only fit to encode
    approximate: bool = False  # whether it leaves the estimates in need of a resync
