"""A project's rules, which test, pause and ban its annotators automatically."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias, TypeVar

import msgspec

from livetally.errors import SettingsError, quoted

LONGEST_HOURS = 24 * 3650

_Share = Annotated[float, msgspec.Meta(gt=0, le=1)]
_Answers = Annotated[int, msgspec.Meta(ge=1, le=100)]


class _Rule(msgspec.Struct, frozen=True, kw_only=True, tag_field="on", forbid_unknown_fields=True):
    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class EntryTest(_Rule, frozen=True, tag="test"):
    """A rule that gives new annotators only gold items, until they pass or fail."""

    training: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0  # items whose right answer is shown
    answers: Annotated[int, msgspec.Meta(ge=0, le=100)] = 30
    accuracy: _Share | None = None  # by default, a little above chance
    # The test ends early once they are so many right answers above or below the pass mark.
    margin: Annotated[float, msgspec.Meta(gt=0, le=100)] = 4.0


class DailyCap(_Rule, frozen=True, tag="cap"):
    """A rule that pauses an annotator until midnight UTC once they give `answers` in one day."""

    answers: Annotated[int, msgspec.Meta(ge=1, le=5000)]


class StopRule(_Rule, frozen=True, kw_only=True):
    """The base of the rules that pause or ban an annotator, for `hours` or else for good."""

    then: Literal["pause", "ban"] = "pause"
    hours: Annotated[float, msgspec.Meta(gt=0, le=LONGEST_HOURS)] | None = None


class FlagRule(StopRule, frozen=True, tag="flag"):
    flags: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    answers: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10  # that the flag must rest on


class GoldRule(StopRule, frozen=True, tag="gold"):
    answers: _Answers = 20  # the latest on gold
    accuracy: _Share | None = None  # by default, chance


class SpeedRule(StopRule, frozen=True, tag="speed"):
    seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)]  # the least for the median answer
    answers: _Answers = 10  # the latest that were timed


Rule: TypeAlias = EntryTest | DailyCap | FlagRule | GoldRule | SpeedRule
Rules: TypeAlias = Annotated[tuple[Rule, ...], msgspec.Meta(max_length=20)]
RuleT = TypeVar("RuleT", bound=Rule)

DEFAULT_RULES: Rules = (
    EntryTest(),
    FlagRule(("constant", "contrary", "rushing")),
    FlagRule(("random",), answers=100),  # on fewer, a weak annotator can look like a guesser
    GoldRule(),
)


def parse_rules(given: object) -> Rules:
    """Check a request's rules, or raise SettingsError with the place and the cause."""
    if given == "default":
        return DEFAULT_RULES
    if not isinstance(given, list):
        raise SettingsError(f'rules must be "default" or a list of rules, not {quoted(given)}')
    try:
        rules: Rules = msgspec.convert(given, Rules)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        is_of_sort = place.endswith(".on`") or cause.endswith("field `on`")
        advice = "; `on` is test, cap, flag, gold or speed" * is_of_sort
        raise SettingsError(f"rules{place.rstrip('`')}: {cause}{advice}") from None
    for at, rule in enumerate(rules):
        if isinstance(rule, EntryTest | DailyCap) and rule_of(rules[:at], type(rule)):
            raise SettingsError(f"rules[{at}]: a project can have only one {rule.name}")
        if isinstance(rule, EntryTest) and not rule.training + rule.answers:
            raise SettingsError(f"rules[{at}]: a test needs some training or some answers")
    return rules


def rule_of(rules: Sequence[Rule], sort: type[RuleT]) -> RuleT | None:
    """Return the first of the rules that is an instance of `sort`, or None."""
    return next((rule for rule in rules if isinstance(rule, sort)), None)
