"""Routes that give players their tokens."""

import secrets
import time
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field

from livetally.errors import quoted
from livetally.records.fields import parse_id
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.middleware.gate import address_of
from livetally_stream.errors import ConflictError
from livetally_stream.games.tokens import Player, sign
from livetally_stream.service import Service

router = APIRouter(tags=["players"])
visitors_router = APIRouter(tags=["players"])

_DAY = 86_400
_LONGEST_SECONDS = 90 * _DAY


class PlayerToken(BaseModel):
    """A token with which a browser plays as one annotator in one project."""

    annotator: str = Field(description="The id that the player's answers are stored under.")
    token: str = Field(description="The secret to send with the player's requests.")
    expires_at: datetime = Field(description="When the token stops working.")


@router.post(
    "/{project}/players/{annotator:any_text}/token", status_code=201, response_model=PlayerToken
)
def mint_player_token(
    project: str,
    annotator: str,
    service: TheService,
    seconds: Annotated[
        int,
        Query(
            ge=1,
            le=_LONGEST_SECONDS,
            description="The number of seconds that the token lasts: a day by default, and 90 "
            "days at most.",
        ),
    ] = _DAY,
) -> Any:
    """Create a token with which a browser can play as this annotator, and do nothing else.

    It answers 409 if the annotator is banned, or has been merged into another.
    """
    name = parse_id(annotator, "annotator")
    found = service.projects.get(project)
    if (present := found.actions.present_id(name)) != name:
        raise ConflictError(f"annotator {quoted(name)} has been merged into {quoted(present)}")
    if name in found.bans:
        raise ConflictError(f"annotator {quoted(name)} is banned")
    return _minted(service, project, name, seconds)


@visitors_router.post("/{project}/players", status_code=201, response_model=PlayerToken)
def admit_visitor(project: str, service: TheService, request: Request) -> Any:
    """Create an anonymous player, with an id like `visitor-…` and a token that lasts for 90 days.

    It answers 403 unless the project's setting `play.anonymous` allows visitors.
    """
    found = service.projects.find(project)
    if not found or not found.play.anonymous:
        raise HTTPException(403, "there is no such project that takes anonymous players")
    address, cause = address_of(request.scope), "new players a minute from one address"
    request.app.state.visitors.check(f"{project}/{address}", found.play.anonymous, cause)
    return _minted(service, project, f"visitor-{secrets.token_hex(8)}", _LONGEST_SECONDS)


def _minted(service: Service, project: str, annotator: str, seconds: int) -> dict[str, Any]:
    player = Player(project, annotator, int(time.time()) + seconds)
    return {
        "annotator": annotator,
        "token": sign(player, service.projects.with_player_key(project).player_key),
        "expires_at": datetime.fromtimestamp(player.expires_at, UTC),
    }
