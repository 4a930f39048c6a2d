"""The API's schemas that belong to no one project: kinds of answer, access tokens and errors."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from livetally_stream.control.tokens import Scope


class KindDescription(BaseModel):
    """A built-in kind of answer, and the methods that can estimate it."""

    kind: str = Field(description="The kind's name.")
    methods: list[str] = Field(
        description="The methods that suit the kind, with its default first."
    )
    has_classes: bool = Field(
        description="Whether a project of this kind must declare its classes."
    )
    takes_classes: bool = Field(description="Whether a project of this kind may declare classes.")
    takes_confidence: bool = Field(
        description="Whether an answer of this kind may come with a `confidence`."
    )
    options: dict[str, dict[str, Any]] = Field(
        description="The JSON Schema of each option, by method and then by the option's name."
    )


class Kinds(BaseModel):
    """The list of the built-in kinds of answer, such as labels and boxes."""

    kinds: list[KindDescription] = Field(description="Every built-in kind.")


class TokenRequest(BaseModel):
    """The body of a request to create an access token: what it allows, and in which project."""

    model_config = ConfigDict(extra="forbid")

    scope: Scope = Field(
        description="What the token allows. `write` includes `read`, and `admin` includes both."
    )
    project: str | None = Field(
        None, description="The one project that the token opens. If null, it opens every project."
    )
    name: str = Field(
        "", max_length=200, description="A note to keep with the token, such as who holds it."
    )


class Token(TokenRequest):
    """An access token, without its secret."""

    id: str = Field(description="The token's id, by which it is revoked.")
    name: str = Field(description="The note that was kept with the token.")
    created_at: str = Field(description="When the token was created.")


class NewToken(Token):
    """A token that was just created, with its secret."""

    token: str = Field(description="The secret to send with requests. It is shown only this once.")


class Tokens(BaseModel):
    """The list of the service's tokens."""

    tokens: list[Token] = Field(description="Every token that has not been revoked.")


class Problem(BaseModel):
    """The body of an error."""

    detail: str = Field(description="What went wrong, in plain words.")
