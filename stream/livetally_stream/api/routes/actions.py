"""Routes that ban and pause annotators, list such actions, and preview rules."""

import time
from functools import partial
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from livetally.errors import InputError
from livetally.records.fields import checked_text, parse_id
from livetally_stream.api.dependencies import Cursor, Limit, OnlyAnnotator, TheService
from livetally_stream.api.jobs import json_of_job, ready_for_job
from livetally_stream.api.schemas import rules as schemas
from livetally_stream.control.actions import described
from livetally_stream.control.entries import Ban, Pause
from livetally_stream.control.rules import LONGEST_HOURS
from livetally_stream.rules.preview import rules_preview_as_json
from livetally_stream.service import Service

router = APIRouter(tags=["annotators"])

_BAN, _PAUSE = (f"/{{project}}/{it}/{{annotator:any_text}}" for it in ("bans", "pauses"))

_Reason = Annotated[
    str,
    Query(max_length=500, description="The reason for the action. A player is shown it as it is."),
]
_Hours = Annotated[
    float | None,
    Query(
        ge=0.0001,
        le=LONGEST_HOURS,
        description="The number of hours until the action ends. By default, it has no end.",
    ),
]


@router.put(_BAN, status_code=204)
def ban(
    project: str, annotator: str, service: TheService, reason: _Reason = "", hours: _Hours = None
) -> None:
    """Ban an annotator: keep their answers, past and future, but count none of them.

    It starts a resync, which takes their answers out of the estimates.
    """
    _stop(service, Ban, project, annotator, reason, hours)


@router.delete(_BAN, status_code=204)
def unban(project: str, annotator: str, service: TheService) -> None:
    """Lift an annotator's ban. From then on, rules judge only their later answers."""
    service.projects.lift(project, parse_id(annotator, "annotator"), Ban)
    service.announce_to_group(project)


@router.put(_PAUSE, status_code=204)
def pause(
    project: str, annotator: str, service: TheService, reason: _Reason = "", hours: _Hours = None
) -> None:
    """Pause an annotator: hand them no more items, but go on counting their answers."""
    _stop(service, Pause, project, annotator, reason, hours)


@router.delete(_PAUSE, status_code=204)
def resume(project: str, annotator: str, service: TheService) -> None:
    """Lift an annotator's pause, including one for a failed entry test or for the daily cap."""
    service.projects.lift(project, parse_id(annotator, "annotator"), Pause)
    service.announce_to_group(project)


@router.get("/{project}/actions", response_model=schemas.ActionPage)
def list_actions(
    project: str,
    service: TheService,
    annotator: OnlyAnnotator,
    in_force: Annotated[bool, Query(description="Keep only the actions that still stand.")] = False,
    descending: Annotated[bool, Query(description="List the newest first.")] = False,
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """List what rules and admins have done to annotators, oldest first."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InputError("the cursor must be the `next` of the page before")
    actions, now = service.projects.get(project, fresh=True).actions, time.time()
    if descending:
        in_order = actions.before(int(cursor or actions.position + 1))
    else:
        in_order = actions.after(int(cursor or 0))
    found = (
        (position, it)
        for position, it in in_order
        if annotator in (None, it.annotator) and (not in_force or actions.is_in_force(it, now))
    )
    page = [*islice(found, limit)]
    return {
        "actions": [described(it) | {"in_force": actions.is_in_force(it, now)} for _, it in page],
        "next": str(page[-1][0]) if next(found, None) else None,
    }


@router.post("/{project}/rules/preview", response_model=schemas.RulesPreview)
async def preview_rules(
    project: str, proposed: schemas.ProposedRules, service: TheService, request: Request
) -> Response:
    """Say whom some rules would stop, and why, by the answers so far. It changes nothing."""
    rules = schemas.checked_rules(proposed.rules)
    job = partial(rules_preview_as_json, service.config, project, rules)
    await ready_for_job(request, project, "that is too many to preview rules")
    return await json_of_job(request, "previewing the rules", job)


def _stop(
    service: Service,
    sort: type[Ban | Pause],
    project: str,
    annotator: str,
    reason: str,
    hours: float | None,
) -> None:
    service.projects.get(project)  # an entry would refuse a bad name with another error
    name, until = parse_id(annotator, "annotator"), hours and time.time() + 3600 * hours
    service.projects.stop(sort(project, name, "", checked_text(reason, "the reason"), until))
    service.announce_to_group(project)
