"""The interface that every kind of annotation implements."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, ClassVar, Generic, Self

import msgspec
from msgspec.structs import replace

from livetally.arrays import Ints
from livetally.decisions.settling import State
from livetally.errors import InputError, SettingsError
from livetally.methods.block import Column
from livetally.records.subjects import Subjects
from livetally.settings import Settings


class Outcome(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """The result for one item: its estimate, confidence, count of answers and state."""

    estimate: Any
    confidence: float
    n: int
    tie: bool
    probabilities: dict[str, float] | None = None
    state: State = "open"
    spread: float = 0.0  # of the project's numbers: the unit for measuring an estimate's moves
    gold: bool = False
    set_aside: dict[str, str] | None = None  # by annotator: why their answer does not count
    details: dict[str, Any] | None = None  # the state's fields that only some kinds have
    audit: bool = False  # whether its gold is an audit's

    @property
    def exists(self) -> bool:
        return self.estimate is not None

    def row(self, item: str) -> dict[str, Any]:
        """Return the item's result as a row of output: a new dict, which the caller may edit."""
        fields = {
            "item": item,
            "estimate": msgspec.to_builtins(self.estimate),
            "confidence": self.confidence,
            "n": self.n,
            "tie": self.tie,
        }
        if self.probabilities is not None:
            fields["probabilities"] = dict(self.probabilities)
        if self.details:
            fields |= msgspec.to_builtins(self.details)
        if self.gold:
            fields["gold"] = True
        if self.audit:
            fields["audit"] = True
        if self.set_aside:
            reasons = self.set_aside.items()
            fields["set_aside"] = [{"annotator": name, "reason": why} for name, why in reasons]
        return fields


class Kind(ABC, Generic[Column]):
    """A type of answer, such as a label or a box: how to parse and compare its values.

    The engine never looks inside a value, and leaves that to its kind. A value has three forms:
    raw, as a user wrote it; packed, as plain data that msgpack can store; and part of a `Column`,
    the arrays on which methods compute. An estimate is a packed value.
    """

    name: ClassVar[str]
    sort_order: ClassVar[int] = 1000  # lists of kinds show the lowest first
    default_method: ClassVar[str] = "coherence"
    continuous: ClassVar[bool] = False  # whether an estimate can move too little to be announced
    sized: ClassVar[bool] = False  # whether it defines `size`
    takes_confidence: ClassVar[bool] = False  # whether it defines `with_confidence`
    subjects: ClassVar[Subjects] = Subjects()  # what its records are about
    compares: ClassVar[bool] = False  # whether its items are competitors on a leaderboard
    takes_options: ClassVar[bool] = False  # whether an item's `options` limit its answers
    takes_features: ClassVar[bool] = False  # whether `content.priors` has a prior for it
    detail_columns: ClassVar[tuple[str, ...]] = ()  # the keys of its outcomes' `details`
    traits: ClassVar[tuple[str, ...]] = ()  # the habits that its methods measure of annotators
    max_item_bytes: ClassVar[int] = 16 * 2**20  # of one item's answers as JSON, in the service
    is_verbatim = False  # whether it came from `verbatim`

    def __init__(self, settings: Settings) -> None:
        if settings.use_confidence and not self.takes_confidence:
            raise SettingsError(f"an answer of the {self.name} kind cannot have a confidence")
        is_used = settings.use_confidence is not False if self.takes_confidence else None
        self.settings = self.checked(replace(settings, use_confidence=is_used))
        self.uses_confidence = bool(is_used)

    @abstractmethod
    def parse(self, raw: object) -> Any:
        """Check a value as a user wrote it, and return its stored form, or raise InputError."""

    def verbatim(self) -> Self:
        """Return a copy of this kind for parsing values that were stored before, as in a backup.

        The copy checks a value's form, but not whether the present settings would still accept it.
        """
        kind = copy(self)
        kind.is_verbatim = True
        return kind

    def with_confidence(self, value: Any, confidence: float) -> Any:
        """Return a parsed value with its annotator's stated confidence folded into it."""
        return value

    def class_of(self, label: str) -> str:
        """Return the class that a label names, or raise InputError.

        This checks the labels in a settle rule, which says when an item has enough answers. Such a
        rule may set a different condition for each estimated class, and names those classes by
        label.
        """
        raise InputError(f"it cannot differ by class, since a {self.name} estimate is no class")

    def checked_metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """Return an item's metadata in canonical form, or raise InputError."""
        return metadata

    @property
    def may_set_aside(self) -> bool:
        """Whether an answer that was stored may still be left out when its item is estimated.

        That can happen if the answer has the wrong size, or a label that is not allowed.
        """
        return self.sized or self.takes_options

    def why_unfit(self, value: Any) -> str | None:
        """Return why the present settings rule out a stored value, or None if they do not."""
        return None

    def why_unlisted(self, value: Any, options: Any) -> str | None:
        """Return why a value is not among an item's options, or None if it is among them."""
        return None

    def for_log(self, raw: object, packed: Any) -> Any:
        """Return the form of a value to write to the Kafka log.

        `raw` is the value as the user wrote it, and `packed` is its parsed form. The result must
        parse back to `packed`.
        """
        return packed

    @abstractmethod
    def column(self, values: Sequence[Any], counts: Ints) -> Column:
        """Lay parsed values out as the arrays that methods use. `counts` is answers per item."""

    @abstractmethod
    def similarity(self, first: Any, second: Any) -> float:
        """Return the similarity of two parsed values, from 0 to 1."""

    def distance(self, old: Outcome, new: Outcome) -> float:
        """Return how far an item's estimate has moved, from 0 to 1."""
        same = old.estimate == new.estimate
        return 0.0 if same else 1 - self.similarity(old.estimate, new.estimate)

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        """Return the largest change in any one part of an estimate, from 0 to 1.

        `distance` averages over the parts, so it hides one moved object among many. A change that
        is not a matter of degree, such as another label or one more object, gives 1.
        """
        return self.distance(old, new) if self.continuous else float(old.estimate != new.estimate)

    def confidences_in(self, estimate: Any) -> list[float]:
        """Return the confidences of an estimate's own parts, such as its objects, if it has any."""
        return []

    def normal_form(self, estimate: Any) -> Any:
        """Return a form of the estimate that is equal for any two that mean the same answer."""
        return estimate

    def dissimilarity(self, column: Column) -> Callable[[Any, Any], float]:
        """Return a distance function on these values, for Krippendorff's alpha to use."""
        return lambda first, second: 1 - self.similarity(first, second)

    def size(self, value: Any) -> tuple[int, ...]:
        """Return the value's shape. Values of different shapes cannot be combined."""
        return ()

    def certain(self, value: Any) -> Outcome:
        """Return the result for an item whose true value is known: that value, at confidence 1."""
        return Outcome(value, 1.0, 0, tie=False)

    def checked(self, settings: Settings) -> Settings:
        """Return the settings in canonical form, or raise SettingsError."""
        if settings.classes is not None or settings.positive is not None:
            raise SettingsError(f"the {self.name} kind has no classes, and no positive one")
        if settings.aliases:
            raise SettingsError(f"the {self.name} kind has no classes, and so no aliases")
        return replace(settings, aliases=None)

    def count_labels(self, values: Iterable[Any]) -> Counter[str]:
        """Count the labels in these values, so that `learn` can infer the classes from them."""
        return Counter()

    def learn(self, labels: Counter[str]) -> Settings:
        """Return the settings, with any undeclared classes inferred from the data's labels."""
        return self.settings

    def covers(self, value: Any) -> bool:
        """Return whether a value uses only known classes, so that none need be learned from it."""
        return True

    def check_complete(self) -> None:
        """Raise SettingsError if the settings lack something, such as the list of classes."""

    def check_follows(self, earlier: Settings) -> None:
        """Raise SettingsError if these settings drop a class or an alias of the earlier ones."""
