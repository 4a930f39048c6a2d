"""Which scope each route needs, and the routes that manage tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from livetally.records.fields import checked_text
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.middleware.gate import Caller, unauthorised
from livetally_stream.control.entries import check_name
from livetally_stream.control.question_projects import group_of
from livetally_stream.control.tokens import Scope, Token, mint
from livetally_stream.games.tokens import Player
from livetally_stream.service import Service

router = APIRouter(prefix="/v1/tokens", tags=["tokens"])

# Any other route that changes something needs admin.
_WRITES = (
    "post_annotations",
    "upload",
    "preview_file",
    "label_studio",
    "put_item",
    "delete_item",
    "request_resync",
    "draw_audit",
    "mint_player_token",
    "merge_annotator",
)
_SECRET = ("list_webhooks", "get_personal_data")  # reads that need admin
_READS = ("preview_rules",)  # that are not a GET, since they have a body
# A token for any one project opens these, since they show each token only what it may read.
ANY_PROJECT = ("list_projects", "list_kinds", "metrics", "follow_changes", "get_own_token")


def scope_needed(route: str, method: str, has_project: bool) -> Scope:
    """Return the scope that a route needs. `route` is the name of the route's function."""
    is_read = method == "GET" or route in _READS
    if is_read and (has_project or route in ANY_PROJECT) and route not in _SECRET:
        return "read"
    return "write" if route in _WRITES else "admin"


def authorise(request: Request) -> Token:
    """Return the caller's token, or raise 403 if it lacks the scope that the route needs."""
    token: Token | None = request.scope["caller"].token
    route, project = request.scope["route"].name, request.path_params.get("project")
    needed = scope_needed(route, request.method, bool(project))
    if token and token.allows(needed, token.project if route in ANY_PROJECT else project):
        return token
    where = "this project" if project else "every project"
    raise HTTPException(403, f"this needs a token with the scope {needed} on {where}")


def authorise_player(request: Request) -> Player:
    """Return the calling player, or raise unless the token is that of a player of this project."""
    caller: Caller = request.scope["caller"]
    if caller.player and caller.player.project == request.path_params["project"]:
        return caller.player
    if caller.player or (caller.token and caller.token.id):
        raise HTTPException(403, "this needs the token of a player of this project")
    raise unauthorised("a player's token is needed")


def join_other_questions(
    service: Service, token: Token, project: str, question: str | None
) -> None:
    """Group a project named `<task>-<question>` with the projects of the task's other questions.

    Nothing is done for a token that is limited to one project, since the group's shared rules and
    bans would give that token a say over the others.
    """
    group = group_of(project, question)
    if group and token.project is None and service.projects.join(project, group):
        service.announce_to_group(project)


class _Authorisation(HTTPBearer):
    """A FastAPI dependency that checks the caller's token with `authorise`.

    It is also OpenAPI's security scheme, which saves FastAPI resolving a second dependency.
    """

    async def __call__(self, request: Request) -> Token:  # type: ignore[override]
        return authorise(request)


authorised = _Authorisation(
    scheme_name="HTTPBearer", description="Needed once the service has a token."
)
TheToken = Annotated[Token, Depends(authorised)]


@router.post("", status_code=201, response_model=schemas.NewToken)
def create_token(wanted: schemas.TokenRequest, service: TheService) -> Any:
    """Create a token, and give its secret, which is shown only this once.

    Once a service has had a token, every request needs one.
    """
    if wanted.project is not None:
        check_name(wanted.project)
    token, secret = mint(wanted.scope, wanted.project, checked_text(wanted.name, "the name"))
    service.control.add_token(token)
    return token.described() | {"token": secret}


@router.get("", response_model=schemas.Tokens)
def list_tokens(service: TheService) -> Any:
    """List the tokens, without their secrets."""
    service.control.refresh()
    return {"tokens": [token.described() for token in service.control.tokens.values()]}


@router.get("/own", response_model=schemas.Token)
async def get_own_token(token: TheToken) -> Any:
    """Describe the caller's own token.

    A service that has no tokens yet describes an admin's token with an empty id.
    """
    return token.described()


@router.delete("/{token_id}", status_code=204)
def revoke_token(token_id: str, service: TheService) -> None:
    """Revoke a token. Every replica refuses it within a second, and ends its subscriptions."""
    service.control.revoke_token(token_id)
