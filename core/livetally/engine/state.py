"""What the engine reads, and what it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from livetally.engine.items import Item, Reference
from livetally.engine.model import Model
from livetally.engine.shares import Share
from livetally.methods.block import Statistics
from livetally.methods.calibration import Calibration


class Parameters(Protocol):
    """What all of a project's items have in common."""

    model: Model
    generation: int  # rises when the method or the classes change; statistics then start from zero

    def statistics(self, annotators: Sequence[str]) -> Statistics: ...


class State(Parameters, Protocol):
    """A project as its writer holds it. The engine edits the objects that it is given."""

    epoch: int
    banned: Collection[str]
    calibration: Calibration

    def items(self, partition: int, ids: Collection[str]) -> dict[str, Item]:
        """Return every item asked for, and a blank one where none is stored."""

    def references(self, partition: int, ids: Collection[str]) -> dict[str, Reference]:
        """Return every reference asked for, and a blank one where none is stored."""


@dataclass(slots=True)
class Change:
    """What to commit to one partition, all or nothing."""

    items: dict[str, Item]
    announced: list[str]  # the items whose states subscribers should get
    share: Share
    references: dict[str, Reference] = field(default_factory=dict)
    approximate: bool = False  # whether it leaves the estimates in need of a resync
