"""`Method`, the interface that every aggregation method implements, and helpers for methods.

A method estimates items from their answers and from *statistics*: a row of sums for each annotator,
and one for the project. Each item adds its *contributions* to those sums. A *sweep* is one update
of every item. These rules hold for every method:

- An item with one answer and no gold says nothing about its annotator, and contributes nothing.
- Gold fixes its item's estimate, and the answers on that item are scored against the gold.
- A batch first rates annotators on gold and starting qualities alone, if there are any, so that a
  colluding majority cannot take over.
- A batch starts with no statistics. If it reaches `max_sweeps`, it reports that it did not
  converge.
"""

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
    """The result of one `Method.update`: beliefs about items, and what they add to statistics."""

    belief: Belief  # the input of `conclude`: for labels, the class probabilities
    contributions: Contributions
    weights: Floats | None = None  # per annotation, from methods that weigh them
    logits: Floats | None = None  # for labels: per class, if answers are taken to be independent


class Choice(msgspec.Struct, frozen=True):
    """The model that the `auto` method chose in a batch, and the reason, in words for users."""

    model: str
    reason: str


@dataclass(frozen=True, slots=True)
class Solution(Generic[Belief]):
    """The result of `Method.fit`: its last update, the number of passes, and if it converged."""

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
    """A method's estimate, confidence and tie flag for each of some items."""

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
    """An aggregation method: a pure function from items' answers to estimates, for batch and live.

    The stream calls `update` on the items that changed. The batch calls `fit`, which repeats
    `update` on every item until it converges; a method that needs restarts or gradient steps
    overrides `fit`. A batch's items are split into parts, and each `Block` (the input arrays) holds
    only one part. So `fit` and `converged` are generators, which yield a reduction for whatever
    they need from the other parts: see `livetally.mapreduce`.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[Options]] = Options
    needs_gold: ClassVar[bool] = False
    takes_starting_quality: ClassVar[bool] = True
    weighted: ClassVar[bool] = True  # false for baselines in which every answer counts the same
    max_sweeps: ClassVar[int] = 100
    # if false, `update` may get zeros for `old.annotations`
    reads_old_annotations: ClassVar[bool] = True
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
        """Return the class that implements this method for the kind. By default that is `cls`.

        A method may hand over to another class, as Dawid-Skene does for over 20 classes.
        """
        return cls

    @property
    @abstractmethod
    def widths(self) -> Widths: ...

    @abstractmethod
    def update(
        self, block: Block[Column], statistics: Statistics, old: Contributions
    ) -> Step[Belief]:
        """Estimate the items in `block`, and work out what they now add to the statistics.

        `statistics` still includes `old`, the contributions that these items made last time.
        """

    @abstractmethod
    def conclude(self, block: Block[Column], step: Step[Belief], correlation: float) -> Conclusions:
        """Turn `step`, the result of `update`, into each item's estimate and confidence.

        `correlation` says how strongly annotators' errors go together, which lowers the confidence.
        """

    @abstractmethod
    def quality(self, statistics: Statistics) -> Floats:
        """Score each annotator from 0 to 1."""

    @abstractmethod
    def converged(self, previous: Step[Belief], step: Step[Belief]) -> MapReduce[bool]: ...

    def total(self, block: Block[Column], contributions: Contributions) -> Statistics:
        """Sum what these items and answers add into statistics for each annotator and the project.

        An override must be linear and exact, so that old contributions can be subtracted later.
        """
        annotators = sum_by(block.annotator, contributions.annotations, block.annotator_count)
        sums = [annotators.sum(axis=0), contributions.items.sum(axis=0)]
        return Statistics(annotators, np.concatenate(sums))

    def total_of_parts(
        self, block: Block[Column], contributions: Contributions
    ) -> MapReduce[Statistics]:
        """Sum what every item adds to the statistics, across all subsets of a batch's items."""
        annotators, project = self.total(block, contributions)
        return Statistics(*(yield together(block.total_by_annotator(annotators), total(project))))

    def statistics(
        self, block: Block[Column], contributions: Contributions
    ) -> MapReduce[Statistics]:
        """Return the statistics for a whole batch, by summing every item's contributions.

        If the user gave an annotator a starting quality, it is added to that annotator's sums as if
        it came from some earlier answers.
        """
        return self.with_start(
            (yield from self.total_of_parts(block, contributions)), block.starting
        )

    def with_start(self, statistics: Statistics, starting: Starting | None) -> Statistics:
        """Add annotators' starting qualities to the statistics, as if they were earlier answers.

        A starting quality is what the user says is known of an annotator beforehand. The stored
        statistics never include it, so it is added each time that they are used.
        """
        if starting is None:
            return statistics
        rows = statistics.annotators + self.starting_rows(starting, statistics.project)
        return Statistics(rows, statistics.project)

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        """Express each annotator's starting quality as a row of statistics.

        A quality of 0.9 with a `worth` of 10 counts as 10 answers, of which 9 were right.
        """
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
        """Measure habits of each annotator, such as how often they miss or invent objects.

        Returns an array by annotator for each name in `Kind.traits`. NaN means unknown.
        """
        yield from ()
        return {}

    def has_posteriors(self, step: Step[Belief]) -> bool:
        """Return whether this update's confidences are posterior probabilities.

        A batch can correct such confidences, by checking how estimates from a few answers held up
        once all the answers were in.
        """
        return False

    def weights(self, block: Block[Column], statistics: Statistics, step: Step[Belief]) -> Floats:
        """Return each annotation's weight, or its annotator's quality in an unweighted method."""
        return self.quality(statistics)[block.annotator] if step.weights is None else step.weights

    def nothing(self, block: Block[Column]) -> Contributions:
        """Return a row of zeros for each item and each answer, which adds nothing to statistics."""
        return Contributions(
            np.zeros((block.item_count, self.widths.item)),
            np.zeros((len(block.item), self.widths.annotation)),
        )

    def start(self, block: Block[Column]) -> Step[Belief]:
        """Run a batch's first pass over the items, with nothing yet known of the annotators."""
        nothing = self.nothing(block)
        return self.update(block, self.total(block, nothing), nothing)

    def fit(self, block: Block[Column]) -> MapReduce[Solution[Belief]]:
        """Update all the items repeatedly until the method converges.

        This runs once for each subset of the batch's items, and `block` holds that subset. It may
        be empty, but at least one subset must have items.
        """
        return self.iterate(block, self.start(block))

    def iterate(
        self,
        block: Block[Column],
        step: Step[Belief],
        sweep: Callable[[Contributions], MapReduce[Step[Belief]]] | None = None,
    ) -> MapReduce[Solution[Belief]]:
        """Continue a fit after its first pass: rate annotators on any gold, then converge.

        `sweep`, if given, is a faster equivalent of `self.sweep`.
        """
        sweep = sweep or partial(self.sweep, block)
        if (yield total(len(block.known))) or block.starting:
            step = yield from self._sweep_from_gold(block, step.contributions)
        return (yield from self.converge(step, sweep))

    def converge(
        self, step: Step[Belief], sweep: Callable[[Contributions], MapReduce[Step[Belief]]]
    ) -> MapReduce[Solution[Belief]]:
        """Repeat `sweep`, a pass over all items, until convergence or `max_sweeps` passes."""
        for number in range(2, self.max_sweeps + 1):
            previous, step = step, (yield from sweep(step.contributions))
            if (yield from self.converged(previous, step)):
                return Solution(step, number, converged=True)
            del previous
        return Solution(step, self.max_sweeps, converged=False)

    def sweep(self, block: Block[Column], old: Contributions) -> MapReduce[Step[Belief]]:
        """Update each item in `block` once, from statistics summed over the whole batch."""
        return self.update(block, (yield from self.statistics(block, old)), old)

    def _sweep_from_gold(self, block: Block[Column], old: Contributions) -> MapReduce[Step[Belief]]:
        """Update every item, rating annotators only on gold and on any qualities the user gave.

        A batch does this early on, so that a colluding majority cannot take over.
        """
        known = block.is_gold[:, None]
        of_gold = Contributions(old.items * known, old.annotations * known[block.item])
        kept = Contributions(old.items, of_gold.annotations)  # items may hold a parameter
        return self.update(block, (yield from self.statistics(block, of_gold)), kept)


def score_contributions(block: Block[Any], scores: Floats) -> Contributions:
    """Build contributions of (score, 1) for each annotation, to sum to a mean score.

    An item with a single answer and no gold cannot rate its annotator, and contributes zeros.
    """
    rows = mean_contributions(scores) * block.checkable[block.item, None]
    return Contributions(np.zeros((block.item_count, 0)), rows)


def on_other_items(block: Block[Any], statistics: Statistics, old: Contributions) -> Floats:
    """Return, for each annotation, its annotator's statistics without its own contribution.

    In the live service, an item can be read a moment before its contribution reaches the
    statistics. If subtracting it gives a negative count, the annotator gets a row of zeros, like a
    newcomer.
    """
    others = statistics.annotators[block.annotator] - old.annotations
    others[others[:, 1] < 0] = 0
    return others


def mean_contributions(values: Floats) -> Floats:
    """Return a row (value, 1) for each value, so that the two column sums give the mean.

    This also lets a batch store a fitted parameter, such as an annotator's ability in GLAD, among
    the sums: if every row is (parameter, 1), their mean is the parameter. Live updates keep those
    rows and add none, so the parameter stays fixed until the next batch and needs no separate
    storage.
    """
    rows = np.ones((len(values), 2))
    rows[:, 0] = fixed_point(values)
    return rows
