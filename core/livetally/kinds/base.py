"""What a kind of annotation must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from livetally.arrays import Ints
from livetally.settings import Settings

Column = TypeVar("Column")
Estimates = TypeVar("Estimates")


class Outcome(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What is known of one item, in the user's terms."""

    estimate: Any
    confidence: float
    n: int
    tie: bool
    probabilities: dict[str, float] | None = None

    def fields(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        probabilities = fields.pop("probabilities")
        return fields if probabilities is None else fields | {"probabilities": dict(probabilities)}


class Kind(ABC, Generic[Column, Estimates]):
    """Says what a value is. The engine never looks inside one.

    A value has three forms: raw, as a user wrote it; packed, as plain data that msgpack can store;
    and part of a `Column`, the arrays on which methods compute their `Estimates`.
    """

    name: ClassVar[str]
    default_method: ClassVar[str]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def parse(self, raw: object) -> Any:
        """Check and pack a value, or raise InputError. A packed value parses to itself."""

    @abstractmethod
    def column(self, values: Sequence[Any]) -> Column:
        """Lay packed values out for the methods."""

    @abstractmethod
    def outcomes(self, estimates: Estimates, counts: Ints) -> list[Outcome]:
        """Put a method's estimates in the user's terms, given each item's number of answers."""

    @abstractmethod
    def similarity(self, first: Any, second: Any) -> float:
        """How alike two estimates are, from 0 to 1."""

    def learn(self, values: Iterable[Any]) -> Settings:
        """The settings, with what they left open taken from these packed values."""
        return self.settings

    def covers(self, value: Any) -> bool:
        """Whether `column` can take this packed value without learning from it first."""
        return True

    def check_complete(self) -> None:
        """Raise SettingsError if the settings leave something to be learned from the data."""

    def check_follows(self, earlier: Settings) -> None:
        """Raise SettingsError if values stored under the earlier settings would not fit these."""
