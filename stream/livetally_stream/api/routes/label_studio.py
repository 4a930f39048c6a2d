"""The webhook that Label Studio calls."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request

from livetally.io.options import ReadOptions
from livetally.io.platforms import webhook
from livetally_stream.api import schemas
from livetally_stream.api.access import TheToken, join_other_questions
from livetally_stream.api.dependencies import TheService
from livetally_stream.control.question_projects import projects_for
from livetally_stream.control.tokens import Token
from livetally_stream.errors import NotFoundError, UnavailableError
from livetally_stream.ingest.submit import submit
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import Service

router = APIRouter(tags=["annotations"])

# Label Studio waits for 10 s, and counts a 503 towards switching the webhook off. Versions that
# wait for only 1 s never read the answer, and their event is stored all the same.
ANSWER_SECONDS = 8.0

_BODY = {
    "description": "An event, as Label Studio sends it.",
    "required": True,
    "content": {"application/json": {"schema": {"type": "object"}}},
}


@router.post(
    "/{project}/webhooks/label-studio",
    status_code=202,
    response_model=schemas.Receipt,
    response_model_exclude_unset=True,
    openapi_extra={"requestBody": _BODY},
)
async def label_studio(
    project: str,
    service: TheService,
    token: TheToken,
    request: Request,
    question: Annotated[
        tuple[str, ...],
        Query(
            description="The name of the control tag to read. With several, or `all`, each "
            "question goes to the project `PROJECT-QUESTION`."
        ),
    ] = (),
    label: Annotated[
        str | None, Query(description="Keep only the marks that have this label.")
    ] = None,
    point: Annotated[
        tuple[str, ...], Query(description="The labels of the keypoints, in order.")
    ] = (),
    left: Annotated[
        str | None,
        Query(description="For comparisons, the task's field that holds the left competitor."),
    ] = None,
    right: Annotated[
        str | None,
        Query(description="For comparisons, the task's field that holds the right competitor."),
    ] = None,
) -> Any:
    """Receive Label Studio's webhook: created, updated and deleted annotations, and deleted tasks.

    The body holds Label Studio's secrets, so only the answers in it are ever stored, or quoted in
    an error. See docs/reference/platforms.md.
    """
    options = ReadOptions(label=label, point=point, left_column=left, right_column=right)
    body = await request.body()
    if len({*question}) > 1 or question == ("all",):
        named = webhook.questions(body) if question == ("all",) else question
        take = partial(_take_each, service, token, projects_for(project, named), body, options)
    else:
        options = replace(options, question=next(iter(question), None))
        take = partial(_take, service, token, project, body, options, is_alone=True)
    with anyio.move_on_after(ANSWER_SECONDS):
        return await run_reserved("intake", take, abandon_on_cancel=True)
    raise UnavailableError("the log is slow; this event may yet be stored, and count")


def _take_each(
    service: Service, token: Token, projects: dict[str, str], body: bytes, options: ReadOptions
) -> dict[str, Any]:
    """Send each question's answers to its own project.

    If one question's project does not exist, the others still get their answers.
    """
    if not all(token.allows("write", name) for name in projects.values()):
        raise HTTPException(403, "this needs a token with the scope write on every project")
    accepted, rejected = 0, list[dict[str, Any]]()
    for question, name in projects.items():
        try:
            receipt = _take(
                service, token, name, body, replace(options, question=question), is_alone=False
            )
        except NotFoundError as error:
            receipt = {"accepted": 0, "rejected": [{"index": 0, "reason": str(error)}]}
        accepted += receipt["accepted"]
        rejected += (it | {"reason": f"{question}: {it['reason']}"} for it in receipt["rejected"])
    return {"accepted": accepted, "rejected": rejected}


def _take(
    service: Service,
    token: Token,
    project: str,
    body: bytes,
    options: ReadOptions,
    *,
    is_alone: bool,
) -> dict[str, Any]:
    def id_of(item: str, annotator: str) -> str | None:
        try:
            stored = service.read_briefly(project, lambda opened: opened.items.get([item]))
        except UnavailableError:  # the answer matters more, and is sent only once
            return None
        return next(
            (
                answer.id
                for it in stored.values()
                for answer in it.answers(item)
                if answer.annotator == annotator
            ),
            None,
        )

    join_other_questions(service, token, project, options.question)
    kind = service.projects.get(project).model.kind.name
    receipt = submit(
        service, project, webhook.records(body, kind, options, id_of, is_alone=is_alone)
    )
    return {"accepted": len(receipt.edits), "rejected": receipt.rejected}
