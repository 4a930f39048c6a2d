"""The shape of a project's settings, as a request gives them and OpenAPI shows them.

These models are stricter than the stored structs of the same names, which must go on reading
whatever the log holds. They also let FastAPI say which field of a request is invalid.
"""

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally_stream import limits
from livetally_stream.control import games

_PLAY = games.Play()


def _is_none(value: object) -> bool:
    return value is None


class ClassRule(BaseModel):
    """The settle rule for items whose estimate is one class.

    Any field that is left out takes its value from the project's general settle rule.
    """

    model_config = ConfigDict(extra="forbid")

    confidence: float | None = Field(
        None,
        exclude_if=_is_none,
        description="The confidence that an item of this class needs to settle.",
    )
    min_answers: int | None = Field(
        None,
        exclude_if=_is_none,
        description="The number of answers that an item of this class needs to settle.",
    )
    max_answers: int | None = Field(
        None,
        exclude_if=_is_none,
        description="The number of answers at which an unsettled item of this class is disputed.",
    )


class SettleRule(BaseModel):
    """The rule that says when an item needs no more answers. See docs/reference/decisions.md."""

    model_config = ConfigDict(extra="forbid")

    confidence: float = Field(
        0.9,
        description="The confidence that an item needs to settle. If the project has an audit, "
        "the audit must also show that such estimates are right this often.",
    )
    min_answers: int = Field(
        2,
        description="The number of answers that an item needs to settle. With 0, it may settle "
        "on its features alone.",
    )
    max_answers: int | None = Field(
        None,
        description="An item that has this many answers, and has not settled, is disputed. By "
        "default, there is no limit.",
    )
    classes: dict[str, ClassRule] = Field(
        {},
        exclude_if=lambda it: not it,
        description="For `binary`, `categorical` and `ordinal`, separate rules for items whose "
        "estimate is a given class.",
    )


class StartingQuality(BaseModel):
    """What is known of an annotator before their first answer."""

    model_config = ConfigDict(extra="forbid")

    quality: float = Field(description="The annotator's quality, from 0 to 1.")
    worth: float = Field(20, description="The number of answers that this knowledge counts for.")


class Play(BaseModel):
    """The settings of a project's game. See docs/reference/games.md."""

    model_config = ConfigDict(extra="forbid")

    gold_rate: float = Field(
        _PLAY.gold_rate,
        ge=0,
        le=0.5,
        description="The share of a player's items that are gold. For their first 20 answers it "
        "is three times as much, up to 0.5. It is less if gold is scarce.",
    )
    anonymous: int = Field(
        _PLAY.anonymous,
        ge=0,
        le=10**6,
        description="The number of visitors a minute from one address who can get a token of "
        "their own. With 0, there are no anonymous players.",
    )
    rate_limit: int = Field(
        _PLAY.rate_limit,
        ge=0,
        le=10**6,
        description="The requests a second that one player may make, averaged over 10 s. 0 turns "
        "the limit off.",
    )
    show_ids: bool = Field(
        _PLAY.show_ids,
        description="Whether players see each other's ids in the leaderboard. If not, they see "
        "lasting pseudonyms.",
    )


class ProjectSettings(BaseModel):
    """A project's settings, as a `PUT` takes them. A null is the same as a field left out."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"kind": "categorical", "classes": ["cat", "dog"]}]},
    )

    project: str | None = Field(
        None,
        description="Ignored in a request, since the path names the project. So the settings of "
        "one project can be sent to create a copy.",
    )
    kind: str = Field(
        description="The kind of answer. It cannot change later. See docs/reference/kinds.md."
    )
    classes: list[JsonValue] | None = Field(
        None,
        description="The labels that an answer may have, for kinds with labels. If left out, "
        "there are no classes.",
    )
    positive: JsonValue = Field(
        None,
        description="The positive class of a binary project. If left out, it is the class that "
        "spells yes.",
    )
    method: str | None = Field(
        None,
        description="The method that estimates the items. If left out, it is the kind's default. "
        "See docs/internals/methods.md.",
    )
    options: dict[str, JsonValue] | None = Field(
        None, description="The method's options. Any that are left out take their defaults."
    )
    settle: SettleRule | None = Field(
        None,
        description="The rule that says when an item needs no more answers. If left out, there "
        "is no rule, and only gold settles an item.",
    )
    aliases: dict[str, JsonValue] | None = Field(
        None,
        description="Other labels, each with the class that it counts as. If left out, the "
        "project keeps its aliases.",
    )
    use_confidence: bool | None = Field(
        None,
        description="Whether to weigh each label by the `confidence` that came with it. If left "
        "out, the project keeps its setting. A new project weighs labels if its kind takes "
        "confidences.",
    )
    starting_quality: dict[str, float | StartingQuality] | None = Field(
        None,
        description="What is known of annotators beforehand, by id. If left out, the project "
        "keeps its starting qualities.",
    )
    partitions: int | None = Field(
        None,
        ge=1,
        le=limits.PARTITIONS,
        strict=True,
        description="The number of partitions, which is how many workers can share the project. "
        "It can rise, but not fall. If left out, the project keeps its number. If it was never "
        "set, the project has the service's default, and shows null.",
    )
    working_set: int | None = Field(
        None,
        ge=0,
        le=limits.WORKING_SET,
        strict=True,
        description="The number of items that are handed out at a time, until they settle. 0 "
        "hands out all items. If left out, the project keeps its setting. If it was never set, "
        "it is 100 while the project has a settle rule, and otherwise null.",
    )
    play: Play | None = Field(
        None,
        description="The settings of the project's game. If left out, the project keeps them, "
        "and a new project has the defaults.",
    )
    rules: JsonValue = Field(
        None,
        examples=["default", [{"on": "cap", "answers": 500}]],
        description="The rules that test, pause and ban annotators automatically, as a list or "
        'as `"default"`. If left out, the project keeps its rules. See docs/guides/rules.md.',
    )
    group: str | None = Field(
        None,
        pattern="^[A-Za-z0-9_-]{0,64}$",
        description="A name for projects that share their rules and their actions on annotators. "
        "An empty name keeps the project apart. If left out, the project keeps its group.",
    )


class Project(ProjectSettings):
    """A project's name and all its settings, in the form that a `PUT` takes."""

    project: str = Field(description="The project's name.")


class Projects(BaseModel):
    """The list of projects."""

    projects: list[Project] = Field(description="Every project that the token may read.")
