"""The settle rule, which says when an item needs no more answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from livetally.decisions.calibration import Calibration
from livetally.errors import InputError, SettingsError, quoted

State: TypeAlias = Literal["open", "settled", "disputed"]

OUT_OF_REACH = 2.0
"""A threshold that no confidence meets."""

_DOUBT_TO_REOPEN = 6  # times the odds of an error that the rule allows

_Confidence = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
_CountOrZero = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class ClassRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Overrides of the project's settle rule, for items whose estimate is a given class."""

    confidence: _Confidence | None = None
    min_answers: _CountOrZero | None = None
    max_answers: _Count | None = None


class SettleRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    confidence: _Confidence = 0.9
    min_answers: _CountOrZero = 2  # with 0, an item may settle on its features alone
    max_answers: _Count | None = None
    classes: dict[str, ClassRule] | UnsetType = UNSET

    @classmethod
    def of(cls, fields: Mapping[str, Any], class_of: Callable[[str], str]) -> Self:
        """Check a rule as users write it. `class_of` gives the class that a label means."""
        try:
            rule = msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise SettingsError(
                f"bad settle rule: {error}; it takes {', '.join(cls.__struct_fields__)}"
            ) from None
        given = rule.classes or {}
        try:
            classes = {class_of(label): own for label, own in given.items()}
        except InputError as error:
            raise SettingsError(f"bad settle rule: {error}") from None
        if len(classes) < len(given):
            raise SettingsError(f"bad settle rule: two of {quoted([*given])} are the same class")
        rule = replace(rule, classes=classes or UNSET)
        for label, own in rule.by_class().items():
            if own.min_answers > (own.max_answers or own.min_answers):
                whose = "" if label is None else f" for {quoted(label)}"
                raise SettingsError(
                    f"bad settle rule: max_answers{whose} is below min_answers, "
                    f"which is {own.min_answers}"
                )
        return rule

    def by_class(self) -> dict[str | None, "SettleRule"]:
        """Return the complete rule for each class with overrides, and under None the default."""
        usual = replace(self, classes=UNSET)
        own = (self.classes or {}).items()
        return {None: usual} | {
            label: replace(usual, **msgspec.to_builtins(it)) for label, it in own
        }

    def judge(self, confidence: float, n: int) -> State:
        """Return the state that the rule gives an item with this confidence and `n` answers.

        It ignores whether the item has settled before: see `keeps`.

        >>> rule = SettleRule(confidence=0.9, max_answers=5)
        >>> rule.judge(0.95, n=1), rule.judge(0.95, n=2), rule.judge(0.7, n=5)
        ('open', 'settled', 'disputed')
        """
        if n >= self.min_answers and confidence >= self.confidence:
            return "settled"
        return "disputed" if self.max_answers and n >= self.max_answers else "open"

    def keeps(self, confidence: float, n: int) -> bool:
        """Return whether a settled item, whose estimate is unchanged, is sure enough to stay so.

        It reopens once its odds of an error are six times what the rule allows.

        >>> rule = SettleRule(confidence=0.9)
        >>> rule.keeps(0.61, n=3), rule.keeps(0.59, n=3), rule.keeps(0.95, n=1)
        (True, False, False)
        """
        allowed = _DOUBT_TO_REOPEN * (1 - self.confidence)
        return n >= self.min_answers and confidence >= self.confidence / (self.confidence + allowed)


class Settling:
    """Applies a project's settle rule to items, with any overrides for an item's class."""

    def __init__(self, rule: SettleRule) -> None:
        self.rules = rule.by_class()

    def rule_for(self, estimate: Any) -> SettleRule:
        rules = self.rules
        return rules.get(estimate, rules[None]) if len(rules) > 1 else rules[None]

    def judge(
        self,
        calibration: Calibration,
        estimates: Sequence[Any],
        confidences: Sequence[float],
        counts: Sequence[int],
    ) -> Iterator[State]:
        """Yield each item's state: open, settled or disputed.

        Once there is an audit, the thresholds that it supports replace the rule's confidences.
        """
        rules = self.rules
        if calibration.audited:
            raised = dict(calibration.thresholds)  # a new rule has none until the next batch
            rules = {
                label: replace(it, confidence=raised.get(it.confidence, OUT_OF_REACH))
                for label, it in rules.items()
            }
        if len(rules) == 1:
            return map(rules[None].judge, confidences, counts)
        own = (rules.get(estimate, rules[None]) for estimate in estimates)
        return map(SettleRule.judge, own, confidences, counts)
