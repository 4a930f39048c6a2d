"""The interface that every aggregation method implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np

from livetally.arrays import Bools, Floats, Ints, fixed_point, sum_by
from livetally.decisions.calibration import USUAL_CORRELATION
from livetally.errors import SettingsError, quoted
from livetally.mapreduce import MapReduce, together, total
from livetally.methods.block import Block, Column, Contributions, Starting, Statistics, Widths

MIN_WEIGHT = 1e-6  # if no one on an item is trusted, its answers count equally

Belief = TypeVar("Belief")


@dataclass(slots=True)
class Step(Generic[Belief]):
    """The result of one sweep over a block."""

    belief: Belief  # the input of `conclude`: for labels, the class probabilities
    contributions: Contributions
    weights: Floats | None = None  # per annotation, from methods that weigh them
    logits: Floats | None = None  # for labels: per class, if answers are taken to be independent


class Choice(msgspec.Struct, frozen=True):
    """The model that a batch chose among several, in words for users."""

    model: str
    reason: str


@dataclass(frozen=True, slots=True)
class Solution(Generic[Belief]):
    """The result of a batch: its last step, and how it ended."""

    step: Step[Belief]
    sweeps: int
    converged: bool
    choice: Choice | None = None


class Options(msgspec.Struct, frozen=True):
    pass


ProbabilityLister: TypeAlias = Callable[[Ints, bool, Floats | None], list[Any]]
"""Gives some rows' probabilities as `LabelKind.listed` does, whose flag is the second argument.

The third has any calibrated confidences, which single labels' probabilities must agree with.
"""


class Conclusions(NamedTuple):
    """A method's estimates, confidences and ties for the items of a block."""

    estimates: Sequence[Any]
    confidences: Floats
    ties: Bools
    spread: float = 0.0
    list_probabilities: ProbabilityLister | None = None
    details: Sequence[dict[str, Any] | None] | None = None
    chance: Floats | float = 0.0  # the probability of a guess, where an estimate is one label
    is_settled: Bools | None = None  # for items that the settle rule does not judge
    # For kinds of labels: every item's probabilities by class number, given its confidence.
    table_of_probabilities: Callable[[Floats], Floats] | None = None
    # If the method has thresholds of its own: what it would conclude from other probabilities.
    with_probabilities: "Callable[[Floats], Conclusions] | None" = None


class Method(ABC, Generic[Column, Belief]):
    """A pure function over a block of items, written once for batch and stream.

    The stream calls `update` on the items that changed. The batch calls `fit`, which repeats
    `update` on every item until it converges; a method that needs restarts or gradient steps
    overrides `fit`. The batch's block is one part of the items, so whatever it needs of the whole
    project comes from a reduction: see `livetally.mapreduce`.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[Options]] = Options
    needs_gold: ClassVar[bool] = False
    takes_starting_quality: ClassVar[bool] = True
    weighted: ClassVar[bool] = True  # false for baselines in which every answer counts the same
    max_sweeps: ClassVar[int] = 100
    reads_old_annotations: ClassVar[bool] = True  # if false, `update` may get zeros for them
    stored_as: ClassVar[str] = "<f8"  # the type of its contributions in an item's record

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

    @classmethod
    def suited_to(cls, kind: Any) -> "type[Method[Any, Any]]":
        """Return the class that runs this method for a kind with these settings."""
        return cls

    @property
    @abstractmethod
    def widths(self) -> Widths: ...

    @abstractmethod
    def update(
        self, block: Block[Column], statistics: Statistics, old: Contributions
    ) -> Step[Belief]:
        """Estimate the items. The statistics still include the old contributions."""

    @abstractmethod
    def conclude(self, block: Block[Column], step: Step[Belief], correlation: float) -> Conclusions:
        """Turn a step into estimates and confidences, given how annotators' errors correlate."""

    @abstractmethod
    def quality(self, statistics: Statistics) -> Floats:
        """Score each annotator from 0 to 1."""

    @abstractmethod
    def converged(self, previous: Step[Belief], step: Step[Belief]) -> MapReduce[bool]: ...

    def total(self, block: Block[Column], contributions: Contributions) -> Statistics:
        """Sum contributions into statistics. The sum must be linear and exact."""
        annotators = sum_by(block.annotator, contributions.annotations, block.annotator_count)
        sums = [annotators.sum(axis=0), contributions.items.sum(axis=0)]
        return Statistics(annotators, np.concatenate(sums))

    def total_of_parts(
        self, block: Block[Column], contributions: Contributions
    ) -> MapReduce[Statistics]:
        """Sum the contributions of all of a batch's parts."""
        annotators, project = self.total(block, contributions)
        return Statistics(*(yield together(block.total_by_annotator(annotators), total(project))))

    def statistics(
        self, block: Block[Column], contributions: Contributions
    ) -> MapReduce[Statistics]:
        """Return the statistics that a batch works from: all contributions, and the start."""
        return self.with_start(
            (yield from self.total_of_parts(block, contributions)), block.starting
        )

    def with_start(self, statistics: Statistics, starting: Starting | None) -> Statistics:
        """Add the annotators' starting qualities, which are never stored among the sums."""
        if starting is None:
            return statistics
        rows = statistics.annotators + self.starting_rows(starting, statistics.project)
        return Statistics(rows, statistics.project)

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        """Return the statistics of annotators who have given `worth` answers of that quality."""
        rows = np.zeros((len(starting.worth), self.widths.annotator))
        rows[:, 0], rows[:, 1] = starting.right, starting.worth
        return rows

    def checked(self, statistics: Statistics) -> Floats:
        """Return the number of answers that each annotator's quality rests on."""
        return statistics.annotators[:, 1]

    def correlation(self, block: Block[Column], step: Step[Belief]) -> MapReduce[float]:
        """Estimate how strongly annotators' errors correlate."""
        yield from ()
        return USUAL_CORRELATION

    def traits(self, block: Block[Column], step: Step[Belief]) -> MapReduce[dict[str, Floats]]:
        """Measure each annotator's habits that the kind names in its `traits`. NaN is unknown."""
        yield from ()
        return {}

    def has_posteriors(self, step: Step[Belief]) -> bool:
        """Return whether its confidence is a posterior, which a batch checks in hindsight."""
        return False

    def weights(self, block: Block[Column], statistics: Statistics, step: Step[Belief]) -> Floats:
        """Return each annotation's weight, or its annotator's quality if the method has none."""
        return self.quality(statistics)[block.annotator] if step.weights is None else step.weights

    def nothing(self, block: Block[Column]) -> Contributions:
        """Return all-zero contributions for the block."""
        return Contributions(
            np.zeros((block.item_count, self.widths.item)),
            np.zeros((len(block.item), self.widths.annotation)),
        )

    def start(self, block: Block[Column]) -> Step[Belief]:
        """Run the first sweep of a batch, with no statistics yet."""
        nothing = self.nothing(block)
        return self.update(block, self.total(block, nothing), nothing)

    def fit(self, block: Block[Column]) -> MapReduce[Solution[Belief]]:
        """Run the batch to convergence. Some parts may be empty, but not all."""
        return self.iterate(block, self.start(block))

    def iterate(
        self,
        block: Block[Column],
        step: Step[Belief],
        sweep: Callable[[Contributions], MapReduce[Step[Belief]]] | None = None,
    ) -> MapReduce[Solution[Belief]]:
        """Go on from a batch's first sweep. `sweep` may do what `self.sweep` does, more cheaply."""
        sweep = sweep or partial(self.sweep, block)
        if (yield total(len(block.known))) or block.starting:
            step = yield from self._sweep_from_gold(block, step.contributions)
        return (yield from self.converge(step, sweep))

    def converge(
        self, step: Step[Belief], sweep: Callable[[Contributions], MapReduce[Step[Belief]]]
    ) -> MapReduce[Solution[Belief]]:
        """Sweep until the method has converged, or has had its most sweeps."""
        for number in range(2, self.max_sweeps + 1):
            previous, step = step, (yield from sweep(step.contributions))
            if (yield from self.converged(previous, step)):
                return Solution(step, number, converged=True)
            del previous
        return Solution(step, self.max_sweeps, converged=False)

    def sweep(self, block: Block[Column], old: Contributions) -> MapReduce[Step[Belief]]:
        """Update every item, using the statistics that all parts' contributions sum to."""
        return self.update(block, (yield from self.statistics(block, old)), old)

    def _sweep_from_gold(self, block: Block[Column], old: Contributions) -> MapReduce[Step[Belief]]:
        """Rate annotators on gold and their start alone, so that a majority in league fails."""
        known = block.is_gold[:, None]
        of_gold = Contributions(old.items * known, old.annotations * known[block.item])
        kept = Contributions(old.items, of_gold.annotations)  # items may hold a parameter
        return self.update(block, (yield from self.statistics(block, of_gold)), kept)


def score_contributions(block: Block[Any], scores: Floats) -> Contributions:
    """Contribute (score, 1) for each annotation, or zeros where its item is not checkable."""
    rows = mean_contributions(scores) * block.checkable[block.item, None]
    return Contributions(np.zeros((block.item_count, 0)), rows)


def on_other_items(block: Block[Any], statistics: Statistics, old: Contributions) -> Floats:
    """Return, for each annotation, its annotator's statistics without its own contribution.

    A reader can see an item a moment before the statistics include it. A count below zero shows
    that, and reads as nothing known.
    """
    others = statistics.annotators[block.annotator] - old.annotations
    others[others[:, 1] < 0] = 0
    return others


def mean_contributions(values: Floats) -> Floats:
    """Contribute (value, 1) for each value, so that the sums give a mean.

    A batch can also store a parameter this way, by contributing it everywhere. If live updates keep
    those contributions and add none, the mean stays fixed until the next batch.
    """
    rows = np.ones((len(values), 2))
    rows[:, 0] = fixed_point(values)
    return rows
