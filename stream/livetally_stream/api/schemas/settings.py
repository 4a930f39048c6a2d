"""The shape of a project's settings, as a request gives them and OpenAPI shows them.

These models are stricter than the stored structs of the same names, which must go on reading
whatever the log holds. They also give FastAPI the places of a request's faults.
"""

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally_stream import limits
from livetally_stream.control import games

_PLAY = games.Play()
_OPTIONAL = Field(None, exclude_if=lambda it: it is None)


class ClassRule(BaseModel):
    """What is left out is as in the project's rule."""

    model_config = ConfigDict(extra="forbid")

    confidence: float | None = _OPTIONAL
    min_answers: int | None = _OPTIONAL
    max_answers: int | None = _OPTIONAL


class SettleRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    confidence: float = Field(0.9, description="An item is settled once it is this sure…")
    min_answers: int = Field(2, description="…and has this many answers.")
    max_answers: int | None = Field(
        None, description="It is disputed if still unsure at this many."
    )
    classes: dict[str, ClassRule] = Field(
        {}, description="For items whose estimate is that class.", exclude_if=lambda it: not it
    )


class StartingQuality(BaseModel):
    model_config = ConfigDict(extra="forbid")

    quality: float = Field(description="From 0 to 1.")
    worth: float = Field(20, description="How many answers it counts for.")


class Play(BaseModel):
    model_config = ConfigDict(extra="forbid")

    gold_rate: float = Field(
        _PLAY.gold_rate, ge=0, le=0.5, description="The share of gold. Newcomers get more."
    )
    anonymous: int = Field(
        _PLAY.anonymous, ge=0, le=10**6, description="New players a minute from one address."
    )
    rate_limit: int = Field(
        _PLAY.rate_limit, ge=0, le=10**6, description="A player's requests a second; 0 for any."
    )
    show_ids: bool = Field(_PLAY.show_ids, description="Whether players see each other's ids.")


class ProjectSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"kind": "categorical", "classes": ["cat", "dog"]}]},
    )

    project: str | None = Field(None, description="Ignored: the name in the path counts.")
    kind: str
    classes: list[JsonValue] | None = Field(None, description="Label kinds need them.")
    positive: JsonValue = Field(None, description="The positive class of a binary project.")
    method: str | None = Field(None, description="By default, the kind's own.")
    options: dict[str, JsonValue] | None = None
    settle: SettleRule | None = Field(None, description="With none, items stay open.")
    aliases: dict[str, JsonValue] | None = Field(
        None, description="Labels, each with the class that it means. With none, they stay."
    )
    use_confidence: bool | None = Field(
        None, description="Whether a label's `confidence` weighs it. With none, that stays."
    )
    starting_quality: dict[str, float | StartingQuality] | None = Field(
        None, description="By annotator. With none, they stay."
    )
    partitions: int | None = Field(
        None,
        ge=1,
        le=limits.PARTITIONS,
        strict=True,
        description="How many workers can share the project. It can rise, but not fall.",
    )
    working_set: int | None = Field(
        None,
        ge=0,
        le=limits.WORKING_SET,
        strict=True,
        description="How many items are asked at a time; 0 for all. With none, that stays.",
    )
    play: Play | None = Field(None, description="For players' tokens. With none, it stays.")
    rules: JsonValue = Field(
        None,
        description='What happens to annotators automatically: a list of rules, or "default". '
        "With none, they stay.",
        examples=["default", [{"on": "cap", "answers": 500}]],
    )
    group: str | None = Field(
        None,
        pattern="^[A-Za-z0-9_-]{0,64}$",
        description="Projects of one group share their bans and rules. With none, it stays.",
    )


class Project(ProjectSettings):
    project: str


class Projects(BaseModel):
    projects: list[Project]
