"""The shapes of actions on annotators, and of what rules add to the answers of other routes."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally_stream.api import schemas


class Stop(BaseModel):
    action: Literal["ban", "unban", "pause", "resume", "pass"]
    rule: str | None = Field(description="The sort of rule that acted, or whose action is lifted.")
    reason: str | None
    until: str | None = Field(description="When a ban or a pause ends, unless it is for good.")


class Action(Stop):
    annotator: str
    time: str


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
