"""What a method must provide, and the arrays it works on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, sum_by
from livetally.errors import SettingsError, quoted
from livetally.kinds.base import Column, Estimates, Kind


@dataclass(frozen=True, slots=True)
class Block(Generic[Column]):
    """Items with at least one answer each. Item i's answers are offsets[i] to offsets[i + 1]."""

    offsets: Ints
    counts: Ints  # per item
    item: Ints  # per annotation
    annotator: Ints  # per annotation: a row of Statistics.annotators
    values: Column  # per annotation
    annotator_count: int

    @property
    def item_count(self) -> int:
        return len(self.counts)


class Contributions(NamedTuple):
    """What is stored with each item and each annotation, in fixed point. Zeros mean nothing."""

    items: Floats
    annotations: Floats


class Statistics(NamedTuple):
    """Sums of contributions: a row for each annotator, and one vector for the project."""

    annotators: Floats
    project: Floats


class Widths(NamedTuple):
    """How many numbers a method keeps in each place."""

    item: int
    annotation: int
    annotator: int
    project: int


@dataclass(frozen=True, slots=True)
class Step(Generic[Estimates]):
    estimates: Estimates
    contributions: Contributions
    weights: Floats | None = None  # per annotation, from methods that weigh them


@dataclass(frozen=True, slots=True)
class Solution(Generic[Estimates]):
    step: Step[Estimates]
    sweeps: int
    converged: bool


class NoOptions(msgspec.Struct, frozen=True):
    pass


class Method(ABC, Generic[Column, Estimates]):
    """A pure function over a block of items, written once for batch and stream.

    The stream calls `update` on the items that changed. The batch calls `fit`, which repeats
    `update` on every item until it converges; a method that needs restarts or gradient steps
    overrides `fit`.
    """

    name: ClassVar[str]
    suits: ClassVar[type[Kind[Any, Any]]]
    options_type: ClassVar[type[msgspec.Struct]] = NoOptions
    max_sweeps: ClassVar[int] = 100

    def __init__(self, kind: Any, options: Mapping[str, object]) -> None:
        self.kind = kind
        known = self.options_type.__struct_fields__
        for name in options:
            if name not in known:
                offer = f"its options are {', '.join(known)}" if known else "it takes none"
                raise SettingsError(f"{self.name} has no option {quoted(name)}; {offer}")
        try:
            self.options: Any = msgspec.convert(options, self.options_type, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise SettingsError(f"bad option for {self.name}: {error}") from None

    @property
    @abstractmethod
    def widths(self) -> Widths: ...

    @abstractmethod
    def update(
        self, block: Block[Column], statistics: Statistics, old: Contributions
    ) -> Step[Estimates]:
        """Estimate the items. The statistics still include the old contributions."""

    @abstractmethod
    def quality(self, annotators: Floats) -> Floats:
        """A score from 0 to 1 for each row of annotator statistics."""

    @abstractmethod
    def converged(self, previous: Step[Estimates], step: Step[Estimates]) -> bool: ...

    def total(self, block: Block[Column], contributions: Contributions) -> Statistics:
        """What the contributions add to the statistics. It must be linear and exact."""
        annotators = sum_by(block.annotator, contributions.annotations, block.annotator_count)
        return Statistics(annotators, annotators.sum(axis=0))

    def start(self, block: Block[Column]) -> Step[Estimates]:
        """The first sweep of a batch, with nothing known of anyone."""
        nothing = Contributions(
            np.zeros((block.item_count, self.widths.item)),
            np.zeros((len(block.item), self.widths.annotation)),
        )
        return self.update(block, self.total(block, nothing), nothing)

    def fit(self, block: Block[Column]) -> Solution[Estimates]:
        step = self.start(block)
        if not block.item_count:
            return Solution(step, 0, converged=True)
        for sweep in range(2, self.max_sweeps + 1):
            previous = step
            step = self.update(block, self.total(block, step.contributions), step.contributions)
            if self.converged(previous, step):
                return Solution(step, sweep, converged=True)
        return Solution(step, self.max_sweeps, converged=False)
