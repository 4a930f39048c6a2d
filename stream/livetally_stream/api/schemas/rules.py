"""The API's schemas for bans, pauses and entry tests, and for responses that mention them."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally.errors import SettingsError, quoted
from livetally_stream.api import schemas
from livetally_stream.control.rules import FlagRule, Rules, parse_rules

_FLAGS = get_args(get_args(schemas.AnnotatorState.model_fields["flag"].annotation)[0])


def checked_rules(given: object) -> Rules:
    """Parse a request's rules.

    A rule can act on a flag, which marks an annotator as suspect. This raises SettingsError if a
    rule names an unknown flag. Rules that are read back from the log are not checked for that.
    """
    rules = parse_rules(given)
    for at, rule in enumerate(rules):
        for flag in rule.flags if isinstance(rule, FlagRule) else ():
            if flag not in _FLAGS:
                raise SettingsError(
                    f"rules[{at}].flags: there is no flag {quoted(flag)}; use {', '.join(_FLAGS)}"
                )
    return rules


class Stop(BaseModel):
    """A pause or a ban, as the stopped player is told of it."""

    action: Literal["ban", "unban", "pause", "resume", "pass", "merge"] = Field(
        description="What was done to the annotator. `pass` is passing the entry test."
    )
    rule: str | None = Field(
        description="The sort of rule that acted, or whose action is lifted, such as `gold`. It "
        "is null if no rule was involved."
    )
    reason: str | None = Field(description="Why the action was taken, if a reason was given.")
    until: str | None = Field(
        description="When a ban or a pause ends. It is null if it has no end."
    )


class Action(Stop):
    """Something that a rule or an admin did to an annotator. See docs/guides/rules.md."""

    annotator: str = Field(description="The annotator who was acted on.")
    time: str = Field(description="When the action was taken.")
    into: str | None = Field(None, description="For a merge, the annotator's id that remains.")


class LoggedAction(Action):
    """A ban, pause or other action on an annotator, as listed in a project's history."""

    in_force: bool = Field(description="Whether the action still stands.")


class ActionPage(BaseModel):
    """One page of a project's bans, pauses and other actions on annotators."""

    actions: list[LoggedAction] = Field(description="The actions, oldest first.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last page.")


class ProposedRules(BaseModel):
    """Rules for pausing or banning annotators, sent to preview whom they would stop."""

    model_config = ConfigDict(extra="forbid")

    rules: JsonValue = Field(
        examples=["default"],
        description='A list of rules, or `"default"`, as in a project\'s settings.',
    )


class RulesPreview(BaseModel):
    """The annotators whom some proposed rules would pause or ban."""

    annotators: int = Field(description="The number of annotators who have answers in force.")
    actions: list[Action] = Field(description="The actions that the rules would take.")


class Stage(BaseModel):
    """How far a newcomer has come in the entry test."""

    name: Literal["training", "test"] = Field(
        description="Whether the newcomer is still in training, or in the test itself."
    )
    done: int = Field(description="The number of items that the newcomer has done in this stage.")
    most: int = Field(
        description="The most items that this stage can have. A test ends sooner if its result "
        "is clear."
    )


class NextItems(schemas.NextItems):
    """What to ask an annotator next."""

    stage: Stage | None = Field(
        None, description="The annotator's progress, while they are in the entry test."
    )
    stopped: Action | None = Field(
        None,
        description="If the annotator is paused or banned, and so gets no items, the action that "
        "stopped them.",
    )


class Refusal(schemas.Problem):
    """The body of an error that a player gets."""

    stopped: Stop | None = Field(
        None, description="If the player is paused or banned, why and until when."
    )
