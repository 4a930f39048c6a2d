"""The routes by which a game's players get items, answer them and see their points."""

import datetime
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, TypeAdapter

from livetally.errors import InputError
from livetally.records.fields import parse_time
from livetally_stream import limits
from livetally_stream.api import access, schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.direct import PROJECT, DirectRoute, as_json, query
from livetally_stream.api.schemas.rules import Refusal, Stage
from livetally_stream.errors import TooLargeError
from livetally_stream.games import standings
from livetally_stream.games.answers import CONFLICT_REASONS, Conflict, PlayerAnswers
from livetally_stream.games.rounds import Round
from livetally_stream.ingest import messages

router = APIRouter(tags=["players"])

_LIMIT = TypeAdapter[int](Annotated[int, Field(ge=1, le=limits.ITEMS_A_ROUND)])
_LIMIT_PARAMETER = {
    "name": "limit",
    "in": "query",
    "description": "The greatest number of items to hand out.",
    "schema": _LIMIT.json_schema() | {"default": 1},
}
_OFFSET = re.compile(r"(:[\d.]+) (?=\d\d:?\d\d$)")  # an unescaped plus arrives as a space
_SECURED: dict[str, Any] = {"security": [{"HTTPBearer": []}]}
_ANSWERS = {
    "schema": {"type": ["array", "object"], "items": {"type": "object"}},
    "example": [{"item": "img-7", "value": "cat"}, {"item": "img-8", "skip": True}],
}

_Since = Annotated[
    str, Query(description="Count only the points earned from the start of this date, in UTC.")
]


class PlayerItem(BaseModel):
    """An item as a player sees it, with no estimate and no sign of gold."""

    item: str = Field(description="The item's id.")
    metadata: dict[str, Any] = Field(description="The item's metadata, to show to the player.")


class PlayerItems(BaseModel):
    """What a player should answer next."""

    items: list[PlayerItem | schemas.Pair] = Field(
        description="The items to answer. In a pairwise project, they are pairs."
    )
    stage: Stage | None = Field(
        None, description="The player's progress, while they are in the entry test."
    )


class RefusedAnswer(schemas.RecordProblem):
    """A player's answer that was not taken."""

    code: Literal["invalid"] | Conflict = Field(
        description="`invalid` if the answer is malformed, `answered` if the player has already "
        "given the item another answer, or `not_held` if the player does not hold the item."
    )


class Taken(BaseModel):
    """The outcome of sending a player's answers."""

    accepted: int = Field(description="The number of answers and skips that were taken.")
    rejected: list[RefusedAnswer] = Field(description="The answers that were refused.")
    lessons: list[dict[str, Any]] = Field(
        [],
        description="During training, each answered `item` with its right `value` and the "
        "answer's `score`.",
    )


class PlayerPoints(BaseModel):
    """One row of the leaderboard."""

    annotator: str = Field(
        description="The player's id. Other players see a pseudonym, unless the project has "
        "`show_ids`."
    )
    points: int = Field(description="The player's points.")


class Day(BaseModel):
    """A player's earnings on one day, in UTC."""

    date: datetime.date = Field(description="The day on which the answers were given.")
    points: int = Field(description="The points for that day's answers.")
    answers: int = Field(description="The number of that day's answers that have been paid.")


class PlayerStanding(PlayerPoints):
    """A player's own points and rank."""

    rank: int = Field(description="The player's place in the leaderboard. Equals share a rank.")
    history: list[Day] = Field(description="The player's points for each day, the latest first.")


class Players(BaseModel):
    """A project's leaderboard."""

    players: list[PlayerPoints] = Field(description="The players with the most points, best first.")


async def play_next(request: Request) -> Response:
    """Hand the player the items that they should answer next.

    An item comes again until the player answers or skips it.
    """
    player, limit = access.authorise_player(request), query(request, "limit", _LIMIT, 1)
    rounds = request.app.state.batches.rounds
    reply = await rounds.submit(player.project, Round(player.annotator, limit))
    response = as_json(reply, 403 if "stopped" in reply else 200)
    response.headers["Cache-Control"] = "no-store"
    return response


async def play_answers(request: Request) -> Response:
    """Answer or skip items that the player was handed. The first answer on an item stands."""
    player, state = access.authorise_player(request), request.app.state
    state.service.backlog.check(player.project)
    if len(sent := messages.decode_body(await request.body())) > limits.ITEMS_A_ROUND:
        raise TooLargeError(f"the body has over {limits.ITEMS_A_ROUND} answers")
    outcome = await state.batches.answers.submit(
        player.project, PlayerAnswers(player.annotator, sent)
    )
    refusals = {at: ("invalid", reason) for at, reason in outcome.invalid.items()}
    refusals |= {at: (code, CONFLICT_REASONS[code]) for at, code in outcome.conflicts.items()}
    receipt = {
        "accepted": len(sent) - len(refusals),
        "rejected": [
            {"index": index, "code": code, "reason": reason}
            for index, (code, reason) in sorted(refusals.items())
        ],
        **({"lessons": outcome.lessons} if outcome.lessons else {}),
    }
    if refusals and not receipt["accepted"]:
        return as_json(receipt, 422 if outcome.invalid else 409)
    is_counted = await state.waiters.once_counted(player.project, outcome.positions)
    return as_json(receipt, 200 if is_counted else 202)


router.add_api_route(
    "/{project}/play/next",
    play_next,
    route_class_override=DirectRoute,
    response_model=PlayerItems,
    responses={403: {"model": Refusal, "description": "The player is paused or banned."}},
    openapi_extra=_SECURED | {"parameters": [PROJECT, _LIMIT_PARAMETER]},
)
router.add_api_route(
    "/{project}/play/answers",
    play_answers,
    methods=["POST"],
    route_class_override=DirectRoute,
    response_model=Taken,
    responses={
        202: {
            "model": Taken,
            "description": "The answers are stored, but were not counted within 25 s.",
        },
        409: {
            "model": Taken,
            "description": "No answer was taken, since none was the first on an item that the "
            "player holds.",
        },
        422: {"model": Taken, "description": "No answer was taken, and some were not valid."},
    },
    openapi_extra=_SECURED
    | {
        "parameters": [PROJECT],
        "requestBody": {
            "description": "An answer or a skip, or a list of up to 100. In a pairwise project, "
            "each has `left`, `right` and any `context` in place of `item`.",
            "required": True,
            "content": {"application/json": _ANSWERS},
        },
    },
)


@router.get("/{project}/play/me", response_model=PlayerStanding, openapi_extra=_SECURED)
async def play_me(project: str, service: TheService, request: Request, since: _Since = "") -> Any:
    """Give the player's points, rank and daily history."""
    player, day = access.authorise_player(request), _day(since)
    table = await _table(request, project, day)

    def read() -> dict[str, Any]:
        with service.reading(project) as opened:
            return standings.standing(opened, table, day, player.annotator)

    return await run_in_threadpool(read)


@router.get("/{project}/leaderboard", response_model=Players, openapi_extra=_SECURED)
async def get_leaderboard(
    project: str,
    service: TheService,
    request: Request,
    limit: Annotated[
        int, Query(ge=1, le=1000, description="The greatest number of players to list.")
    ] = 100,
    since: _Since = "",
) -> Any:
    """List the annotators with the most points, best first."""
    viewer = None
    if request.scope["caller"].player:
        viewer = access.authorise_player(request).annotator
    else:
        access.authorise(request)
    table = await _table(request, project, _day(since))

    def read() -> list[dict[str, Any]]:
        with service.reading(project) as opened:
            return standings.leaderboard(opened, table, limit, viewer)

    return {"players": await run_in_threadpool(read)}


def _day(since: str) -> int:
    """Return the UTC day of a date or a time, counted from 1970. Empty text gives 0."""
    with suppress(ValueError):  # first, since 20261229 is also a number of seconds
        return max(
            (datetime.date.fromisoformat(since or "1970-01-01") - standings.FIRST_DAY).days, 0
        )
    try:
        return datetime.timedelta(microseconds=parse_time(_OFFSET.sub(r"\1+", since))).days
    except InputError:
        raise InputError("query.since: give a date, such as 2026-03-01") from None


async def _table(request: Request, project: str, day: int) -> standings.PointsTable | None:
    since = standings.Since(day, is_for_player=bool(request.scope["caller"].player))
    table = await request.app.state.batches.tables.submit(project, since) if day else None
    if isinstance(table, TooLargeError):
        raise table
    return table
