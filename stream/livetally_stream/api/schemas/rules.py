"""The shapes of actions on annotators, and of what rules add to the answers of other routes."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally.errors import SettingsError, quoted
from livetally_stream.api import schemas
from livetally_stream.control.rules import FlagRule, Rules, parse_rules

_FLAGS = get_args(get_args(schemas.AnnotatorState.model_fields["flag"].annotation)[0])


def checked_rules(given: object) -> Rules:
    """Parse a request's rules. Unlike those in the log, they must name flags that exist."""
    rules = parse_rules(given)
    for at, rule in enumerate(rules):
        for flag in rule.flags if isinstance(rule, FlagRule) else ():
            if flag not in _FLAGS:
                raise SettingsError(
                    f"rules[{at}].flags: there is no flag {quoted(flag)}; use {', '.join(_FLAGS)}"
                )
    return rules


class Stop(BaseModel):
    action: Literal["ban", "unban", "pause", "resume", "pass", "merge"]
    rule: str | None = Field(description="The sort of rule that acted, or whose action is lifted.")
    reason: str | None
    until: str | None = Field(description="When a ban or a pause ends, unless it is for good.")


class Action(Stop):
    annotator: str
    time: str
    into: str | None = Field(None, description="For a merge, the id that stays.")


class LoggedAction(Action):
    in_force: bool


class ActionPage(BaseModel):
    actions: list[LoggedAction]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


class ProposedRules(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: JsonValue = Field(description="As in the project's settings.", examples=["default"])


class RulesPreview(BaseModel):
    annotators: int = Field(description="Those who have answers in force.")
    actions: list[Action]


class Stage(BaseModel):
    name: Literal["training", "test"]
    done: int
    most: int = Field(description="A test ends sooner if its result is clear.")


class NextItems(schemas.NextItems):
    stage: Stage | None = Field(None, description="While a newcomer is in the entry test.")
    stopped: Action | None = Field(None, description="Why there are no items, and until when.")


class Refusal(schemas.Problem):
    stopped: Stop | None = Field(None, description="If the player is paused or banned.")
