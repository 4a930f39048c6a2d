"""Routes that create a project, and report on it as a whole."""

from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, HTTPException, Query, Response

from livetally.kinds import KINDS, methods_for
from livetally.kinds.classes import LabelKind
from livetally.kinds.labelled import Labelled
from livetally.kinds.tags import Tags
from livetally.settings import Settings
from livetally_stream.api import schemas
from livetally_stream.api.access import TheToken
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.schemas import settings as settings_schemas
from livetally_stream.api.schemas.rules import checked_rules
from livetally_stream.api.waiting import WAIT_SECONDS
from livetally_stream.compaction.purge import purge
from livetally_stream.control.games import Play
from livetally_stream.control.project import OF_THE_SERVICE, Project
from livetally_stream.control.tokens import Token
from livetally_stream.queries.labels import check_first_classes
from livetally_stream.service import Service
from livetally_stream.store.project import REJECTIONS_KEPT

router = APIRouter(tags=["projects"])
kinds_router = APIRouter(tags=["projects"])


@kinds_router.get("/v1/kinds", response_model=schemas.Kinds)
async def list_kinds() -> Any:
    """List the built-in kinds of answer, each with its aggregation methods and their options."""
    kinds = [
        {
            "kind": name,
            "methods": [*dict.fromkeys([kind.default_method, *methods_for(kind)])],
            "has_classes": issubclass(kind, LabelKind),
            "takes_classes": issubclass(kind, Labelled) and kind is not Tags,
            "takes_confidence": kind.takes_confidence,
            "options": {
                it: _schema_of(method.options_type) for it, method in methods_for(kind).items()
            },
        }
        for name, kind in KINDS.items()
    ]
    return {"kinds": kinds}


@router.get("", response_model=settings_schemas.Projects)
def list_projects(service: TheService, token: TheToken) -> Any:
    """List the projects that the token may read."""
    projects = service.projects.refresh()
    return {"projects": [it.described() for it in projects if token.allows("read", it.name)]}


@router.put(
    "/{project}",
    response_model=settings_schemas.Project,
    responses={
        200: {"description": "The project existed already."},
        201: {"model": settings_schemas.Project, "description": "The project was created."},
        412: {"model": schemas.Problem, "description": "A condition in a header does not hold."},
    },
)
def put_project(
    project: str,
    settings: settings_schemas.ProjectSettings,
    service: TheService,
    token: TheToken,
    response: Response,
    if_match: Annotated[
        str, Header(description="Change the settings only if this is still the project's `ETag`.")
    ] = "",
    if_none_match: Annotated[
        str, Header(description="With `*`, succeed only if the project does not exist yet.")
    ] = "",
) -> Any:
    """Create a project, or change its settings. Repeating the request is harmless.

    A change to anything but `working_set`, `play`, `rules` or `group` starts a resync. It answers
    409 if it would change the kind, drop a class or an alias, leave a stored label with no class,
    or remove partitions.
    """
    # A proxy that compresses makes an ETag weak.
    replaces = None if if_match in ("", "*") else if_match.removeprefix("W/").strip('"')
    _check_may_join(service, token, project, settings.group)
    declared, created = declare(
        service, project, settings, "" if if_none_match == "*" else replaces
    )
    response.status_code = 201 if created else 200
    return declared.described()


@router.get("/{project}", response_model=settings_schemas.Project)
def get_project(
    project: str,
    service: TheService,
    response: Response,
    whole: Annotated[
        bool, Query(description="Give the actual number of `partitions`, even if it was never set.")
    ] = False,
) -> Any:
    """Give all of a project's settings, in the form that a `PUT` takes, with an `ETag`."""
    found = service.projects.get(project, fresh=True)
    response.headers["ETag"] = f'"{found.declaration}"'
    counted = {"partitions": service.log.partition_count(found.topic)} if whole else {}
    return found.described() | counted


@router.delete(
    "/{project}",
    status_code=204,
    responses={
        202: {"description": "The project is deleted, but another erasure holds up the last step."}
    },
)
def delete_project(project: str, service: TheService) -> Response:
    """Erase a project for good, with its settings, its records and its results."""
    service.delete(project)
    return Response(status_code=204 if purge(service, WAIT_SECONDS) else 202)


@router.get("/{project}/status", response_model=schemas.ProjectStatus)
def get_status(project: str, service: TheService) -> Any:
    """Give a project's counts, its lag, and whether its estimates are exact.

    They are exact if nothing has changed since they were all recomputed in one batch.
    """
    return service.status(project)


@router.post("/{project}/resync", status_code=202)
def request_resync(project: str, service: TheService) -> dict[str, bool]:
    """Request a resync, which recomputes all the project's estimates in one batch.

    It starts once the workers have processed every record sent so far.
    """
    service.request_resync(project)
    return {"requested": True}


@router.get("/{project}/resyncs", response_model=schemas.Resyncs)
def list_resyncs(project: str, service: TheService) -> Any:
    """List the latest resyncs (recomputations of all the project's estimates), newest first."""
    return {"resyncs": service.store(project).recent_resyncs()}


@router.get("/{project}/rejected", response_model=schemas.Rejections)
def list_rejected(
    project: str,
    service: TheService,
    limit: Annotated[
        int, Query(ge=1, le=REJECTIONS_KEPT, description="The greatest number of records to list.")
    ] = 100,
) -> Any:
    """List the latest refused records, from HTTP and Kafka alike, newest first."""
    return {"rejected": service.store(project).recent_rejections(limit)}


def declare(
    service: Service, name: str, settings: settings_schemas.ProjectSettings, replaces: str | None
) -> tuple[Project, bool]:
    wanted = Settings.of(**settings.model_dump(exclude={"project", *OF_THE_SERVICE}))
    play = Play(**settings.play.model_dump()) if settings.play else None
    check_stored = partial(check_first_classes, service)
    rules = None if settings.rules is None else checked_rules(settings.rules)
    choices = settings.partitions, settings.working_set, play
    declared = service.projects.declare(
        name, wanted, *choices, replaces, check_stored, rules, settings.group
    )
    service.announce_to_group(name)
    return declared


def _check_may_join(service: Service, token: Token, name: str, group: str | None) -> None:
    """Raise 403 if a token for one project tries to join a group.

    Joining would give that token control of the other members' rules and annotators.
    """
    if group and not token.allows("admin", None):
        service.projects.refresh()
        if not (found := service.projects.find(name)) or found.group != group:
            raise HTTPException(403, "joining a group needs the scope admin on every project")


def _schema_of(options: type) -> Any:
    _, components = msgspec.json.schema_components([options])
    return components[options.__name__]["properties"]
