"""What the engine reads, and what it returns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from livetally.decisions.calibration import Calibration
from livetally.engine.live.shares import Share
from livetally.engine.model import Model
from livetally.engine.store.items import Item, ItemHeaders
from livetally.methods.block import Statistics


class Parameters(Protocol):
    """What all of a project's items have in common."""

    model: Model
    generation: int  # rises when the method or the classes change; statistics then start from zero

    def statistics(self, annotators: Sequence[str]) -> Statistics: ...


class ProjectState(Parameters, Protocol):
    """A project as its writer holds it."""

    epoch: int
    banned: Collection[str]
    calibration: Calibration
    partitions: Collection[int]  # those that this writer owns

    def by_home(self, ids: Iterable[str]) -> dict[int, list[str]]:
        """Group items by the partition that each belongs to."""

    def items(self, partition: int, ids: Sequence[str]) -> Sequence[Item]:
        """Return every item asked for, and BLANK where none is stored."""

    def withdrawn(self, partition: int, ids: Collection[str]) -> Collection[str]:
        """Return those of these annotation ids that have been retracted."""

    def items_using(self, partition: int, ids: Collection[str]) -> Iterable[str]:
        """Return the items on which any of these annotation ids has been used."""


class References(NamedTuple):
    """What a partition has yet to record of annotation ids."""

    uses: Collection[tuple[str, str]] = ()  # an id and an item
    withdrawn: Collection[str] = ()


@dataclass(slots=True)
class PartitionChange:
    """What to commit to one partition, all or nothing."""

    ids: list[str]
    records: list[bytes]  # each an encoded `Item`
    headers: ItemHeaders
    announced: list[str]  # the items whose states subscribers should get
    states: bytes  # theirs, as JSON Lines
    previous: Sequence[Item]  # as they were
    priorities: Mapping[str, float]  # of the items whose priority has changed
    references: References = field(default_factory=References)


class Update(NamedTuple):
    changes: dict[int, PartitionChange]  # by partition
    share: Share
    approximate: bool  # whether it leaves the estimates in need of a resync
